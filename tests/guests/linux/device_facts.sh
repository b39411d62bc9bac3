# What a production Debian device is like, once it has started.
sha256sum /opt/known
echo system: $(systemctl is-system-running) $(systemctl --failed --plain --no-legend)
echo "owner's unit:" $(ls /run/owners-unit)
echo writing /etc: $(touch /etc/new 2>&1 | sed 's/.*: //')
echo modules are on: $(modprobe nbd && findmnt -no SOURCE -T $(modinfo -n nbd))
echo that is: $(dmsetup status root | cut -d' ' -f3,4)
echo $(cryptsetup status data | grep cipher)
echo store is on: $(findmnt -no SOURCE /var/lib/optee-client | tail -1)
echo private keys: $(grep -rl 'PRIVATE KEY-' /etc/ssh /run/ravelin-ssh /var)
# Besides sshd, only DHCP's clients may listen beyond the loopback.
echo other listeners: $(ss -Hltun | awk '$5 !~ /^127\.|:(22|68|546)$/')
echo logins and user managers: $(pgrep -l agetty; pgrep -af '^/usr/lib/systemd/systemd --user')
