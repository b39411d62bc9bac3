# Debian's TPM programs on a Debian device. Any failure ends it.
cd /srv
systemctl show -P MainPID ravelin-tpm | cmp - /run/ravelin/tpm.pid
echo "bridge: $(systemctl is-active ravelin-tpm)"

printf passphrase >key
truncate -s 20M vault.img
cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000 vault.img key
systemd-cryptenroll vault.img --unlock-key-file=key --wipe-slot=password --tpm2-device=auto \
    --tpm2-public-key=/run/ravelin/tpm2-pcr-public-key.pem --tpm2-public-key-pcrs=1+2+3+4+5

echo hunter2 | systemd-creds encrypt --with-key=tpm2 --name=password - password.cred
echo "credential: $(systemd-run -qP -p LoadCredentialEncrypted=password:/srv/password.cred systemd-creds cat password)"

echo hunter3 | clevis encrypt tpm2 '{"pcr_bank": "sha256", "pcr_ids": "7"}' >secret.jwe
echo "clevis: $(clevis decrypt <secret.jwe)"

tpm='-provider tpm2 -provider default -propquery ?provider=tpm2'
openssl req $tpm -x509 -newkey ec -pkeyopt group:P-256 -noenc -subj /CN=localhost -keyout tls.key -out tls.pem
openssl s_server $tpm -accept 127.0.0.1:8443 -naccept 1 -www -key tls.key -cert tls.pem >server.log &
until grep -q ACCEPT server.log; do kill -0 $!; sleep 1; done
page=$(printf 'GET / HTTP/1.0\r\n\r\n' | openssl s_client -quiet -verify_return_error -CAfile tls.pem 127.0.0.1:8443)
echo "TLS: $(head -n1 tls.key) $(echo "$page" | grep -c '200 ok')"

mkdir -p tokens /run/sshd
export TPM2_PKCS11_STORE=/srv/tokens TPM2_PKCS11_BACKEND=esysdb
module=$(ls /usr/lib/*/pkcs11/libtpm2_pkcs11.so.1 /usr/lib/*/libtpm2_pkcs11.so.1 2>/dev/null | head -n1)
p11() { pkcs11-tool --module "$module" "$@" >&2; }
p11 --init-token --label ssh --so-pin officer
p11 --token-label ssh --init-pin --login --so-pin officer --pin user
p11 --token-label ssh --login --pin user --keypairgen --key-type EC:prime256v1 --id 01
ssh-keygen -D "$module" >authorized
printf '#!/bin/sh\necho user\n' >pin && chmod +x pin
/usr/sbin/sshd -o ListenAddress=127.0.0.1 -p 2200 -o AuthorizedKeysFile=/srv/authorized -o StrictModes=no -o PidFile=none
login() {
    SSH_ASKPASS=/srv/pin SSH_ASKPASS_REQUIRE=force ssh -n -p 2200 -o StrictHostKeyChecking=no "$@" 127.0.0.1 echo in ||
        echo refused
}
echo "SSH: $(login -I "$module") $(login)"
