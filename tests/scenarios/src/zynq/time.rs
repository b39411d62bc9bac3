//! Guests' timers and ticks.

use ravelin_scenarios::{Case, Result};

use super::{config, expect_lines};

const CONSOLE: &str = r#"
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
