//! The passive hypervisor, beside native Linux and Debian's Xen on the same machine.

use ravelin_scenarios::{Case, Invocation, Output, Result, probe_tees};
use ravelin_tool::build::{Elf, LinuxArch};
use ravelin_tool::{provision, workspace};

use crate::{Row, Suite, lmbench};

pub const CALL: Suite = Suite {
    board: "hikey",
    rows: &["hikey/tee-call", "hikey/el2-bytes"],
    measure: measure_call,
};

pub const LINUX: Suite = Suite {
    board: "hikey",
    rows: &["hikey/lmbench/", "hikey/cross-core-wake", "hikey/exits"],
    measure: measure_linux,
};

const TARGET: f64 = 1.005;
const WAKE: &str = "taskset -p 255 $$ >/dev/null; echo wake: $(wake 5000 time)\n";
/// Asking for the count makes exits of its own, so it is asked twice before the work.
const COUNT_EXITS: &str = "echo exits$((n += 1)): $(ravelin status 2>/dev/null | awk '/^EXIT/ { on = 1 } on { sum += $NF } END { print sum + 0 }')\n";
const OWNED_INTERRUPT: &str =
    "tee = [{ name = 'clock', package = 'ravelin-tee-payload', example = 'clock' }]
device = [{ tee = 'clock', path = '/pl031@9010000' }]";

fn measure_call(case: &Case) -> Result<Vec<Row>> {
    let output = case
        .run_guest("costs", &probe_tees(1))?
        .arg("--icount")
        .succeed()?;
    let bytes = Elf::read(output.dir.join("hypervisor.elf"))?
        .to_binary()?
        .1
        .len();
    let xen =
        provision::debian("arm64", &["xen-hypervisor-4.20-arm64"])?.file("boot/xen-4.20-arm64")?;
    Ok(vec![
        Row::new(
            "hikey/tee-call",
            "instructions",
            output.value("tee")?.parse()?,
        )
        .at_most(400.0),
        Row::new("hikey/el2-bytes", "bytes", bytes as f64)
            .baseline("xen", xen.metadata()?.len() as f64)
            .at_most_times(0.1, "xen"),
    ])
}

fn measure_linux(case: &Case) -> Result<Vec<Row>> {
    let source = workspace::root()?.join("tests/guests/linux/wake.c");
    LinuxArch::Arm64.c_program([source], case.path("wake"))?;
    let with = |changes: &str| -> Result<Invocation> {
        Ok(case
            .run()
            .flag("--config", case.config(changes)?)
            .copy(case.path("wake"), "/usr/bin/wake"))
    };
    let (before, after) = (COUNT_EXITS.repeat(2), [WAKE, COUNT_EXITS].concat());
    let run = |run| lmbench::run_between(case, run, &before, &after);
    let ours = run(with(&probe_tees(8))?)?;
    let (native, xen) = (
        run(with("")?.arg("--native"))?,
        run(with("")?.arg("--xen"))?,
    );
    let guarded = with(OWNED_INTERRUPT)?
        .arg("--icount")
        .exec(format!("sleep 5\n{WAKE}"))
        .succeed()?;

    let number = |output: &Output, label| Ok::<f64, anyhow::Error>(output.value(label)?.parse()?);
    let wake = |name, output| -> Result<Row> {
        let row = Row::new(name, "instructions", number(output, "wake:")?);
        Ok(row
            .baseline("native", number(&native, "wake:")?)
            .baseline("xen", number(&xen, "wake:")?))
    };
    let [first, second, last] = ["exits1:", "exits2:", "exits3:"].map(|label| number(&ours, label));
    let (first, second) = (first?, second?);
    anyhow::ensure!(second > first, "the count of exits did not see its own");
    let mut rows = lmbench::rows("hikey", &ours, &[("native", &native), ("xen", &xen)])?;
    rows.push(wake("hikey/cross-core-wake", &ours)?.at_most_times(TARGET, "native"));
    rows.push(wake("hikey/cross-core-wake/owned-interrupt", &guarded)?);
    rows.push(Row::new("hikey/exits", "exits", (last? - second) - (second - first)).at_most(0.0));
    Ok(rows)
}
