data=/var/lib/optee-client
status() { "$@" 2>/dev/null >&2; echo $?; }
stop_supplicant() {
    killall tee-supplicant
    while pidof tee-supplicant >/dev/null; do sleep 0.1; done
}

# The card is new, and its file system has lost its magic number. A USB disk has the same label.
echo "label: $(findfs LABEL=data)"
echo "unmountable: $(ask storage) $(ask fill 1 100) $(status touch $data/file) $(status ravelin tee mount)"
echo "advice: $(ravelin kv put key </dev/null 2>&1)"

# An initramfs of the user's own might start the supplicant in RAM.
stop_supplicant
umount $data
tee-supplicant -d
echo "in RAM: $(ask fill 1 100) $(ls $data/data/tee | wc -l)"

printf '\123\357' | dd of=/dev/mmcblk0p2 bs=1 seek=1080 conv=fsync 2>/dev/null
mount -t ext4 -o ro /dev/mmcblk0p2 $data
echo "read-only: $(ask fill 1 100) $(status ravelin tee mount)"
umount $data
echo "mounted: $(status ravelin tee mount) $(ask check 1) $(ask fill 1 200)"

stop_supplicant
umount $data
ravelin tee start
echo "unmounted: $(ask check 1) $(ask fill 1 300) $(status touch $data/file)"

# The card goes away, and comes back while the mount waits for it.
driver=/sys/bus/platform/drivers/sdhost-bcm2835
echo 3f202000.mmc >$driver/unbind
(sleep 3; echo 3f202000.mmc >$driver/bind) &
echo "late: $(status ravelin tee mount) $(ask check 1)"
wait
