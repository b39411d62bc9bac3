# Installs the packages on the first disk into a root in RAM, and writes that to the second disk.
# The first disk may also hold a root to start from.

tar() { /usr/bin/tar --numeric-owner --xattrs --xattrs-include=security.capability "$@"; }
mount -t tmpfs -o size=100%,mode=755 root /mnt
cd /mnt
mkdir -p debs/other
tar -xf /dev/vda -C debs
if [ -e debs/root.tar ]; then
    tar -xf debs/root.tar
    rm debs/root.tar
else
    # dpkg needs the essential packages in order to run. base-files has the links into /usr.
    for deb in debs/essential/base-files.deb debs/essential/*; do
        ar -p "$deb" data.tar | tar -xf - --keep-directory-symlink
    done
    ln -s mawk usr/bin/awk
fi
for place in dev proc sys; do mount --bind /$place $place; done
# No service starts here, and no key is made that a whole fleet would share.
printf '#!/bin/sh\nexit 101\n' >usr/sbin/policy-rc.d
chmod +x usr/sbin/policy-rc.d
mkdir -p etc/ssh
for kind in rsa ecdsa ed25519; do : >etc/ssh/ssh_host_${kind}_key; done

export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
chroot . sh -ec '
    if cd /debs/essential 2>/dev/null; then
        dpkg --force-depends --install base-passwd.deb base-files.deb
        rm base-passwd.deb base-files.deb
        dpkg --force-depends --install *
    fi
    cd /debs/other
    # Each round takes the packages whose Pre-Depends the one before has configured.
    while set -- *; [ -e "$1" ]; do
        dpkg --unpack "$@" || true
        dpkg --configure --pending || true
        dpkg-query --show --showformat="\${db:Status-Status} \${Package}.deb\n" |
            sed -n "s/^\(installed\|unpacked\|triggers-[a-z]*\) //p" | xargs rm -f
        [ "$(ls | wc -l)" -lt $# ]
    done
    dpkg --configure --pending
' </dev/null
umount dev proc sys
rm -r debs usr/sbin/policy-rc.d etc/ssh/ssh_host_*
tar -cf /dev/vdb --blocking-factor=2048 --sort=name --hard-dereference .
sync
echo "ravelin: the root is complete"
poweroff -f
