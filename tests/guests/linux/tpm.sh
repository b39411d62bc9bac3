# The TPM 2.0 under tpm2-tools: its PCRs, who may use it, and what outlives a restart.
cd /tmp
export TPM2TOOLS_TCTI=device:/dev/tpmrm0
# The TPM's response code, in the tool's message.
refusal() { "$@" 2>&1 >/dev/null | grep -o -m1 '0x[0-9A-F][0-9A-F][0-9A-F])' | tr -d ')'; }
pcrs() { tpm2_pcrread -Q "sha256:${1:-all}" -o pcrs && xxd -p -c32 pcrs; }
same() { [ -n "$1" ] && [ "$1" = "$2" ] && echo same || echo different; }
digest=$(printf abc | sha256sum | cut -c-64)
store=/var/lib/optee-client/data/tee/ravelin.db

echo "devices:" /dev/tpm*
tpm2_pcrextend 9:sha256=$digest
ravelin utpm extend 16 --digest $digest >/dev/null
echo "boot:" $(pcrs 0,1,2,3,4,5,6,7)
echo "extended:" $(pcrs 9,16)
before=$(pcrs)
echo "one set: $(same "$before" "$(ravelin utpm read | cut -c4-)")"
ravelin tpm log --out log
replayed=$(tpm2_eventlog log 2>&1 | sed -n '/^WARN/p; /^pcrs:/,$ s/.*0x//p')
echo "replayed: $(same "$replayed" "$(pcrs 0,1,2,3,4,5,6,7,9,16)")"
echo "boot PCR: $(refusal tpm2_pcrextend 7:sha256=$digest)"
echo "reset: $(refusal tpm2_pcrreset 16)"
send() { echo "$1" | xxd -r -p | tpm2_send -T device:/dev/tpm0 | xxd -p; }
echo "startup: $(send 80010000000c000001440000)"
echo "store so far: $(ls $store 2>/dev/null)"
echo "malformed: $(send 80010000000b0000017b00) $(send 80010000000b00000fff00)"

tpm2_createek -c ek.ctx -G ecc -u ek.pub
tpm2_createak -C ek.ctx -c ak.ctx -G ecc -s ecdsa -f pem -u ak.pem >/dev/null
tpm2_quote -Q -c ak.ctx -l sha256:0,1,2,3,4,5,6,7 -q "$NONCE" -m quote -s signature -o quoted

tpm2_createprimary -Q -G ecc -c primary.ctx
tpm2_createpolicy -Q --policy-pcr -l sha256:7,9 -L policy
echo hunter2 | tpm2_create -Q -C primary.ctx -L policy -i - -u sealed.pub -r sealed.priv
unseal() {
    tpm2_createprimary -Q -G ecc -c primary.ctx
    tpm2_load -Q -C primary.ctx -u sealed.pub -r sealed.priv -c sealed.ctx
    tpm2_unseal -c sealed.ctx -p pcr:sha256:7,9
}
written=$(sha256sum $store)
echo "unsealed: $(unseal)"
echo "store after reading: $(same "$written" "$(sha256sum $store)")"
tpm2_nvdefine -Q 1 -s 8 -p right
echo "wrong password: $(refusal tpm2_nvread 1 -P wrong)"
printf 12345678 | tpm2_nvwrite 1 -P right -i -
echo "store after writing: $(same "$written" "$(sha256sum $store)")"

chmod 666 /dev/tee0
as_nobody() { start-stop-daemon -S -c 65534:65534 -n none -a /usr/bin/ravelin -- "$@" 2>&1; }
echo "other user: $(as_nobody tpm start), $(as_nobody utpm read 9 | wc -l)"

bridge=$(cat /run/ravelin/tpm.pid)
kill $bridge
while [ -e /proc/$bridge/exe ] || [ -e /dev/tpm0 ]; do sleep 0.1; done
ravelin tpm start && ravelin tpm start
tpm2_nvread -Q 1 -P right -s 8
echo "new bridge:" /dev/tpm* "$(same "$before" "$(pcrs)")"

boot=$(pcrs 0,1,2,3,4,5,6,7)
ravelin tee restart trusted-os
tpm2_pcrextend 9:sha256=$digest
echo "new TEE: $(same "$boot" "$(pcrs 0,1,2,3,4,5,6,7)") $(refusal unseal)"
echo "failures:" $(tpm2_getcap properties-variable | sed -n 's/.*LOCKOUT_COUNTER://p')

for file in ek.pub ak.pem quote signature quoted; do echo "$file: $(base64 -w0 $file)"; done
