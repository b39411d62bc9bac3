#!/bin/sh
# Ends once no unit has failed, and none has been restarted for ten seconds.

restarts() { systemctl show --property=Id,NRestarts '*.service' | grep -B1 -A1 'NRestarts=[1-9]'; }
while
    before=$(restarts)
    sleep 10
    troubled=$(systemctl list-units --plain --no-legend --state=failed,auto-restart)
    [ -n "$troubled" ] || [ "$(restarts)" != "$before" ]
do
    echo "the update is not confirmed while units fail: ${troubled:-one keeps restarting}"
done
