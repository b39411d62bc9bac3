# Uses every command of `ravelin`, and prints labelled results for the scenario to judge.
show() {
	label=$1
	shift
	output=$(ravelin "$@" --json 2>&1)
	echo "$label code: $?"
	echo "$label:" $(echo "$output" | head -n 1)
}
# Runs a process on each core in turn, and prints its id.
switch_everywhere() {
	for core in 0 1 2 3; do
		taskset -c $core sh -c 'usleep 30000; usleep 30000; echo "$0 $1: $$"' "$1" $core
	done
}

doorbell
show clean status --check
echo "status rows: $(ravelin status | grep -c -E '^(core|wdog|ctxtrace|call) +[0-9]+$')"

ravelin trace start
switch_everywhere traced
ravelin trace stop
show trace trace
switch_everywhere settling
show stopped status
switch_everywhere untraced
show later status
echo "trace lines: $(ravelin trace | grep -c -E '^ +[0-9]+\.[0-9]{6} +[0-3] +TTBR0 +0x[0-9a-f]{10} ')"

show idle wdog --check
show overlong wdog start 1e30
show early-feed wdog feed
show start wdog start 600
show feed wdog feed
show stop wdog stop
show refused status --check
show log log --refusals
ravelin log

start-stop-daemon -S -c 65534:65534 -n none -a /usr/bin/ravelin -- status 2>&1
echo "unprivileged code: $?"
