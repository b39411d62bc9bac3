//! What checking the signature and the hashes adds to a boot, for an image the size of Debian's
//! kernel.
//!
//! The loader times it with one core awake, so under `--icount` a nanosecond is an instruction.

use anyhow::{Context, Result};
use ravelin_scenarios::Case;
use ravelin_tool::linux::StockKernel;

use crate::{Row, Suite};

const ROW: &str = "rpi3/verify-boot";

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &[ROW],
    measure,
};

fn measure(case: &Case) -> Result<Vec<Row>> {
    let ballast = StockKernel::named("debian-arm64")?.image()?;
    let run = case.run_guest("update", "")?.flag("--initrd", ballast);
    let output = run.arg("--icount").succeed()?;
    let log = output.firmware_log();
    let line = log.iter().find(|line| line.starts_with("loader: verified"));
    let words: Vec<_> = line.context("the loader was silent")?.split(' ').collect();
    let [.., bytes, "bytes", "in", microseconds, "us"] = words[..] else {
        anyhow::bail!("the loader's line has changed: {words:?}");
    };
    let per_byte = microseconds.parse::<f64>()? * 1000.0 / bytes.parse::<f64>()?;
    Ok(vec![
        Row::new(ROW, "instructions/byte", per_byte).at_most(25.0),
    ])
}
