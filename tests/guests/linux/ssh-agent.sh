cd /tmp
echo sshd:x:100:65534::/run/sshd:/bin/false >>/etc/passwd
mkdir -p /run/sshd /root/.ssh
code() { "$@" >log 2>&1; status=$?; cat log >&2; echo $status; }
await() { until "$@" || ! kill -0 $!; do sleep 0.1; done; }
socket=/run/agent/socket
start_agent() {
    : >notified
    NOTIFY_SOCKET=/tmp/notify ravelin key ssh-agent --socket $socket --public /run/host.pub 2>>agent.log &
    agent=$!
    await test -s notified
}

socat -u UNIX-RECV:notify OPEN:notified,creat,append &
await test -S notify
start_agent
echo "started: $(cat notified) $(stat -c %a $socket)"
echo "second agent: $(code ravelin key ssh-agent --socket $socket --public /run/host.pub)"

ssh-keygen -q -t ed25519 -N '' -f id && cp id.pub /root/.ssh/authorized_keys
echo "over a private key: $(code ravelin key ssh-agent --socket other --public id) $(grep -c 'BEGIN OPENSSH' id)"
echo "[127.0.0.1]:2222 $(cat /run/host.pub)" >known
printf '%s\n' 'ListenAddress 127.0.0.1:2222' 'HostKey /run/host.pub' "HostKeyAgent $socket" 'StrictModes no' >sshd.conf
/usr/sbin/sshd -D -e -f sshd.conf 2>sshd.log &
await grep -q listening sshd.log
login() {
    ssh -n -F none -p 2222 -i id -o BatchMode=yes -o KexAlgorithms=curve25519-sha256 \
        -o UserKnownHostsFile=${1:-known} -o StrictHostKeyChecking=yes 127.0.0.1 echo in || echo refused
}
echo "login: $(login)"
echo "sshd warns: $(grep -c WARNING sshd.log)"
ssh-keygen -q -t ecdsa -N '' -f other && echo "[127.0.0.1]:2222 $(cat other.pub)" >wrong
echo "another host key: $(login wrong 2>/dev/null)"

# One client stalls, one claims 4 GiB, one leaves before its answer, and one asks to drop the key.
send() { printf "$1" | socat -t ${2:-5} - UNIX-CONNECT:$socket | xxd -p; }
mkfifo stalled; socat -u OPEN:stalled UNIX-CONNECT:$socket &
exec 7>stalled; printf '\0\0\0\100\15' >&7
echo "hostile: $(send '\377\377\377\377\13')$(send '\0\0\0\1\13' 0 >/dev/null)$(send '\0\0\0\1\23')"
echo "together: $( { login & login & login & login & wait; } | xargs)"

killall tee-supplicant
login >waited &
until [ -s agent.log ] || ! kill -0 $!; do sleep 0.1; done
ravelin tee start 7>&-; wait $!
echo "new supplicant: $(cat waited)"
echo "new TEE: $(code ravelin tee restart trusted-os 7>&-) $(login)"

kill -9 $agent; wait $agent
echo "no agent: $(login 2>/dev/null)"
rm /run/host.pub
start_agent
echo "new agent: $(login)"
echo "listed: $(ravelin key list | awk 'NR > 1 { print $2, $1 }')"
cat agent.log sshd.log >&2
