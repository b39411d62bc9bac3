# What a service that is not root does with the TEE, on a Debian device.
set -e
cd
echo hunter2 | ravelin utpm seal --out blob
echo "unsealed: $(ravelin utpm unseal blob)"

mkdir -p plain
ravelin encfs mount store plain 2>/dev/null
echo 'dear diary' >plain/note
echo "encfs: $(cat plain/note)"
fusermount3 -u plain

openssl dgst -sha256 -sign tls.key -out signature blob
echo "signature: $(openssl dgst -sha256 -verify tls.pub -signature signature blob)"
