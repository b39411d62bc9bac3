# Mounts the card's data partition, if there is a card, and starts tee-supplicant and the TPM.
if [ -c /dev/teepriv0 ]; then
    problem=$(ravelin tee mount 2>&1)
    case $? in
    0 | 4) ;; # 4 means that there is no card.
    3)
        # The card is slow to appear, so the boot goes on without it.
        echo "$problem"
        while ravelin tee mount 2>/dev/null; [ $? = 3 ]; do sleep 1; done &
        ;;
    *) echo "$problem" ;;
    esac
    ravelin tee start
fi
if [ -c /dev/teepriv0 ] && [ -c /dev/vtpmx ]; then
    problem=$(ravelin tpm start 2>&1)
    # 4 means that the image has no TPM.
    [ $? = 4 ] || [ -z "$problem" ] || echo "$problem"
fi
