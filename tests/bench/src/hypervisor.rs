//! What the Pi's EL2 core costs by itself: a call, a call into a TEE, and its memory.

use ravelin_scenarios::{Case, Result, probe_tees};

use crate::{Row, Suite};

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &[
        "rpi3/hypercall",
        "rpi3/tee-call",
        "rpi3/reserved-memory",
        "rpi3/ram-in-small-pages",
    ],
    measure,
};

fn measure(case: &Case) -> Result<Vec<Row>> {
    let run = |tees| {
        case.run_guest("costs", &probe_tees(tees))?
            .arg("--icount")
            .succeed()
    };
    let (plain, with_tee) = (run(0)?, run(1)?);
    let value = |label| Ok::<f64, anyhow::Error>(plain.value(label)?.parse()?);
    // A native kernel has no hypervisor to call, and keeps all its memory.
    let row = |name, unit, value| Row::new(name, unit, value).baseline("native", 0.0);
    Ok(vec![
        row("rpi3/hypercall", "instructions", value("hypercall")?).at_most(60.0),
        row("rpi3/hypercall/uberapp", "instructions", value("uberapp")?),
        row(
            "rpi3/tee-call",
            "instructions",
            with_tee.value("tee")?.parse()?,
        ),
        row("rpi3/reserved-memory", "bytes", value("reserved")?).at_most(f64::from(2 << 20)),
        row("rpi3/ram-in-small-pages", "bytes", value("small-pages")?),
    ])
}
