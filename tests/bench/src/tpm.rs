//! The TPM 2.0 beside Debian's `swtpm`, each behind Linux's resource manager in one guest.

use ravelin_scenarios::{CardFile, Case, Result};
use ravelin_tool::build::LinuxArch;
use ravelin_tool::workspace;

use crate::{Row, Suite};

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &["tee/tpm/"],
    measure,
};

const WORKS: [&str; 5] = [
    "pcr-extend",
    "unseal",
    "sign-ecc",
    "quote",
    "create-primary-ecc",
];
/// A figure is the difference between these two runs, which leaves out making its key.
const SHORT_AND_LONG: [u32; 2] = [10, 210];

/// The restart ends the TA that the boot started. The card's store has never been used.
const START: &str = r#"set -e
kill $(cat /run/ravelin/tpm.pid)
while [ -e /dev/tpm0 ]; do sleep 1; done
ravelin tee restart trusted-os
test ! -e /var/lib/optee-client/data/tee/ravelin.db
head -c 1 /dev/random >/dev/null
sleep 5
count start: sh -c 'ravelin tpm start && tpm_load /dev/tpmrm0 create-primary-ecc 1'
echo writes: $(sed -n 's/syscw://p' /proc/$(pidof tee-supplicant)/io)

mkdir /tmp/swtpm
OPENSSL_armcap=1 swtpm chardev --vtpm-proxy --tpm2 --tpmstate dir=/tmp/swtpm --daemon >/dev/null
until [ -e /dev/tpmrm1 ]; do sleep 1; done
"#;

fn measure(case: &Case) -> Result<Vec<Row>> {
    let image = case.for_board("image").args(["--package", "swtpm"]);
    let card = CardFile::made_by(image.flag("--append", "nokaslr norandmaps"))?;
    let (mut run, mut script) = (card.boot(case), START.to_owned());
    let sources = workspace::root()?.join("tests/guests/linux");
    for program in ["count", "tpm_load"] {
        LinuxArch::Arm64.c_program([sources.join(format!("{program}.c"))], case.path(program))?;
        run = run.copy(case.path(program), &format!("/usr/bin/{program}"));
    }
    for (work, tpm) in WORKS.iter().flat_map(|work| [(work, 0), (work, 1)]) {
        // The first run is not counted, since a TPM may test an algorithm at its first use.
        script += &format!("tpm_load /dev/tpmrm{tpm} {work} 1\n");
        for n in SHORT_AND_LONG {
            script += &format!("count {work}-{tpm}-{n}: tpm_load /dev/tpmrm{tpm} {work} {n}\n");
        }
    }
    let output = run.arg("--icount").exec(script).succeed()?;
    let figure = |label: &str| anyhow::Ok(output.value(&format!("{label}:"))?.parse::<f64>()?);
    let row = |work| {
        let [short, long] = SHORT_AND_LONG;
        let each = |tpm| {
            let count = |n| figure(&format!("{work}-{tpm}-{n}"));
            anyhow::Ok(((count(long)? - count(short)?) / f64::from(long - short)).round())
        };
        let row = Row::new(format!("tee/tpm/{work}"), "instructions", each(0)?);
        Ok(row.baseline("swtpm", each(1)?).at_most_times(1.0, "swtpm"))
    };
    let start = [
        Row::new("tee/tpm/start", "instructions", figure("start")?).at_most(300e6),
        Row::new("tee/tpm/start/writes", "writes", figure("writes")?).at_most(20.0),
    ];
    WORKS.into_iter().map(row).chain(start.map(Ok)).collect()
}
