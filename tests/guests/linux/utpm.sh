# The first boot of a card. It leaves blobs on the data partition, and then stays for a dump.
code() { "$@" >/dev/null 2>>/tmp/errors; echo $?; }
as_nobody() { start-stop-daemon -S -c 65534:65534 -n none -a /usr/bin/ravelin -- "$@"; }
cd /var/lib/optee-client

echo "extended: $(printf abc | ravelin utpm extend 9 --name 'three letters')"
echo "read back:" $(ravelin utpm read 9)
echo "logged: $(ravelin utpm log | tail -n 1)"
echo "boot PCR: $(echo | code ravelin utpm extend 3)"
echo "random: $(ravelin utpm random 16 | wc -c) $({ ravelin utpm random 16; ravelin utpm random 16; } | sort -u | wc -l)"

for name in boot carried; do echo "the $name secret" | ravelin utpm seal --pcrs boot --out $name; done
echo "the default secret" | ravelin utpm seal --out default
echo "the signer's secret" | ravelin utpm seal --pcrs 5 --out signer
echo "the lockable secret" | ravelin utpm seal --pcrs 10 >lockable
echo "unsealed: $(ravelin utpm unseal boot), $(ravelin utpm unseal <lockable)"
echo lock | ravelin utpm extend 10 >/dev/null
echo "locked: $(code ravelin utpm unseal lockable)"

# Every length that the TA's copying treats apart, and the largest.
for size in 0 1 7 31 127 128 255 65536; do
    head -c $size /usr/bin/ravelin >/tmp/data
    ravelin utpm seal /tmp/data | ravelin utpm unseal | cmp -s - /tmp/data && echo $size
done >/tmp/sizes
echo "sizes:" $(cat /tmp/sizes)
echo "too large: $(head -c 65537 /usr/bin/ravelin | code ravelin utpm seal)"
echo "damaged: $({ head -c -1 boot; echo; } >/tmp/damaged; code ravelin utpm unseal /tmp/damaged)"

chmod 666 /dev/tee0
echo "other user: $(code as_nobody utpm unseal <boot) $(echo own | as_nobody utpm seal | as_nobody utpm unseal)"

echo "foreign update: $(code ravelin utpm reseal carried /foreign.head)"
echo "resealed: $(code ravelin utpm reseal carried /update.head) $(ravelin utpm unseal carried)"

echo "pins: $(ravelin utpm pins | wc -l) $(as_nobody utpm pins | wc -l)"
ravelin kv put name stored
ravelin update /small.img >/tmp/out 2>&1
echo "refused: $? $(grep -c -e '^Drops the TEE trusted-os' -e '/boot (pin' -e 'lacks kv' /tmp/out)"
echo "untouched: $(ravelin update --status | grep -c 'no update waits')"

echo "identity: $(ravelin identity | base64 -w0)"
echo "quote: $(ravelin utpm quote "$NONCE" | base64 -w0)"
echo "status: $(ravelin status --json)"
echo "status text: $(ravelin status | grep -c -e '^Image version: 1$' -e '^trusted-os  *ready')"

killall tee-supplicant
while pidof tee-supplicant >/dev/null; do sleep 0.1; done
echo "no supplicant: $(ravelin utpm unseal boot 2>&1 | xargs)"
echo firmware:optee >/sys/bus/platform/drivers/optee/unbind
echo "no driver: $(code ravelin identity) $(code ravelin utpm read) $(ravelin status | grep -c 'driver is missing')"
ravelin tee restart trusted-os
echo firmware:optee >/sys/bus/platform/drivers/optee/bind
tee-supplicant -d
echo "restarted: $(code ravelin utpm unseal lockable) $(code ravelin utpm seal --pcrs 10 boot) $(ravelin utpm unseal boot)"

cat /tmp/errors
ravelin utpm random 32 --out /tmp/control
echo "control: $(base64 -w0 /tmp/control)"
sync
echo staying
sleep 600
