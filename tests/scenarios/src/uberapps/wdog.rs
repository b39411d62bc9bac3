//! The watchdog. Guests run on counted time, so the host's speed decides nothing.

use std::ops::RangeInclusive;

use ravelin_scenarios::{Case, Output, Result, Scenario, scenario};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", hung_guest_is_reset_on_time_and_cannot_stop_it),
    scenario!("rpi3", guest_that_spins_on_every_core_is_reset),
    scenario!("rpi3", overlong_timeout_does_not_wrap),
    scenario!("rpi3", boot_timeout_needs_nothing_from_the_guest),
    scenario!("rpi3", refusal_resets_where_configured),
    scenario!("rpi3", hardware_watchdog_is_armed_where_configured),
    scenario!("rpi3", stock_driver_feeds_it_but_cannot_stop_it),
    scenario!("rpi3", stock_driver_stops_it_where_configured).slow(),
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
    let output = bare_metal(case, "feed stop", "")?;
    output.expect_log("refused: stopping the watchdog")?;
    expect_expiry(&output, 1950..=2010)?;
    bare_metal(case, "feed stop", "wdog.stoppable = true")?.expect_stdout("survived")
}

fn guest_that_spins_on_every_core_is_reset(case: &Case) -> Result<()> {
    let run = case.run_guest("watchdog", "")?.flag("--append", "spin");
    run.succeed()?.expect_log(EXPIRED)
}

fn overlong_timeout_does_not_wrap(case: &Case) -> Result<()> {
    expect_expiry(&bare_metal(case, "overlong", "")?, 15_950..=16_010)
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
fn hardware_watchdog_is_armed_where_configured(case: &Case) -> Result<()> {
    let output = bare_metal(case, "idle", "wdog.hardware = true")?;
    output.check(!output.stdout.contains("lasted"), "the guest ran")?;
    output.expect_stderr("the machine reset")
}

/// Linux's driver writes a 16-second timeout as zero. Killing `watchdog` makes it try to stop.
const FEED_THEN_STOP: &str = "
    watchdog -F -T 16 -t 12 /dev/watchdog & sleep 30; kill $!; wait
    echo overlong: fed
    watchdog -F -T 3 -t 1 /dev/watchdog & sleep 9.1
    echo left: $(cat /sys/class/watchdog/watchdog0/timeleft); kill $!; wait
    for step in $(seq 30); do usleep 200000; echo lasted $((step * 200)); done
    echo survived";

fn feed_then_stop(case: &Case, changes: &str) -> Result<Output> {
    let run = case.run().flag("--config", case.config(changes)?);
    let output = run.arg("--icount").exec(FEED_THEN_STOP).output()?;
    output.expect_values(&[("overlong:", "fed"), ("left:", "2")])?;
    Ok(output)
}

fn stock_driver_feeds_it_but_cannot_stop_it(case: &Case) -> Result<()> {
    let output = feed_then_stop(case, "")?;
    output.expect_status(RESET_DURING_COMMAND)?;
    output.expect_log("refused: stopping the watchdog")?;
    expect_expiry(&output, 2400..=3000)
}

fn stock_driver_stops_it_where_configured(case: &Case) -> Result<()> {
    feed_then_stop(case, "wdog.stoppable = true")?.expect_stdout("survived")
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
