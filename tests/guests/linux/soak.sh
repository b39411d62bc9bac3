# Keeps every core, the card, USB and the TEE busy. Between phases all stops, and memory is measured.
set -eu
data=/var/lib/optee-client
mkdir $data/store /vault
ravelin encfs mount $data/store /vault
until [ -e /sys/class/net/usb0 ]; do sleep 1; done
ip address add 10.0.2.15/24 dev usb0
ip link set usb0 up

# Each of these copies the file $1 through something, and prints what comes back.
direct() { dd if=$1 of=$2 bs=$3 oflag=direct conv=fsync status=none && dd if=$2 bs=$3 count=$((262144 / $3)) iflag=direct status=none; }
card() { direct $1 $data/large 262144 >/dev/null && direct $1 $data/small 4096; }
disk() { direct $1 /dev/sda 65536; }
network() { nc 10.0.2.100 7 <$1; }
encfs() { dd if=$1 of=/vault/file bs=64k conv=fsync status=none && echo 1 >/proc/sys/vm/drop_caches && cat /vault/file; }
kv() { ravelin kv put --memory key <$1 && ravelin kv get --memory key; }
storage() { ravelin kv put key <$1 && ravelin kv get key; }
utpm() { ravelin utpm seal $1 | ravelin utpm unseal; }

repeat() {
    until [ -e /tmp/stop ]; do
        head -c $2 /dev/urandom >/tmp/$1
        [ "$($1 /tmp/$1 | sha256sum)" = "$(sha256sum </tmp/$1)" ] && echo $1 || echo "corrupt $1"
    done >>/tmp/rounds
}

for phase in $(seq $PHASES); do
    rm -f /tmp/stop /tmp/rounds
    for job in 'card 262144' 'disk 262144' 'network 262144' 'encfs 65536' 'kv 65536' 'storage 4096' 'utpm 4096'; do
        repeat $job &
    done
    (cd /tmp && stress-ng -q --verify -t $SECONDS_EACH --cpu 1 --vm 1 --vm-bytes 64m --fork 1 --switch 1) || echo "corrupt stress-ng" >>/tmp/rounds
    touch /tmp/stop
    wait
    echo "rounds $phase:" $(sort /tmp/rounds | uniq -c)
    sync
    echo 3 >/proc/sys/vm/drop_caches
    sleep 5
    linux=$(awk '/^(AnonPages|SUnreclaim|KernelStack|PageTables|VmallocUsed|Unevictable):/ { sum += $2 } END { print sum }' /proc/meminfo)
    echo "memory $phase: $linux $(ask hoard)"
done

umount /vault
echo "status: $(ravelin status --json)"
