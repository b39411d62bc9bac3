//! The Zynq-7010's microkernel. Every run is under `--icount`, where a nanosecond is an
//! instruction. The partitions are in tests/guests/zynq.

use anyhow::{Context, Result};
use ravelin_scenarios::{Case, Invocation, Output};
use ravelin_tool::build::Elf;
use ravelin_tool::workspace;

use crate::{Row, Suite};

const BOARD: &str = "zynq-7010";
const INSTRUCTIONS: &str = "instructions";

pub const KERNEL: Suite = Suite {
    board: BOARD,
    rows: &[
        "zynq/ipc-task",
        "zynq/ipc-guest",
        "zynq/guest-switch",
        "zynq/kernel-bytes",
    ],
    measure: kernel,
};

pub const GUESTS: Suite = Suite {
    board: BOARD,
    rows: &["zynq/freertos/", "zynq/irq-latency/"],
    measure: guests,
};

pub const SWEEPS: Suite = Suite {
    board: BOARD,
    rows: &["zynq/message-size/", "zynq/switch-period/"],
    measure: sweeps,
};

const CONSOLE: &str = r#"
[task.console]
program = { stock = "console" }
privileged = true
devices = ["uart1"]
interrupts = ["uart1"]
"#;
/// So long that no alarm falls inside a measurement.
const QUIET: &str = "scheduler = { budget_us = 1000000, slice_us = 1000000 }";
const TASK: &str = "program.cargo = './stopwatch'";
const GUEST: &str = "program.freertos = ['./stopwatch.c']\nbudget_us = 1000000";
const REPORTS: &str = "capabilities.console = ['send']\ncapabilities.reset = ['use']";

fn run(case: &Case, config: &str) -> Result<Invocation> {
    let directory = workspace::root()?.join("tests/guests/zynq/");
    let config = config.replace("'./", &format!("'{}", directory.display())) + CONSOLE;
    Ok(case
        .run()
        .arg("--icount")
        .flag("--config", case.write("board.toml", config)?))
}

/// The numbers after `label`, whoever printed it.
fn numbers(output: &Output, label: &str) -> Result<Vec<f64>> {
    let mut lines = output.stdout.lines();
    let rest = lines.find_map(|line| line.trim_start_matches("client: ").strip_prefix(label));
    let rest = rest.with_context(|| format!("the run printed no `{label}`"))?;
    rest.split_whitespace()
        .map(|word| Ok(word.parse()?))
        .collect()
}

fn kernel(case: &Case) -> Result<Vec<Row>> {
    let (task, guest) = (
        format!("[task.client]\n{TASK}"),
        format!("[guest.client]\n{GUEST}\nsegments = [1]"),
    );
    let task_server = format!("[task.server]\n{TASK}");
    let guest_server = format!("[guest.server]\n{GUEST}\nsegments = [2]");
    let call = |client: &str, server: &str| {
        let client = format!("{client}\npriority = 2\n{REPORTS}\ncapabilities.server = ['send']");
        run(case, &format!("{QUIET}\n{client}\n{server}"))?.succeed()
    };
    let round_trip = |output: &Output| numbers(output, "round-trip").map(|numbers| numbers[0]);

    let between_tasks = call(&task, &task_server)?;
    let code = Elf::read(between_tasks.dir.join("ravelin.kernel.elf"))?.section_size(".text")?;
    let switch = round_trip(&call(&guest, &guest_server)?)? / 2.0;
    Ok(vec![
        Row::new("zynq/ipc-task", INSTRUCTIONS, round_trip(&between_tasks)?).at_most(600.0),
        Row::new(
            "zynq/ipc-guest",
            INSTRUCTIONS,
            round_trip(&call(&guest, &task_server)?)?,
        )
        .at_most(1500.0),
        Row::new("zynq/guest-switch", INSTRUCTIONS, switch).at_most(6000.0),
        Row::new("zynq/kernel-bytes", "bytes", code as f64).at_most(40.0 * 1024.0),
    ])
}

fn guests(case: &Case) -> Result<Vec<Row>> {
    // The kernel takes its alarm as often as the guest takes its tick.
    let config = format!(
        "scheduler.budget_us = 0\n[guest.client]\nprogram.freertos = ['./freertos-costs.c']\nsegments = [1]\n\
         priority = 1\nbudget_us = 1000\ndevices = ['uart0']\ninterrupts = ['uart0']\n{REPORTS}"
    );
    let hosted = run(case, &config)?.succeed()?;
    let native = run(case, &config)?.arg("--native").succeed()?;
    let compare = |name: String, label: &str, factor: f64| -> Result<Row> {
        let each = |output| numbers(output, label).map(|numbers| numbers[0] / numbers[1]);
        let row = Row::new(name, INSTRUCTIONS, each(&hosted)?).baseline("native", each(&native)?);
        Ok(row.at_most_times(factor, "native"))
    };
    let mut rows = Vec::new();
    for label in [
        "cooperative-switch",
        "preemptive-switch",
        "queue",
        "semaphore",
        "interrupt",
    ] {
        rows.push(compare(format!("zynq/freertos/{label}"), label, 1.01)?);
    }
    rows.push(compare(
        "zynq/irq-latency/running-guest".into(),
        "latency",
        1.0,
    )?);

    let client = format!("[guest.client]\n{GUEST}\nsegments = [1]\ndevices = ['uart0']\n{REPORTS}");
    for (name, handler) in [
        (
            "task",
            format!("[task.handler]\n{TASK}\ninterrupts = ['uart0']"),
        ),
        (
            "other-guest",
            format!("[guest.handler]\n{GUEST}\nsegments = [2]\ncritical_interrupts = ['uart0']"),
        ),
    ] {
        let config =
            format!("{QUIET}\n{client}\ncapabilities.handler = ['send']\n{handler}\npriority = 9");
        let latency = numbers(&run(case, &config)?.succeed()?, "latency")?[0];
        rows.push(Row::new(
            format!("zynq/irq-latency/{name}"),
            INSTRUCTIONS,
            latency,
        ));
    }
    Ok(rows)
}

fn sweeps(case: &Case) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (kind, server) in [
        ("task", format!("[task.server]\n{TASK}")),
        ("guest", format!("[guest.server]\n{GUEST}\nsegments = [2]")),
    ] {
        let client = GUEST.replace("stopwatch", "message-sizes");
        let config = format!(
            "{QUIET}\n[guest.client]\n{client}\nsegments = [1]\npriority = 2\n{REPORTS}\n\
             capabilities.server = ['send']\n{server}"
        );
        let output = run(case, &config)?.succeed()?;
        for bytes in [4, 64, 128, 192, 256] {
            let cost = numbers(&output, &format!("{bytes}-bytes"))?[0];
            let name = format!("zynq/message-size/{kind}/{bytes}");
            rows.push(Row::new(name, INSTRUCTIONS, cost));
        }
    }
    for milliseconds in [1, 5, 10, 20] {
        let guest =
            format!("program.freertos = ['./switch-period.c']\nbudget_us = {milliseconds}000");
        let config = format!(
            "scheduler.budget_us = 0\n[guest.client]\n{guest}\nsegments = [1]\n{REPORTS}\n\
             [guest.other]\n{guest}\nsegments = [2]"
        );
        let work = numbers(&run(case, &config)?.succeed()?, "work")?;
        // Each of the two guests has this share of the time.
        let share = (work[2] / work[3]) / (work[0] / work[1]);
        let name = format!("zynq/switch-period/{milliseconds}ms");
        rows.push(Row::new(name, "percent", 100.0 * (1.0 - 2.0 * share)));
    }
    Ok(rows)
}
