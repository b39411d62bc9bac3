# Moves /payload through the card, a USB disk and the USB network at once, one job on each core.
set -eu

mke2fs -q -t ext4 -E nodiscard /dev/mmcblk0p2
mkdir -p /card
mount -t ext4 /dev/mmcblk0p2 /card
ip address add 10.0.2.15/24 dev usb0
ip link set usb0 up

# Direct I/O, so that every byte read back has been through the device both ways.
round_trip='dd if=/payload of=$1 bs=$2 oflag=direct conv=fsync status=none &&
    echo "$0 $(dd if=$1 bs=$2 iflag=direct status=none | sha256sum)"'
taskset 1 sh -c "$round_trip" card-large /card/large 1M &
taskset 2 sh -c "$round_trip" card-small /card/small 16k &
taskset 4 sh -c "$round_trip" disk /dev/sda 64k &
taskset 8 sh -c 'echo "network $(nc 10.0.2.100 7 </payload | sha256sum)"' &
wait

umount /card
e2fsck -fn /dev/mmcblk0p2 >&2
echo "dma-interrupts $(awk '/DMA IRQ/ { sum += $2 + $3 + $4 + $5 } END { print sum }' /proc/interrupts)"
echo "status $(ravelin status --json | tr -d "\n")"
