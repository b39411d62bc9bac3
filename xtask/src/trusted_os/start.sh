# Starts tee-supplicant. The store is on the data partition of a card that `image` made, and else in RAM.
if [ -c /dev/teepriv0 ]; then
    mkdir -p /var/lib/optee-client
    if ravelin update --status --json 2>/dev/null | grep -q '"slot": *"'; then
        tries=300
        until { true </dev/mmcblk0; } 2>/dev/null || [ $((tries -= 1)) = 0 ]; do
            sleep 0.1
        done
        if [ "$(findfs LABEL=data 2>/dev/null)" = /dev/mmcblk0p2 ]; then
            mount -t ext4 /dev/mmcblk0p2 /var/lib/optee-client
        fi
    fi
    tee-supplicant -d
fi
