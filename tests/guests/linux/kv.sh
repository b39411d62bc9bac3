# Uses `ravelin kv`, and prints labelled results for the scenario to judge.
code() { "$@" >/dev/null; echo $?; }
as_nobody() { start-stop-daemon -S -c 65534:65534 -n none -a /usr/bin/ravelin -- kv "$@"; }
chmod 666 /dev/tee0
echo daemon:x:1:1::/: >>/etc/passwd

ravelin kv put name stored
printf kept | ravelin kv put --memory name
echo "own: $(ravelin kv get name) $(ravelin kv get --memory name)"
echo "another user: $(code as_nobody get name) $(code as_nobody get --memory name) $(code as_nobody delete name)"
as_nobody put name theirs
echo "side by side: $(ravelin kv get name) $(as_nobody get name)"
as_nobody put --memory --group 65534 name shared
echo "in the group: $(start-stop-daemon -S -c 1:65534 -n none -a /usr/bin/ravelin -- kv get --memory --group 65534 name)"
echo "not in it: $(code as_nobody get --memory --group 0 name)"

cat /usr/bin/ravelin /usr/bin/busybox | head -c 1048576 >/tmp/large
round_trip() { ravelin kv put "$@" </tmp/large && ravelin kv get "$@" | cmp - /tmp/large && echo same; }
echo "largest: $(round_trip large) $(round_trip --memory large) $({ cat /tmp/large; echo; } | code ravelin kv put large)"
echo "quota: $(code ravelin kv put --memory name </tmp/large) $(ravelin kv get --memory name)"
echo "deleted: $(code ravelin kv delete large) $(code ravelin kv get large) $(code ravelin kv delete large)"
ravelin kv delete --memory large
echo "on the disk: $(grep -c -e stored -e theirs /var/lib/optee-client/data/tee/ravelin.db)"

ravelin kv bench >/tmp/times && echo "workloads:" $(tail -n +2 /tmp/times | cut -d' ' -f1)

killall tee-supplicant
while pidof tee-supplicant >/dev/null; do sleep 0.1; done
echo "no supplicant: $(code ravelin kv get name) $(code as_nobody get name) $(ravelin kv get --memory name)"
rmmod optee
mkdir /tmp/store
echo "no driver:" $(for command in 'kv get name' 'utpm log' identity 'encfs mount /tmp/store /mnt'; do
    code ravelin $command
done)
