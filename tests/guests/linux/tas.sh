store=/var/lib/optee-client/data/tee
counter=c0a7e1d2-5b1f-4c83-9a6e-7d20f3b4a851
doubler=5d3c9a14-7e62-4b08-a1f5-0c8e2d6b4f37
probe=$(echo /usr/lib/optee_armtz/7e57c0de-*.ta)
mkdir -p $store
mount -t tmpfs -o size=256k store $store

echo theirs >$store/dirf.db
echo "beside OP-TEE's store: $(ask fill 1 10) $(ls $store) $(cat $store/dirf.db)"
rm $store/dirf.db

# The probe's version has been checked by now, and the C TA's cannot be.
yes | head -c 4096 >$store/ravelin.db
echo "unchecked: $(ask $doubler 21) $(ask call 21) $(ask library)"
rm $store/ravelin.db
echo "checked: $(ask call 21) $(ask library)"

rm /usr/lib/optee_armtz/$counter.ta
echo "built in: $(ask $counter) $(ask $counter)"
echo "in C: $(ask $doubler 21)"
echo "login: $(ask login)"
echo "manifest: $(ask manifest)"
key=$(ask key 1)
echo "keys: $([ "$(ask key 1)" = "$key" ] && echo same) $([ "$(ask key 2)" != "$key" ] && echo different)"
echo "missing: $(ask 11111111-2222-3333-4444-555555555555)"

echo "own word: $(ask peek 0)"
echo "kernel's word: $(ask peek 0xd0000000)"
echo "panic: $(ask panic 5)"
first=$(ask hoard)
[ "$first" -gt 1000 ] && [ "$(ask hoard)" -ge $((first * 9 / 10)) ] && echo "hoards: refused, then as many again"

echo "stored: $(ask fill 0 3000 >/dev/null; ask fill 1 5000) $(ask check 0) $(ls $store)"
# Object 0 counts through every byte, and the counter's object is named `count`. The root's label
# shows that the search works.
echo "in the clear:" $(strings $store/ravelin.db | grep -o -e ABCDEFGH -e count -e RVLSTORE | sort -u)
# Damages each block in turn.
cp $store/ravelin.db /tmp/good
for block in $(seq 2 $(($(wc -c </tmp/good) / 1024))); do
    printf damage | dd of=$store/ravelin.db bs=1 seek=$((block * 1024)) conv=notrunc 2>/dev/null
    echo "$(ask check 0),$(ask check 1),$(ask count)"
    cat /tmp/good >$store/ravelin.db
done >/tmp/answers
echo "damaged blocks:" $(sort -u /tmp/answers)
echo "bytes back: $(ask check 1)"
echo "full disk: $(ask fill 3 1000000) $(ask check 1)"
echo "room again: $(ask remove 3) $(ask fill 3 2000)"

for seed in 1 2 3; do ask misuse $seed 20000 >/dev/null || exit; done
echo "misuse: survived"
echo "starved: $(ask starve 4 3000)"
echo "after starving: $(ask check 1) $([ "$(ask hoard)" -ge $((first * 9 / 10)) ] && echo all back)"

cp $probe /tmp/older.ta
printf x | dd of=$probe bs=1 seek=5000 conv=notrunc 2>/dev/null
echo "damaged: $(ask nothing)"
head -c 9000 /tmp/older.ta >$probe
echo "cut short: $(ask nothing)"
cp /usr/foreign.ta $probe
echo "foreign: $(ask nothing)"
cp /tmp/older.ta $probe
echo "crammed: $(ask cram 4)"
cp /usr/newer.ta $probe
echo "unrecorded: $(ask check 1) $(ask key 1) $(ask call 21)"
echo "newer: $(ask remove 4) $([ "$(ask key 1)" = "$key" ] && echo same) $(ask call 21)"
# The call lasts until the guest powers off.
taskset 1 ask compute 3600000 >/dev/null 2>&1 &
ticks=$(taskset 1 sh -c 'for tick in $(seq 20); do sleep 0.05; echo; done' | wc -l)
served=$(for core in 1 2 4; do taskset $core ask $doubler 21 & done | grep -cx 42)
[ -d /proc/$! ] && echo "beside a long call: $served served, $ticks ticks"
cp /tmp/older.ta $probe
echo "downgraded: $(ask nothing)"
