probe=$(echo /usr/lib/optee_armtz/7e57c0de-*.ta)
doubler=5d3c9a14-7e62-4b08-a1f5-0c8e2d6b4f37
doubler_file=/usr/lib/optee_armtz/$doubler.ta
cd /tmp
# Opens a session with the probe that stays open, under the name $1.
hold() {
    mkfifo "$1.in" "$1.out"
    ask - 0<>"$1.in" 1<>"$1.out" &
    tell "$1" nothing >/dev/null
}
# Runs a command in that session.
tell() {
    name=$1
    shift
    echo "$*" >"$name.in"
    read -r answer <"$name.out"
    echo "$answer"
}

# The doubler is kept alive, so it answers with no file. The probe links it and calls it.
cp /usr/doubler-1.ta $doubler_file
hold linker
hold caller
echo "current library: $(tell linker library) $(tell linker nothing)"
echo "current callee: $(tell caller relay 21)"
rm $doubler_file
echo "current kept alive: $(ask $doubler 21)"

cp /usr/doubler-2.ta $doubler_file
ask library >/dev/null
cp /usr/doubler-1.ta $doubler_file
echo "superseded kept alive: $(ask $doubler 21)"
echo "superseded library: $(tell linker nothing)"
echo "superseded callee: $(tell caller relay 21) $(tell caller nothing)"
cp /usr/doubler-2.ta $doubler_file
echo "newer doubler: $(ask $doubler 21)"

# Each session tries one right, because the first try ends a superseded instance.
rights() {
    echo $(tell handle stream 100 3) $(tell reader check 1) $(tell writer fill 2 100) \
        $(tell keyed key 1) $(tell calling relay 21)
}
for name in handle reader writer keyed calling; do hold $name; done
ask fill 1 100 >/dev/null
ask fill 4 100 >/dev/null
tell handle grab 4 >/dev/null
ask pause 3 3600000 >running &
running=$!
until [ "$(ask count)" = 3 ]; do sleep 0.1; done
echo "key: $(ask key 1)"
echo "current rights: $(rights)"
echo "current handle: $(ask remove 4) $([ -d /proc/$running ] && echo running)"

cp /usr/newer.ta $probe
echo "superseded handle: $(ask remove 4)"
wait $running
echo "superseded while running: $(cat running)"
echo "superseded rights: $(rights)"
echo "newer rights: $(ask check 1) $(ask key 1) $(ask call 21)"
