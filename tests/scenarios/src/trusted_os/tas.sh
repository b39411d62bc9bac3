store=/var/lib/optee-client/data/tee
counter=c0a7e1d2-5b1f-4c83-9a6e-7d20f3b4a851
probe=$(echo /usr/lib/optee_armtz/7e57c0de-*.ta)
mkdir -p $store
mount -t tmpfs -o size=256k store $store

echo theirs >$store/dirf.db
echo "beside OP-TEE's store: $(ask fill 1 10) $(ls $store) $(cat $store/dirf.db)"
rm $store/dirf.db

echo "built in: $(ask $counter) $(ask $counter)"
echo "in C: $(ask 5d3c9a14-7e62-4b08-a1f5-0c8e2d6b4f37 21)"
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

echo "stored: $(ask fill 2 3000 >/dev/null; ask fill 1 5000) $(ask check 2)"
echo "in the clear: $(grep -c -e ABCDEFGH -e count $store/ravelin.db)"
# Damages each block in turn, until one belongs to object 1.
cp $store/ravelin.db /tmp/good
for block in $(seq 2 $(($(wc -c </tmp/good) / 1024))); do
    printf damage | dd of=$store/ravelin.db bs=1 seek=$((block * 1024)) conv=notrunc 2>/dev/null
    answer=$(ask check 1) || break
    cat /tmp/good >$store/ravelin.db
done
echo "damaged object: $answer $(ask check 2)"
cat /tmp/good >$store/ravelin.db
echo "bytes back: $(ask check 1)"
echo "full disk: $(ask fill 3 1000000) $(ask check 1)"
echo "room again: $(ask remove 3) $(ask fill 3 2000)"

stop_supplicant() {
    kill -9 "$(pidof tee-supplicant)"
    while pidof tee-supplicant >/dev/null; do sleep 0.1; done
}
stop_supplicant
tee-supplicant -d
echo "new supplicant: $(ask check 1)"

# More clients than the TEE has threads die while they wait for a supplicant.
stop_supplicant
for client in $(seq 9); do
    timeout -s KILL 0.3 ask check 1
done 2>/dev/null
tee-supplicant -d
echo "killed clients: $(ask check 1)"

for seed in 1 2 3; do ask misuse $seed 20000 >/dev/null || exit; done
echo "misuse: survived"

cp $probe /tmp/older.ta
printf x | dd of=$probe bs=1 seek=5000 conv=notrunc 2>/dev/null
echo "damaged: $(ask nothing)"
head -c 9000 /tmp/older.ta >$probe
echo "cut short: $(ask nothing)"
cp /usr/foreign.ta $probe
echo "foreign: $(ask nothing)"
cp /usr/newer.ta $probe
echo "newer: $(ask check 1)"
# The call lasts until the guest powers off.
taskset 1 ask compute 3600000 >/dev/null 2>&1 &
ticks=$(taskset 1 sh -c 'for tick in $(seq 20); do sleep 0.05; echo; done' | wc -l)
served=$(for core in 1 2 4; do taskset $core ask nothing & done | wc -l)
[ -d /proc/$! ] && echo "beside a long call: $served served, $ticks ticks"
cp /tmp/older.ta $probe
echo "downgraded: $(ask nothing)"
