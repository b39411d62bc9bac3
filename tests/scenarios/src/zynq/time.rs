//! Guests' timers and ticks.

use ravelin_scenarios::{Case, Result};

use super::{config, expect_lines};

pub const CONSOLE: &str = r#"
[task.console]
program = { stock = "console" }
privileged = true
capabilities = { log = ["use"] }
"#;

const TWO_GUESTS: &str = r#"
[guest.leader]
program = { freertos = ["./clocks.c"] }
segments = [1]
budget_us = 3000
capabilities = { console = ["send"], reset = ["use"] }

[guest.other]
program = { freertos = ["./clocks.c"] }
segments = [2]
budget_us = 4100
restarts = 1
capabilities = { console = ["send"], reset = ["use"], leader = ["send"] }
"#;

pub fn each_guest_has_its_own_timers_and_loses_no_tick(case: &Case) -> Result<()> {
    let run = |machine: &str| {
        let text = format!("machine = '{machine}'\n{TWO_GUESTS}{CONSOLE}");
        let run = case.run().flag("--config", config(case, &text)?);
        run.arg("--icount").succeed()
    };
    expect_lines(
        &run("zynq")?,
        &[
            "leader: keeps time beside another guest",
            "other: fed its watchdog",
            "ravelin: other let its watchdog run out at ",
            "leader: keeps time alone",
        ],
    )?;
    let virt = run("virt")?;
    virt.expect_stdout("leader: keeps time beside another guest")?;
    virt.expect_stdout("other: keeps time beside another guest")
}

pub fn guest_that_is_denied_the_private_timer_is_told_once(case: &Case) -> Result<()> {
    let guest = |name: &str, segment: u32, keys: &str| {
        format!(
            r#"[guest.{name}]
            program = {{ freertos = ["./private-timer.c"] }}
            segments = [{segment}]
            budget_us = 1000
            capabilities.console = ["send"]
            {keys}
            "#
        )
    };
    let text = guest("denied", 1, "") + &guest("holder", 2, "capabilities.reset = ['use']");
    let run = case
        .run()
        .flag("--config", config(case, &(text + CONSOLE))?);
    let output = run.arg("--icount").succeed()?;
    let line =
        "ravelin: denied is denied the private timer and watchdog: set `private_timer = true`";
    let (before, _) = output
        .stdout
        .split_once("denied: has waited")
        .unwrap_or_default();
    output.check(
        before.contains(line) && output.stdout.matches("private_timer").count() == 1,
        "expected one line about the key, while the guest without `reset` still runs",
    )
}

pub fn guests_own_settings_govern_its_freertos_kernel(case: &Case) -> Result<()> {
    let text = format!(
        r#"[guest.app]
        program = {{ freertos = ["./own-config/app.c"] }}
        segments = [1]
        capabilities = {{ console = ["send"], reset = ["use"] }}
        {CONSOLE}"#
    );
    let run = case.run().flag("--config", config(case, &text)?);
    let output = run.arg("--icount").succeed()?;
    output.expect_stdout("app: priority 12, 20 ticks in 200 ms")
}
