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
    Ok(vec![
        Row::new("rpi3/hypercall", "instructions", value("hypercall")?).at_most(100.0),
        Row::new(
            "rpi3/tee-call",
            "instructions",
            with_tee.value("tee")?.parse()?,
        ),
        Row::new("rpi3/reserved-memory", "bytes", value("reserved")?).at_most(f64::from(2 << 20)),
        Row::new("rpi3/ram-in-small-pages", "bytes", value("small-pages")?),
    ])
}
