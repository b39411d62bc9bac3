# Each scheme that the TEE computes for the TPM, against OpenSSL. Any failure ends it.
set -e
cd /tmp
export TPM2TOOLS_TCTI=device:/dev/tpmrm0
printf 'a message' >message
printf 'another' >other
tpm2_createprimary -Q -G ecc -c primary.ctx

# Makes the key $1 in the TPM, and with OpenSSL's options $2 one that is imported.
make_keys() {
    tpm2_create -Q -C primary.ctx -G $1 -c made.ctx
    tpm2_readpublic -Q -c made.ctx -f pem -o made.pem
    openssl genpkey -quiet $2 -out imported.key
    tpm2_import -Q -C primary.ctx -G ${1%%[0-9]*} -i imported.key -u key.pub -r key.priv
    tpm2_load -Q -C primary.ctx -u key.pub -r key.priv -c imported.ctx
}
# Signs on each side and verifies on the other: with the scheme $1, the hash $2, and OpenSSL's $3.
signatures() {
    tpm2_sign -c made.ctx -s $1 -g $2 -f plain -o signature message
    openssl dgst -$2 $3 -verify made.pem -signature signature message >/dev/null
    openssl dgst -$2 $3 -sign imported.key -out signature message
    tpm2_verifysignature -c imported.ctx -f $1 -g $2 -s signature -m message 2>/dev/null
    if tpm2_verifysignature -c imported.ctx -f $1 -g $2 -s signature -m other 2>/dev/null; then exit 1; fi
    echo $1-$2
}
# Encrypts on each side and decrypts on the other: with the TPM's options $1, and OpenSSL's $2.
encryption() {
    openssl pkeyutl -encrypt -pubin -inkey made.pem $2 -in $3 -out block
    tpm2_rsadecrypt -c made.ctx $1 -o plain block
    cmp plain $3
    tpm2_rsaencrypt -c imported.ctx $1 -o block $3
    openssl pkeyutl -decrypt -inkey imported.key $2 -in block | cmp - $3
    echo ${1#-s }
}

make_keys rsa2048 '-algorithm RSA'
signatures rsassa sha1
signatures rsassa sha512
signatures rsapss sha256 '-sigopt rsa_padding_mode:pss'
signatures rsapss sha384 '-sigopt rsa_padding_mode:pss'
encryption '-s rsaes' '' message
encryption '-s oaep-sha256 -l ab' \
    '-pkeyopt rsa_padding_mode:oaep -pkeyopt rsa_oaep_md:sha256 -pkeyopt rsa_oaep_label:616200' message
{ head -c 247 /dev/zero; cat message; } >padded
encryption '-s null' '-pkeyopt rsa_padding_mode:none' padded

for bits in 256 384; do
    make_keys ecc$bits "-algorithm EC -pkeyopt group:P-$bits"
    signatures ecdsa sha1
    signatures ecdsa sha512
done
