//! Direct reads and writes on the encrypted file system, with its key in the TA and in the process.
//!
//! Each figure is the difference between a long and a short run, which leaves out starting up.

use anyhow::Result;
use ravelin_scenarios::Case;
use ravelin_tool::build::LinuxArch;
use ravelin_tool::workspace;

use crate::{Row, Suite};

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &["tee/encfs/"],
    measure,
};

/// Each row, and the KiB in a record. A read follows its write.
const ROWS: [(&str, u32); 4] = [
    ("write", 4),
    ("read", 4),
    ("write-128k", 128),
    ("read-128k", 128),
];
const SHORT_AND_LONG_MIB: [u32; 2] = [1, 3];
const TARGET: f64 = 1.06;

/// The stores are in RAM, so no disk hides the TA's cost.
const PREPARE: &str = "set -e
cd /tmp
serve() {
    mkdir $3 $3.store
    $1 $2 $3.store $3 &
    until grep -q /tmp/$3 /proc/mounts; do sleep 0.1; done
}
serve as-ta tee tee
serve as-ta native native
serve with-neon native neon
ravelin encfs mount ravelin.store ravelin
head -c 1 /dev/random >/dev/null
sleep 5
";

fn measure(case: &Case) -> Result<Vec<Row>> {
    let pair = LinuxArch::Arm64
        .rust_program("ravelin-encfs-pair")?
        .only_bin();
    let pair = pair
        .profile("opt-level=3")
        .profile("lto='fat'")
        .profile("codegen-units=1");
    pair.build_file(case.path("bin/with-neon"))?;
    // A TA's target has no vectors and no unaligned loads.
    pair.rustflag("-Ctarget-feature=+strict-align")
        .rustflag("-Cno-vectorize-loops")
        .rustflag("-Cno-vectorize-slp")
        .build_file(case.path("bin/as-ta"))?;
    let count = workspace::root()?.join("tests/guests/linux/count.c");
    LinuxArch::Arm64.c_program([count], case.path("bin/count"))?;

    let mut script = PREPARE.to_owned();
    for place in ["tee", "native", "neon", "ravelin"] {
        for mib in SHORT_AND_LONG_MIB {
            for (row, record) in ROWS {
                let ends = if row.starts_with("write") {
                    script += &format!("rm -f {place}/file; sync {place}\n");
                    format!("if=/dev/zero of={place}/file oflag=direct conv=fsync")
                } else {
                    format!("if={place}/file of=/dev/null iflag=direct")
                };
                let size = format!("bs={record}k count={}", mib * 1024 / record);
                script += &format!("count {place}-{row}-{mib}: dd {ends} {size} status=none\n");
            }
        }
    }
    let output = case
        .run()
        .args(["--icount", "--timeout", "3600"])
        .flag("--append", "nokaslr norandmaps")
        .copy(case.path("bin"), "/usr/local/bin")
        .exec(script)
        .succeed()?;
    let row = |(row, record): (&str, u32)| {
        let [short, long] = SHORT_AND_LONG_MIB;
        let each = |place: &str| {
            let count = |mib| {
                anyhow::Ok(
                    output
                        .value(&format!("{place}-{row}-{mib}:"))?
                        .parse::<f64>()?,
                )
            };
            anyhow::Ok((count(long)? - count(short)?) / f64::from((long - short) * 1024 / record))
        };
        Ok(
            Row::new(format!("tee/encfs/{row}"), "instructions", each("tee")?)
                .baseline("native", each("native")?)
                .baseline("neon", each("neon")?)
                .baseline("ravelin", each("ravelin")?)
                .at_most_times(TARGET, "native"),
        )
    };
    ROWS.into_iter().map(row).collect()
}
