# Two LUKS volumes in files: one enrolled with systemd's defaults, and one with the signed policy.
export TPM2TOOLS_TCTI=device:/dev/tpmrm0
cd /var/lib/optee-client
if [ ! -e key ]; then
    printf passphrase >key
    for volume in default signed; do
        truncate -s 20M $volume
        cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000 $volume key
    done
    enrol='systemd-cryptenroll --unlock-key-file=key --wipe-slot=password --tpm2-device=auto'
    $enrol default
    $enrol signed --tpm2-pcrs= --tpm2-public-key-pcrs=1+2+3+4+5 \
        --tpm2-public-key=/run/ravelin/tpm2-pcr-public-key.pem
    tpm2_nvdefine -Q 1 -s 8 -a 'ownerread|ownerwrite|nt=counter'
    tpm2_nvdefine -Q 2 -s 8 -p right
fi
for volume in default signed; do
    systemd-cryptsetup attach $volume $PWD/$volume - tpm2-device=auto,headless,tries=1 >&2
    echo "$volume: $(ls /sys/block/dm-*/dm/name 2>/dev/null | xargs cat | grep -c $volume)"
done
tpm2_nvincrement -C o 1
echo "counter: $(tpm2_nvread -C o 1 2>/dev/null | xxd -p)"
echo "failures:" $(tpm2_getcap properties-variable | sed -n 's/.*LOCKOUT_COUNTER://p')
