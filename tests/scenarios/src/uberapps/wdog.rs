//! The watchdog. Guests run on counted time, so the host's speed decides nothing.

use std::ops::RangeInclusive;

use ravelin_scenarios::{AS_A_BOARD, Case, NO_CHIP_WATCHDOG, Output, Result, Scenario, scenario};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", hung_guest_is_reset_on_time_and_cannot_stop_it),
    scenario!("rpi3", guest_that_spins_on_every_core_is_reset),
    scenario!("rpi3", overlong_timeout_does_not_wrap),
    scenario!("rpi3", boot_timeout_needs_nothing_from_the_guest),
    scenario!("rpi3", refusal_resets_where_configured),
    scenario!("rpi3", chips_watchdog_is_armed_on_a_board),
    scenario!("rpi3", linux_gets_its_timeouts_and_cannot_stop_it),
    scenario!("rpi3", linux_stops_it_where_configured).slow(),
    scenario!("rpi3", kernels_own_feeds_do_not_hide_a_hung_program).slow(),
    scenario!("rpi3", kernel_of_32_bits_gets_its_timeouts).slow(),
    scenario!("rpi3", linux_reboots_and_powers_off).slow(),
    scenario!("rpi3", linux_that_panics_is_reset).slow(),
];

const EXPIRED: &str = "the watchdog was not fed in time";
/// The tool's status when the machine resets during `--exec`.
const RESET_DURING_COMMAND: i32 = 125;

fn bare_metal(case: &Case, arguments: &str, changes: &str) -> Result<Output> {
    let run = case.run_guest("watchdog", changes)?.arg("--icount");
    run.flag("--append", arguments).succeed()
}

/// Expects the last whole `lasted` line, in milliseconds, to be in this range.
fn expect_expiry(output: &Output, range: RangeInclusive<u32>) -> Result<()> {
    output.expect_log(EXPIRED)?;
    let time = |line: &str| line.strip_prefix("lasted ")?.trim().parse().ok();
    let lasted = output.stdout.lines().filter_map(time).max().unwrap_or(0);
    let complaint = format_args!("expected a reset within {range:?} ms, not {lasted}");
    output.check(range.contains(&lasted), complaint)
}

fn hung_guest_is_reset_on_time_and_cannot_stop_it(case: &Case) -> Result<()> {
    let output = bare_metal(case, "feed stop", "wdog.max-timeout = 2")?;
    output.expect_log("refused: stopping the watchdog")?;
    expect_expiry(&output, 1950..=2010)?;
    bare_metal(case, "feed stop", "wdog.stoppable = true")?.expect_stdout("survived")
}

fn guest_that_spins_on_every_core_is_reset(case: &Case) -> Result<()> {
    let run = case.run_guest("watchdog", "wdog.max-timeout = 1")?;
    run.flag("--append", "spin").succeed()?.expect_log(EXPIRED)
}

fn overlong_timeout_does_not_wrap(case: &Case) -> Result<()> {
    expect_expiry(&bare_metal(case, "overlong", "")?, 15_950..=16_010)?;
    expect_expiry(&bare_metal(case, "wrapped", "")?, 15_950..=16_010)
}

fn boot_timeout_needs_nothing_from_the_guest(case: &Case) -> Result<()> {
    expect_expiry(
        &bare_metal(case, "stop", "wdog.boot-timeout = 5")?,
        4700..=5010,
    )
}

fn refusal_resets_where_configured(case: &Case) -> Result<()> {
    let output = bare_metal(case, "trespass", "wdog.reset-on-refusal = true")?;
    output.expect_log("resetting on a refusal by core")?;
    output.check(!output.stdout.contains("lasted"), "the guest carried on")?;
    let control = bare_metal(case, "trespass", "")?;
    control.expect_log("write to protected memory")?;
    control.expect_stdout("survived")
}

/// QEMU's watchdog resets as soon as it is armed, which is all that it can show.
fn chips_watchdog_is_armed_on_a_board(case: &Case) -> Result<()> {
    let on_a_board = |changes| {
        let run = case.run_guest("watchdog", changes)?.qemu(AS_A_BOARD);
        run.args(["--icount", "--append", "idle"]).succeed()
    };
    on_a_board(NO_CHIP_WATCHDOG)?.expect_stdout("survived")?;
    let output = on_a_board("")?;
    output.check(!output.stdout.contains("lasted"), "the guest ran")?;
    output.expect_stderr("the machine reset")
}

/// `feed DEVICE SECONDS` lets nearly a whole timeout pass between two feeds. Ending busybox's
/// `watchdog` makes it feed once more and try to stop. `count` reports the time that passes.
const FUNCTIONS: &str = r#"
    feed() {
        watchdog -F -T $2 -t $(($2 - 1)) /dev/$1 & sleep $(($2 + 1))
        echo "$1 $2: $(cat /sys/class/watchdog/$1/timeout)"; kill $!; wait
    }
    count() {
        for second in $(seq 30); do sleep 1; echo lasted ${second}000; done
        echo survived
    }
"#;

fn linux(case: &Case, changes: &str, script: &str) -> Result<Output> {
    let run = case.run().flag("--config", case.config(changes)?);
    let run = run.arg("--icount");
    run.exec(format!("{FUNCTIONS}{script}")).output()
}

fn linux_gets_its_timeouts_and_cannot_stop_it(case: &Case) -> Result<()> {
    let script = "
        echo first: $(cat /sys/class/watchdog/watchdog0/identity)
        feed watchdog1 20
        feed watchdog0 60
        feed watchdog0 600
        watchdog -F -T 601 /dev/watchdog 2>/refusal & sleep 1; kill $!; wait
        echo overlong: $(grep -c 'Invalid argument' /refusal)
        feed watchdog0 20
        count";
    let output = linux(case, "", script)?;
    output.expect_values(&[
        ("first:", "arm_smc_wdt"),
        ("watchdog1 20:", "20"),
        ("watchdog0 60:", "60"),
        ("watchdog0 600:", "600"),
        ("overlong:", "1"),
        ("watchdog0 20:", "20"),
    ])?;
    output.expect_status(RESET_DURING_COMMAND)?;
    output.expect_log("refused: stopping the watchdog")?;
    expect_expiry(&output, 18_000..=20_000)
}

fn linux_stops_it_where_configured(case: &Case) -> Result<()> {
    let script = "feed watchdog1 20; sleep 30; feed watchdog0 20; count";
    linux(case, "wdog.stoppable = true", script)?.expect_stdout("survived")
}

/// `bcm2835_wdt` finds the watchdog running, so the kernel feeds it until a program takes over.
fn kernels_own_feeds_do_not_hide_a_hung_program(case: &Case) -> Result<()> {
    let script = "sleep 70; watchdog -F -T 20 -t 1000 /dev/watchdog & count";
    let output = linux(case, "wdog.boot-timeout = 60", script)?;
    expect_expiry(&output, 18_000..=20_000)
}

/// It has only `bcm2835_wdt`. It stalls on counted time, so this one runs on the host's.
fn kernel_of_32_bits_gets_its_timeouts(case: &Case) -> Result<()> {
    let script = "
        watchdog -F -T 20 -t 8 /dev/watchdog & sleep 30; kill -9 $!
        echo fed: $(cat /sys/class/watchdog/watchdog0/timeout)
        sleep 60";
    let run = case.run().flag("--guest", "debian-armhf");
    let output = run.exec(script).output()?;
    output.expect_values(&[("fed:", "20")])?;
    output.expect_log(EXPIRED)
}

fn linux_reboots_and_powers_off(case: &Case) -> Result<()> {
    for (command, ending) in [("reboot", "reset"), ("poweroff", "powered off")] {
        let script = format!("ravelin wdog start 600; {command} -f");
        let output = case.run().exec(script).output()?;
        output.expect_stderr(&format!("the machine {ending} before the command ended"))?;
        output.check(
            !output.stderr.contains(EXPIRED),
            "it waited for the timeout",
        )?;
    }
    Ok(())
}

fn linux_that_panics_is_reset(case: &Case) -> Result<()> {
    let script = "ravelin wdog start 20 > /dev/null; echo c > /proc/sysrq-trigger";
    let run = case.run().flag("--append", "panic=0");
    let output = run.exec(script).output()?;
    let panicked = output.console()?.contains("Kernel panic");
    output.check(panicked, "expected a panic")?;
    output.expect_log(EXPIRED)
}
