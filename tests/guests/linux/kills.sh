store=/var/lib/optee-client/data/tee
file=$store/ravelin.db
stop_supplicant() {
    kill -9 "$(pidof tee-supplicant)"
    while pidof tee-supplicant >/dev/null; do sleep 0.1; done
}
# Runs `ask` in the background, and returns once it has changed the store.
start_writer() {
    root=$(head -c 1024 $file | md5sum)
    ask "$@" >/tmp/answer &
    for try in $(seq 600); do
        [ "$(head -c 1024 $file | md5sum)" = "$root" ] || return 0
        sleep 0.05
    done
    exit 1
}

echo "nested: $(ask nest 8) $(ask nest 9) $(ask nest 8)"

ask fill 1 5000 >/dev/null
stop_supplicant
tee-supplicant -d
echo "new supplicant: $(ask check 1)"

# Each time, more clients die than the TEE has threads.
stop_supplicant
for client in $(seq 9); do
    timeout -s KILL 0.3 ask check 1
done 2>/dev/null
tee-supplicant -d
echo "killed while waiting: $(ask check 1)"

# Linux refuses the answer to a request whose client has died, and the supplicant then gives up.
replace_supplicant() {
    stop_supplicant
    (tee-supplicant >/tmp/supplicant 2>&1 &)
}
replace_supplicant
for client in $(seq 9); do
    start_writer many 100 1000000
    kill -9 $!
    wait
    sleep 0.5
    if grep -q TEE_IOC_SUPPL_SEND /tmp/supplicant; then replace_supplicant; fi
done 2>/dev/null
size=$(ask check 1)
open=$(ls -l /proc/"$(pidof tee-supplicant)"/fd | grep -c $store)
busy=$(ravelin tee | grep trusted-os | grep -o '[0-9]*/8')
echo "killed while writing: $size, $open open, ${busy%/8} busy"

# Linux holds the dead supplicant's device, and the client's request, until the client is killed.
start_writer many 100 1000000
stop_supplicant
kill -9 $!
wait
tee-supplicant -d
echo "supplicant killed while writing: $(ask check 1) $(ask fill 2 300)"

start_writer pause 3 5000
sleep 2
stop_supplicant
[ -d /proc/$! ] && tee-supplicant -d && wait
echo "supplicant replaced during a call: $(cat /tmp/answer)"

cp $file /tmp/older
ask fill 2 400 >/dev/null
stop_supplicant
mv $file /tmp/latest
tee-supplicant -d
echo "missing: $(ask fill 2 500) $(ls $store | wc -l)"
cp /tmp/latest $file
ask check 2 >/dev/null
stop_supplicant
cp /tmp/older $file
tee-supplicant -d
echo "older: $(ask fill 2 500) $(cmp -s /tmp/older $file && echo untouched)"
cp /tmp/latest $file
echo "latest: $(ask check 2)"
