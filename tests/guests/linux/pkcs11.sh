cd /tmp
tool() { pkcs11-tool --module libckteec.so.0 "$@"; }
token() { tool --token-label device --pin 1234 "$@"; }
uri() { echo "pkcs11:token=device;object=$1;type=private?pin-value=1234"; }
hex() { xxd -p | tr -d '\n'; }
# The name of the error, or "done".
outcome() { if "$@" >log 2>&1; then echo done; else grep -o 'CKR_[A-Z_]*' log | tail -1; fi; }

tool --init-token --label device --so-pin 12345678 || exit
tool --token-label device --login --so-pin 12345678 --init-pin --pin 1234
token --keypairgen --key-type EC:prime256v1 --label ec --id 01 | grep -m1 Access: | sed 's/.*: */access: /'
token --keypairgen --key-type rsa:2048 --label rsa --id 02 >log
token --keypairgen --key-type rsa:2048 --label exported --id 03 --extractable >log

# The wrapping key is ours, so whatever it wraps is out.
head -c 16 /dev/urandom >wrapper
iv=00000000000000000000000000000000
token --write-object wrapper --type secrkey --key-type AES:16 --id 10 --usage-wrap --extractable >log 2>&1
for id in 01 02 03; do
    echo "wrap $id: $(outcome token --wrap --id 10 --application-id $id -m AES-CBC --iv $iv -o wrapped)"
done
openssl enc -d -aes-128-cbc -nopad -K "$(hex <wrapper)" -iv $iv -in wrapped -out exported.der
echo "exported $(openssl rsa -inform DER -in exported.der -noout -modulus)"
token --keygen --key-type AES:16 --id 11 --sensitive >log 2>&1
for id in 10 11; do
    echo "read $id: $(outcome token --read-object --type secrkey --id $id -o value)"
done

for key in ec rsa; do
    openssl req -new -x509 -subj /CN=$key -key "$(uri $key)" -out $key.pem
done
echo "rsa $(openssl x509 -in rsa.pem -noout -modulus)"
echo "ec public: $(openssl x509 -in ec.pem -noout -pubkey | grep -v ^- | base64 -d | hex)"

cat ec.pem rsa.pem >clients.pem
openssl req -x509 -newkey ec -pkeyopt group:P-256 -noenc -subj /CN=server -keyout server.key -out server.pem
openssl s_server -accept 127.0.0.1:4433 -cert server.pem -key server.key \
    -Verify 1 -verify_return_error -CAfile clients.pem -www >server.log 2>&1 </dev/null &
until grep -q ACCEPT server.log || ! kill -0 $!; do sleep 0.2; done
# The server's page names the client that it has verified.
connect() {
    echo GET / | openssl s_client -connect 127.0.0.1:4433 -quiet -CAfile server.pem -verify_return_error "$@" >page 2>log
    grep -o 'Subject: CN=.*' page || { cat log >&2; grep -o 'certificate required\|Could not find' log; }
}
for key in ec rsa; do
    echo "tls $key: $(connect -cert $key.pem -key "$(uri $key)")"
done
echo "tls without a key: $(connect)"

token --keypairgen --key-type EC:secp384r1 --label brief --id 04 >log
openssl req -new -x509 -subj /CN=brief -key "$(uri brief)" -out brief.pem
echo "before deletion: $(openssl verify -check_ss_sig -CAfile brief.pem brief.pem)"
token --delete-object --type privkey --id 04
echo "tls after deletion: $(connect -cert brief.pem -key "$(uri brief)")"

echo "ready for the dump"
sleep 600
