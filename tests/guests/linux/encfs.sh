# The first boot of a card. It ends in writes that never stop, for the power to fail among them.
code() { "$@" >/dev/null 2>>/tmp/errors; echo $?; }
mount_store() { ravelin encfs mount "$@" 2>>/tmp/errors; }
unmount() { umount "$2" && ravelin encfs wait "$1"; }
cd /var/lib/optee-client

mkdir other && touch other/file
echo "refused: $(code ravelin encfs mount other /mnt) $(ls other)"
mount_store store /mnt --recovery-key /owner.pub
echo "twice: $(code ravelin encfs mount store /tmp/again)"

mkdir -p /mnt/tree /mnt/a/b /mnt/empty
tar c -C / etc usr/local/bin | tar x -C /mnt/tree
(
    cd /mnt
    long=$(printf 'n%.0s' $(seq 255))
    echo "long name: $(code touch $long) $(code touch ${long}n)"
    echo confidential-text >a/b/confidential-name
    ln a/b/confidential-name hard && ln -s confidential-target soft && mkfifo fifo
    chown 12:34 hard && chmod 4750 hard && touch -d @1000000000 hard
    mv -T a empty && echo old >replaced && echo new >new && mv new replaced
    echo end | dd of=sparse bs=1M seek=5000 status=none
    printf 0123456789 >cut && truncate -s 4 cut && truncate -s 6 cut
    exec 3<>open && rm open && echo still >&3
    echo "unlinked: $(cat /proc/self/fd/3)"
    mkdir many && cd many && seq 150 | xargs touch
)
list_as_nobody() { code start-stop-daemon -S -c 65534:65534 -n none -a "$(which ls)" -- /mnt; }
echo "other user: $(list_as_nobody) $(chmod 755 /mnt && list_as_nobody)"
mkdir -m 1777 /mnt/public
stamp_as_nobody() { code stamp /mnt/public/file $1 $2 65534; }
echo "times:" $(stamp_as_nobody -9223372036854775808 0) $(stamp_as_nobody -9223372036854775807 999999999) \
    $(stamp_as_nobody -1 500000000) $(stamp_as_nobody 9223372036854775807 0)
kib() { echo $(($(stat -f -c '%b * %S' $1) / 4096 * 4)); }
echo "statfs: $(stat -f -c %l /mnt) $(kib /mnt) $(kib store)"
unmount store /mnt
echo "in clear: $(cat store/* | grep -c confidential) $(ls store | grep -c confidential)"
echo "other policy: $(code ravelin encfs mount store /mnt --pcrs boot)"

change() { mount_store $1 /mnt && echo $2 >/mnt/file && unmount $1 /mnt; }
show() { mount_store "$@" /mnt && cat /mnt/file && unmount $1 /mnt; }
change latest old && cp -a latest backup && change latest new
echo "older copy: $(code ravelin encfs mount backup /mnt) $(show backup --read-only --no-anchor) $(show latest)"
echo "restored: $(code ravelin encfs restore backup) $(show backup)"
cp -a latest cut && for copy in 0 1; do truncate -s 4096 cut/catalog.$copy; done
change backup newer
echo "lost commit: $(code ravelin encfs mount cut /mnt --no-anchor)"
echo stray >backup/99.data
echo "stray: $(show backup) $(cat backup/99.data) $(code ravelin encfs clean backup) $(code ls backup/99.data)"

mount_store /tmp/damaged /mnt
for name in 1 2 3 4 5 6 7; do dd if=/usr/bin/busybox of=/mnt/$name bs=12288 count=1 status=none; done
unmount /tmp/damaged /mnt
set -- $(ls /tmp/damaged | grep data | sort -n | sed 's|^|/tmp/damaged/|')
block() { dd bs=4096 count=1 conv=notrunc status=none "$@"; }
printf changed | dd of=$1 bs=1 seek=5000 conv=notrunc status=none
block if=/dev/zero of=$2
block if=$3 of=$3 seek=1
truncate -s 8192 $4
mv $5 /tmp/swap && mv $6 $5 && mv /tmp/swap $6
rm /tmp/damaged/catalog.0 && cp store/header.0 /tmp/damaged
mount_store /tmp/damaged /mnt
echo "damaged: $(cat /mnt/[1-6] 2>&1 >/dev/null | grep -c 'Input/output error')"
echo "spared: $(head -c 12288 /usr/bin/busybox | code cmp - /mnt/7) $(code rm /mnt/[1-6])"
umount /mnt

mkdir /tmp/small && mount -t tmpfs -o size=1800k none /tmp/small
mount_store /tmp/small /mnt
echo kept >/mnt/kept
echo "full: $(cat /usr/bin/busybox 2>&1 >/mnt/large | grep -c 'No space left')"
size=$(stat -c %s /mnt/large)
unmount /tmp/small /mnt && mount_store /tmp/small /mnt
echo "when full: $(cat /mnt/kept) $(head -c $size /usr/bin/busybox | code cmp - /mnt/large)"
echo "room again: $(rm /mnt/large; head -c 500000 /usr/bin/busybox | code dd of=/mnt/next bs=64k)"
umount /mnt

server=$(mount_store /tmp/killed /mnt --json | tr -dc 0-9)
echo noted >/mnt/file && kill -KILL $server && umount /mnt
echo "killed: $(code ravelin encfs wait /tmp/killed)"
mount_store /tmp/killed /mnt
echo "after the kill: $(cat /mnt/file) $(code unmount /tmp/killed /mnt)"

# The limit would let a file's 512 blocks through, but not their pointers.
(ulimit -f 4096 && code ravelin encfs mount /tmp/limited /mnt --foreground >/tmp/code) &
until grep -q encfs:/tmp/limited /proc/mounts; do sleep 0.1; done
echo "too large: $(dd if=/dev/zero of=/mnt/large bs=128k count=17 2>&1 | grep -c 'File too large')"
umount /mnt && wait $!
echo "last commit: $(cat /tmp/code) $(code ravelin encfs wait /tmp/limited)"

# Its server is stopped before it can commit, so only Linux's own sync saves this.
server=$(mount_store plain-sync /tmp/plain --json | tr -dc 0-9)
echo saved >/tmp/plain/file && kill -STOP $server && sync

mount_store store /mnt
echo "header: $(base64 -w0 store/header.0)"
echo "catalog: $(head -c 4096 store/catalog.0 | base64 -w0)"
head -c 32 /dev/urandom >/mnt/control
echo "control: $(base64 -w0 /mnt/control)"
cat /tmp/errors

head -c 20000 /usr/bin/busybox | dd of=/mnt/patched conv=fsync status=none
while :; do dd if=/dev/urandom of=/mnt/patched bs=100 seek=50 count=100 conv=notrunc status=none; done &
for line in $(seq 100000); do
    echo $line | dd of=/mnt/log oflag=append conv=notrunc,fsync status=none && echo "synced $line."
done
