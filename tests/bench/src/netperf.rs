//! Debian's netperf over USB on the Pi, under every guard and natively.

use std::path::Path;

use anyhow::Result;
use ravelin_scenarios::{Case, Invocation};
use ravelin_tool::provision::Gcc;
use ravelin_tool::{process, workspace};

use crate::{Row, Suite};

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &["rpi3/netperf"],
    measure,
};

const TARGET: f64 = 1.15;

fn measure(case: &Case) -> Result<Vec<Row>> {
    let count = case.path("count");
    let source = workspace::root()?.join("tests/guests/linux/count.c");
    process::run(
        Gcc::Arm64Linux
            .strict()?
            .args(["-O2", "-static", "-o"])
            .args([&count, &source]),
    )?;
    let native = stream(case.run().arg("--native"), &count)?;
    let row = Row::new(
        "rpi3/netperf",
        "instructions/MiB",
        stream(case.run(), &count)?,
    );
    Ok(vec![
        row.baseline("native", native)
            .at_most_times(TARGET, "native"),
    ])
}

/// The median of the script's runs, each of which sends one mebibyte.
fn stream(mut run: Invocation, count: &Path) -> Result<f64> {
    for adapter in 1..=2 {
        run = run
            .qemu(["-netdev", &format!("hubport,id=port{adapter},hubid=0")])
            .qemu([
                "-device",
                &format!("usb-net,netdev=port{adapter},mac=02:00:00:00:00:0{adapter}"),
            ]);
    }
    let output = run
        .args(["--icount", "--package=netperf"])
        .copy(count, "/usr/bin/count")
        .exec(include_str!("../../guests/linux/netperf.sh"))
        .succeed()?;
    let counts = output
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("instructions "));
    let mut counts = counts.map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    output.check(!counts.is_empty(), "netperf did not run")?;
    counts.sort_by(f64::total_cmp);
    Ok(counts[counts.len() / 2])
}
