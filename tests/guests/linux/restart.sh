file=/var/lib/optee-client/data/tee/ravelin.db
restart() { ravelin tee restart trusted-os 2>/tmp/error; echo $?; }
echo "storage: $(ask storage) $(ask fill 1 100)"
cp $file /tmp/older
ask fill 1 200 >/dev/null

ravelin encfs mount /tmp/store /mnt
echo kept >/mnt/file
before=$(pidof tee-supplicant)
echo "with a client: $(restart) $(grep -c '[0-9] (ravelin encfs)' /tmp/error)"
echo "untouched: $(cat /mnt/file) $([ "$(pidof tee-supplicant)" = "$before" ] && echo same)"
umount /mnt
ravelin encfs wait /tmp/store
cp $file /tmp/latest

chmod 640 /dev/tee0
echo "restarted: $(restart) $(ask check 1) $(stat -c %a /dev/tee0) $(ls /dev/tee* | xargs)"
echo "supplicants: $(pidof tee-supplicant | wc -w) $([ "$(pidof tee-supplicant)" != "$before" ] && echo new)"

# The hypervisor remembers the store's state, so a restart does not make an older file acceptable.
cp /tmp/older $file
echo "older: $(restart) $(ask check 1)"
rm $file
echo "absent: $(restart) $(ask check 1) $(ask fill 1 300) $(ls ${file%/*} | grep -c db)"
cp /tmp/latest $file
echo "latest: $(restart) $(ask check 1)"

# The supplicant has the file open, and could go on writing to it.
rm $file
sleep 0.2
echo "deleted while open: $(ask fill 1 300)"
cp /tmp/latest $file

# Linux makes the supplicant exit if it answers a client that has died. A FIFO holds it up.
missing=11111111-2222-3333-4444-555555555555
mkfifo /usr/lib/optee_armtz/$missing.ta
before=$(pidof tee-supplicant)
ask $missing &
until grep -qs -e wait_for_partner -e fifo_open /proc/$before/task/*/wchan; do sleep 0.1; done
kill -9 $!
wait $!
: >/usr/lib/optee_armtz/$missing.ta
rm /usr/lib/optee_armtz/$missing.ta
# If that was not its main thread, it exits only after the main thread's next request.
for try in $(seq 50); do
    sleep 0.2
    [ -d /proc/$before ] || break
    echo "the supplicant is still there"
    ask $missing >/dev/null
done
echo "supplicant is left: $(pidof tee-supplicant | grep -cw $before)"
echo "after the supplicant's exit: $(ask check 1)"

killall tee-supplicant
while pidof tee-supplicant >/dev/null; do sleep 0.1; done
echo "with no supplicant: $(restart) $(ask check 1)"
