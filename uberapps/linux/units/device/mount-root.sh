# Mounts the running slot's root under dm-verity, and starts it. All else runs from that root.

table=$(ravelin device table)
dmsetup create root --readonly --noudevsync --table "$table"
mount -t erofs -o ro /dev/dm-0 /mnt
for place in dev proc sys; do mount -o move /$place /mnt/$place; done
exec switch_root /mnt /usr/bin/ravelin device init
