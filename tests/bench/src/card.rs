//! Debian's iozone on the card, and waking another core, under all guards and natively.
//!
//! Each figure is the difference between a long and a short run, which leaves out starting up.

use anyhow::Result;
use ravelin_scenarios::{Case, FAT, Invocation, LINUX, make_card};
use ravelin_tool::build::LinuxArch;
use ravelin_tool::workspace;

use crate::{Row, Suite};

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &["rpi3/iozone/", "rpi3/cross-core-wake"],
    measure,
};

const PREPARE: &str = "set -e
until [ -e /dev/mmcblk0p2 ]; do sleep 1; done
mke2fs -q -b 4096 -i 262144 /dev/mmcblk0p2 >/dev/null
mkdir -p /mnt && mount -t ext4 /dev/mmcblk0p2 /mnt
head -c 1 /dev/random >/dev/null
sleep 5
iozone='iozone -I -+n -w -f /mnt/file'
";

struct Benchmark {
    row: &'static str,
    /// It is given `$n`, and does `operations` for each of them.
    command: &'static str,
    operations: f64,
    short_and_long: [u32; 2],
    target: f64,
}

const fn iozone(
    row: &'static str,
    command: &'static str,
    records_per_mib: f64,
    mib: u32,
) -> Benchmark {
    Benchmark {
        row,
        command,
        operations: records_per_mib,
        short_and_long: [1, 1 + mib],
        target: 1.05,
    }
}

/// Each read uses the file that the write before it leaves.
const BENCHMARKS: [Benchmark; 5] = [
    iozone("iozone/write-4k", "$iozone -i 0 -r 4k -s ${n}m", 256.0, 8),
    iozone("iozone/read-4k", "$iozone -i 1 -r 4k -s ${n}m", 256.0, 8),
    iozone("iozone/write-1m", "$iozone -i 0 -r 1m -s ${n}m", 1.0, 64),
    iozone("iozone/read-1m", "$iozone -i 1 -r 1m -s ${n}m", 1.0, 64),
    Benchmark {
        row: "cross-core-wake",
        command: "wake $n",
        operations: 2.0,
        short_and_long: [1000, 6000],
        target: 1.02,
    },
];

fn measure(case: &Case) -> Result<Vec<Row>> {
    let native = run_all(case, case.run().arg("--native"))?;
    let guarded = run_all(case, case.run())?;
    let rows = BENCHMARKS.iter().zip(guarded).zip(native);
    let rows = rows.map(|((benchmark, value), native)| {
        Row::new(format!("rpi3/{}", benchmark.row), "instructions", value)
            .baseline("native", native)
            .at_most_times(benchmark.target, "native")
    });
    Ok(rows.collect())
}

/// The instructions that one operation of each of [`BENCHMARKS`] takes.
fn run_all(case: &Case, mut run: Invocation) -> Result<Vec<f64>> {
    let sources = workspace::root()?.join("tests/guests/linux");
    for program in ["count", "wake"] {
        LinuxArch::Arm64.c_program([sources.join(format!("{program}.c"))], case.path(program))?;
        run = run.copy(case.path(program), &format!("/usr/bin/{program}"));
    }
    let mut script = PREPARE.to_owned();
    for length in 0..2 {
        for Benchmark {
            row,
            command,
            short_and_long,
            ..
        } in BENCHMARKS
        {
            if row.contains("write") {
                script += "rm -f /mnt/file; sync\n";
            }
            let n = short_and_long[length];
            script += &format!("n={n}; count {row}-{n}: {command} | tail -n 1\n");
        }
    }
    // A boot partition to guard, and 128 MiB after it.
    let partitions = [(FAT, 8192..16384), (LINUX, 16384..16384 + (1 << 18))];
    let card = case.path("card.img");
    make_card(&card, 4 << 30, &partitions)?;
    let output = run
        .args(["--icount", "--package=iozone3", "--timeout", "3600"])
        .flag("--append", "nokaslr norandmaps")
        .flag("--sd", card)
        .exec(script)
        .succeed()?;
    let read = |benchmark: &Benchmark| {
        let count = |n| {
            anyhow::Ok(
                output
                    .value(&format!("{}-{n}:", benchmark.row))?
                    .parse::<f64>()?,
            )
        };
        let [short, long] = benchmark.short_and_long;
        Ok((count(long)? - count(short)?) / (f64::from(long - short) * benchmark.operations))
    };
    BENCHMARKS.iter().map(read).collect()
}
