//! Debian's lmbench, under the hypervisor and natively.
//!
//! One core is busy throughout, so under `--icount` a nanosecond is an instruction.

use anyhow::{Context, Result};
use ravelin_scenarios::{Case, Invocation, Output};
use ravelin_tool::provision::Gcc;
use ravelin_tool::{process, workspace};

use crate::{Row, Suite};

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &["rpi3/lmbench/"],
    measure,
};

const TARGET: f64 = 1.005;

/// Each sample lasts 100 ms: a whole number of the guest's ticks and of the hypervisor's.
/// lmbench's calibration, which takes minutes, has nothing to find on an exact clock.
/// Each start of the two that switch processes settles at one of two costs, 1% apart, with or
/// without a hypervisor. `best` finds the lower.
const PREPARE: &str = "set -e
best() {
    for start in $(seq 10); do
        ENOUGH=100000000 LD_PRELOAD=/tmp/fine_clock.so $@ 2>&1 | grep -o '[0-9]*[.][0-9]*' | tail -n 1
    done | sort -n | sed -n 1p
}
export PATH=/usr/lib/lmbench/bin:$PATH ENOUGH=100000 TIMING_O=0 LOOP_O=0
mkdir -p /var/tmp/lmbench
cp /usr/lib/lmbench/bin/hello /var/tmp/lmbench/
dd if=/dev/zero of=/tmp/pages bs=1M count=8 2>/dev/null
taskset -p 2 $$ >/dev/null
head -c 1 /dev/random >/dev/null
sleep 5
";

/// How to read the last number that a benchmark prints.
#[derive(Clone, Copy)]
enum Prints {
    Microseconds,
    Nanoseconds,
    MegabytesPerSecond,
}

const BENCHMARKS: [(&str, &str, Prints); 7] = [
    ("syscall", "lat_syscall -N 5 null", Prints::Microseconds),
    ("fork", "lat_proc -N 5 fork", Prints::Microseconds),
    ("exec", "lat_proc -N 5 exec", Prints::Microseconds),
    ("pipe", "best lat_pipe -N 1", Prints::Nanoseconds),
    ("context-switch", "best lat_ctx -N 1 2", Prints::Nanoseconds),
    (
        "page-fault",
        "lat_pagefault -N 5 /tmp/pages",
        Prints::Microseconds,
    ),
    (
        "memory-bandwidth",
        "bw_mem -N 5 8m rdwr",
        Prints::MegabytesPerSecond,
    ),
];

fn measure(case: &Case) -> Result<Vec<Row>> {
    let native = run_between(case, case.run().arg("--native"), "", "")?;
    rows(
        "rpi3",
        &run_between(case, case.run(), "", "")?,
        &[("native", &native)],
    )
}

/// A board's rows, from its own run and its peers'.
pub fn rows(board: &str, ours: &Output, peers: &[(&'static str, &Output)]) -> Result<Vec<Row>> {
    let row = |&(name, _, prints): &(&str, &str, Prints)| {
        let unit = match prints {
            Prints::MegabytesPerSecond => "instructions/MiB",
            Prints::Microseconds | Prints::Nanoseconds => "instructions",
        };
        let mut row = Row::new(
            format!("{board}/lmbench/{name}"),
            unit,
            instructions(ours, name, prints)?,
        );
        for (peer, output) in peers {
            row = row.baseline(peer, instructions(output, name, prints)?);
        }
        Ok(row.at_most_times(TARGET, "native"))
    };
    BENCHMARKS.iter().map(row).collect()
}

/// Runs all of [`BENCHMARKS`], between two more pieces of script.
pub fn run_between(case: &Case, run: Invocation, before: &str, after: &str) -> Result<Output> {
    let clock = case.path("fine_clock.so");
    let source = workspace::root()?.join("tests/guests/linux/fine_clock.c");
    process::run(
        Gcc::Arm64Linux
            .strict()?
            .args(["-O2", "-shared", "-fPIC", "-o"])
            .args([&clock, &source]),
    )?;
    let commands = BENCHMARKS
        .map(|(name, command, _)| format!("result=$({command} 2>&1); echo {name}: $result\n"));
    run.args(["--icount", "--package=lmbench", "--timeout", "3600"])
        // Random addresses change how many page tables a process needs.
        .flag("--append", "nokaslr norandmaps")
        .copy(clock, "/tmp/fine_clock.so")
        .exec([PREPARE, before, &commands.concat(), after].concat())
        .succeed()
}

fn instructions(output: &Output, name: &str, prints: Prints) -> Result<f64> {
    let text = output.value(&format!("{name}:"))?;
    let number = text.rsplit(' ').find_map(|word| word.parse::<f64>().ok());
    let number = number
        .filter(|&number| number > 0.0)
        .with_context(|| format!("{name} printed `{text}`"))?;
    Ok(match prints {
        Prints::Microseconds => number * 1e3,
        Prints::Nanoseconds => number,
        Prints::MegabytesPerSecond => f64::from(1 << 20) * 1e3 / number,
    })
}
