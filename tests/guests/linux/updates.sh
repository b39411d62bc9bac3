# Version 1, on a card. It stores data of each kind, and is offered images that would lose each.
cd /var/lib/optee-client
kinds() { grep -o '"kind":"[a-z_]*"' /tmp/out | cut -d'"' -f4 | xargs; }
waiting() { ravelin update --status --json | grep -o '"other_slot":"[a-z]*"' | cut -d'"' -f4; }
try() { ravelin update --json /images/$1.img $2 >/tmp/out 2>>/tmp/errors; echo $? $(kinds); }
both() { echo "$1: $(try $1), $(try $1 --force)"; }
stop_supplicant() { killall tee-supplicant; while pidof tee-supplicant >/dev/null; do sleep 0.1; done; }

# With no store, nothing needs a supplicant.
stop_supplicant
echo "the default secret" | ravelin utpm seal --out default
echo "the early secret" | ravelin utpm seal --pcrs boot --out early
echo "from memory: $(try same) $(waiting)"
tee-supplicant -d
ravelin update /images/same.img 2>&1
ravelin utpm forget early
echo "nothing stored: $(try no-kv)"

ravelin kv put name stored
ask fill 1 100 >/dev/null
pkcs11-tool --module libckteec.so.0 --init-token --label device --so-pin 12345678 >/dev/null 2>&1
for image in no-kv no-pkcs11 no-key no-trusted-os epoch; do both $image; done
echo "unused key: $(try same)"
ravelin update /images/no-pkcs11.img 2>&1

echo "the carried secret" | ravelin utpm seal --pcrs boot >carried
mkdir -p /tmp/mount
ravelin encfs mount --pcrs boot store /tmp/mount && echo diary >/tmp/mount/file
umount /tmp/mount; ravelin encfs wait store
echo "pinned: $(try same), $(ravelin utpm pins | grep -c -e '/carried$' -e '/store$')"
cp carried spare; ravelin utpm reseal spare /images/same.img
echo "resealed: $(ravelin update /images/same.img 2>&1 | grep -c 'pin [0-9a-f]')"
ravelin utpm seal --out spare </dev/null
ravelin utpm reseal carried /images/next.img
ravelin encfs reseal store /images/next.img

stop_supplicant
echo "no supplicant: $(try same), $(try same --force)"
rmmod optee
echo "no driver: $(try same), $(try epoch)"
modprobe optee; tee-supplicant -d

ravelin utpm unseal early >/dev/null
echo "next: $(try next), $(try next --force)"
echo "json next: $(cat /tmp/out)"
echo "the late secret" | ravelin utpm seal --pcrs boot --out late
cat /tmp/errors
