#!/bin/sh
# Ends once no unit has failed, none has been restarted for ten seconds, and a device that had a
# network when it took the update has one again.

restarts() { systemctl show --property=Id,NRestarts '*.service' | grep -B1 -A1 'NRestarts=[1-9]'; }
while
    before=$(restarts)
    sleep 10
    # It fails if DHCP is slow, which says nothing about the update.
    systemctl reset-failed systemd-networkd-wait-online.service 2>/dev/null
    trouble=$(systemctl list-units --plain --no-legend --state=failed,auto-restart)
    [ "$(restarts)" = "$before" ] || trouble="a unit keeps restarting. $trouble"
    if [ -e /var/lib/ravelin-was-online ] && [ "$(wc -l </proc/net/route)" -lt 2 ]; then
        trouble="there is no network. $trouble"
    fi
    [ -n "$trouble" ]
do
    echo "the update is not confirmed:" $trouble
done
