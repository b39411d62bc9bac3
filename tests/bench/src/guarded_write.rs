//! What one write to a guarded register adds, from the trap to the return.

use anyhow::Result;
use ravelin_scenarios::Case;

use crate::{Row, Suite};

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &["rpi3/guarded-write"],
    measure,
};

const TARGET: f64 = 120.0;

fn measure(case: &Case) -> Result<Vec<Row>> {
    let output = case
        .run_guest("write_cost", "")?
        .arg("--icount")
        .succeed()?;
    output.check(!output.stdout.contains("panic"), "the guest failed")?;
    let cost = |name: &str| Ok(output.value(&format!("{name}:"))?.parse::<f64>()?);

    // The dearest of the writes that a guard inspects, but that start no transfer.
    let inspected = ["usb-address", "usb-size", "dma-address"].map(cost);
    let dearest = inspected
        .into_iter()
        .try_fold(0.0, |most, cost: Result<f64>| {
            cost.map(|cost| cost.max(most))
        })?;
    let mut rows = vec![Row::new("rpi3/guarded-write", "instructions", dearest).at_most(TARGET)];
    for name in ["forwarded", "usb-start", "dma-start"] {
        rows.push(Row::new(
            format!("rpi3/guarded-write/{name}"),
            "instructions",
            cost(name)?,
        ));
    }
    Ok(rows)
}
