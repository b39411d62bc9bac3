# netperf between two USB adapters on one wire. The server's is in a network namespace of its own,
# so every frame crosses the controller twice, and the host's speed plays no part.
set -eu

until [ -e /sys/class/net/usb1 ]; do sleep 0.1; done
echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6
unshare -n sleep 10000 &
server=$!
sleep 1
ip link set usb1 netns $server
nsenter -n -t $server sh -ec 'ip address add 10.0.0.2/24 dev usb1; ip link set usb1 up; netserver -4' >/dev/null
ip address add 10.0.0.1/24 dev usb0
ip link set usb0 up
sleep 2

head -c 1 /dev/random >/dev/null
for _ in 1 2 3; do
    count instructions netperf -H 10.0.0.2 -P 0 -t TCP_STREAM -l -1048576
done
ravelin status || true
