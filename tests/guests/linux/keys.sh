cd /tmp
printf '%s\n' pump:x:1000:100::/:/bin/sh valve:x:1001:100::/:/bin/sh >>/etc/passwd
echo tee:x:100: >>/etc/group
chgrp tee /dev/tee0 && chmod 660 /dev/tee0
# As a service runs: with no environment.
as() { user=$1; shift; start-stop-daemon -S -c "$user:tee" -n none -a /usr/bin/env -- -i PATH=$PATH "$@"; }
code() { "$@" >log 2>&1; status=$?; cat log >&2; echo $status; }
tool() { pkcs11-tool --module libckteec.so.0 "$@"; }
tool_as() { user=$1; shift; as "$user" CKTEEC_LOGIN_TYPE=user pkcs11-tool --module libckteec.so.0 "$@"; }
# The name of the error, or "done".
outcome() { if "$@" >log 2>&1; then echo done; else grep -o 'CKR_[A-Z_]*' log | tail -1; fi; }
keys() { ravelin key list | awk 'NR > 1 { printf "%s/%s ", $2, $1 }'; }

echo "first: $(ravelin key new gateway --subject '/O=Acme/CN=root client' --out root --json)"
ravelin key new pump --user pump --out pump || exit
# The walk-through still finds its slot.
tool --init-token --label device --so-pin 12345678 >log
tool --token-label device --login --so-pin 12345678 --init-pin --pin 1234 >log
echo "no slot: $(code ravelin key new valve --user valve --out valve) $(grep -c 'all are taken' log)"
echo "modes: $(stat -c '%U %a' pump/pump.key pump/pump.csr | xargs)"

cp root/gateway.key root/gateway.pub .
rm root/gateway.pub
echo "again: $(ravelin key new gateway --subject 'CN=root client,O=Acme' --out root | cut -d' ' -f1)" \
    "$(code cmp gateway.key root/gateway.key) $(code cmp gateway.pub root/gateway.pub)"
echo "forgot the user: $(code ravelin key new pump --out pump) $(grep -c 'pass --user pump' log)"

openssl req -x509 -newkey ec -pkeyopt group:P-256 -noenc -subj /CN=localhost -keyout ca.key -out ca.pem 2>log
echo "software key: $(code ravelin key new ca --out .) $(grep -c 'BEGIN PRIVATE' ca.key)"
# This checks each request's signature.
for key in root/gateway pump/pump; do
    openssl x509 -req -in $key.csr -CA ca.pem -CAkey ca.key -out $key.pem 2>log || cat log
done

openssl s_server -accept 127.0.0.1:4433 -cert ca.pem -key ca.key \
    -Verify 1 -verify_return_error -CAfile ca.pem -www >server.log 2>&1 </dev/null &
until grep -q ACCEPT server.log || ! kill -0 $!; do sleep 0.2; done
printf '%s\n' 'user root' 'listener 8883 127.0.0.1' 'cafile ca.pem' 'certfile ca.pem' 'keyfile ca.key' \
    'require_certificate true' 'use_identity_as_username true' >broker.conf
mosquitto -c broker.conf >broker.log 2>&1 &
until grep -q running broker.log || ! kill -0 $!; do sleep 0.2; done
# Each prints its status, and the client that the server verified.
get() {
    as $1 curl -sS --cacert ca.pem ${2:+--cert $2.pem --key $2.key} https://localhost:4433 >page
    echo "$([ $? = 0 ] && echo ok || echo refused) $(grep -o 'Subject: .*' page)"
}
publish() {
    seen=$(wc -l <broker.log)
    as $1 mosquitto_pub -h localhost -p 8883 --cafile ca.pem ${2:+--cert $2.pem --key $2.key} -q 1 -t a -m b
    echo "$([ $? = 0 ] && echo ok || echo refused) $(tail -n +$((seen + 1)) broker.log | grep -o "u'.*'")"
}
echo "curl root: $(get root root/gateway)"
echo "curl pump: $(get pump pump/pump)"
echo "curl no key: $(get pump)"
echo "mqtt root: $(publish root root/gateway)"
echo "mqtt pump: $(publish pump pump/pump)"
echo "mqtt no key: $(publish pump)"

# Other members of `tee` get nothing, even with the key's file.
chmod 644 root/gateway.key pump/pump.key
echo "curl with root's key: $(get pump root/gateway)"
echo "mqtt with pump's key: $(publish valve pump/pump)"
echo "others list: $(as valve ravelin key list --json)"
echo "others delete: $(code as pump ravelin key delete gateway) $(code as valve ravelin key delete pump --user pump)"
echo "others make: $(code as valve ravelin key new more --user root --out more)"
echo "others erase: $(outcome tool_as pump --token-label ravelin-0 --init-token --label mine --so-pin 12345678)"
for token in ravelin-0 device; do
    for try in 1 2 3 4 5 6 7; do
        last=$(outcome tool_as pump --token-label $token --login --pin 0000 --list-objects)
    done
    echo "guessing $token: $last"
done
openssl pkey -in ca.key -outform DER -out soft.der && openssl pkey -in ca.key -pubout -outform DER -out soft-public.der
chmod 644 soft*.der
echo "planted: $(outcome tool_as pump --token-label ravelin-0 --write-object soft-public.der --type pubkey --label gateway)"
echo "curl afterwards: $(get root root/gateway)"

# Root imports a software key under a real key's id, and makes an extractable one.
id=$(grep -v ^- gateway.key | base64 -d | grep -ao 'id=[^;]*' | cut -c4- | tr -d %)
root_tool() { tool_as root --token-label ravelin-0 --login --private "$@" >log 2>&1 || cat log; }
root_tool --write-object soft.der --type privkey --label imported --id $id
root_tool --write-object soft-public.der --type pubkey --label imported --id $id
root_tool --keypairgen --key-type EC:prime256v1 --label extractable --id $id --extractable
echo "listed: $(keys)"
for key in imported extractable; do
    echo "$key: $(code ravelin utpm quote $NONCE --key $key --out quote) $(code ravelin key new $key --out .)"
    ravelin key delete $key >log
done

echo "identity: $(ravelin identity | base64 -w0)"
echo "quote: $(ravelin utpm quote $NONCE --key pump | base64 -w0)"
echo "plain: $(ravelin utpm quote $NONCE | base64 -w0)"
echo "own quote: $(code as pump ravelin utpm quote $NONCE --key pump --out pump/quote)"
for file in pump/pump.pub pump/pump.csr pump/pump.pem root/gateway.pub; do
    echo "${file#*/}: $(base64 -w0 $file)"
done

as pump ravelin key delete pump
echo "curl after deletion: $(get pump pump/pump)"
echo "slot reused: $(code ravelin key new valve --user valve --out valve) $(code as valve ravelin key new own --out valve)"
ravelin tee restart trusted-os >log
echo "restarted: $(keys) $(get root root/gateway)"

for index in 1 2 3 4; do
    for user in root valve; do ravelin key new more$index --user $user --out more-$user >log; done
done
ravelin key new last --out root >log
echo "full: $(code ravelin key new extra --out root) $(grep -c 'may have 6' log) $(keys | wc -w)"
