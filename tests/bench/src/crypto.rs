//! Cryptography through `xtest`'s perf TA, beside Debian's OpenSSL in the same Linux.

use anyhow::Context;
use ravelin_scenarios::{Case, Result, XTEST};

use crate::{Row, Suite};

/// With NEON but no crypto instructions, as on the board.
pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &["tee/crypto/"],
    measure: |case| {
        let rows = measure(case, "tee/crypto", "OPENSSL_armcap=1", &WORK)?;
        let aim = |(row, work): (Row, &Work)| row.at_most_times(work.target, "openssl");
        Ok(rows.into_iter().zip(&WORK).map(aim).collect())
    },
};

/// The rows that the crypto instructions change, with them on both sides.
pub const WITH_INSTRUCTIONS: Suite = Suite {
    board: "hikey",
    rows: &["hikey/tee/crypto/"],
    measure: |case| measure(case, "hikey/tee/crypto", "", &WORK[..4]),
};

struct Work {
    name: &'static str,
    xtest: &'static str,
    openssl: &'static str,
    /// Which of the results of `openssl speed`, from 1.
    result: u32,
    target: f64,
}

const fn bulk(name: &'static str, xtest: &'static str, openssl: &'static str) -> Work {
    Work {
        name,
        xtest,
        openssl,
        result: 1,
        target: 1.3,
    }
}

const fn signature(
    name: &'static str,
    xtest: &'static str,
    openssl: &'static str,
    result: u32,
) -> Work {
    Work {
        name,
        xtest,
        openssl,
        result,
        target: 1.5,
    }
}

#[rustfmt::skip]
const WORK: [Work; 7] = [
    bulk("gcm", "--aes-perf -m GCM -k 256 -s 4096 -n 200", "-evp aes-256-gcm"),
    bulk("ctr", "--aes-perf -m CTR -k 128 -s 4096 -n 200", "-evp aes-128-ctr"),
    bulk("cbc", "--aes-perf -m CBC -k 128 -s 4096 -n 200", "-evp aes-128-cbc"),
    bulk("sha256", "--hash-perf -a SHA256 -s 4096 -n 200", "-evp sha256"),
    signature("ecdsa-sign", "--asym-perf -a ECDSA_SIGN -d 256 -k 32 -n 50", "ecdsap256", 1),
    signature("ecdsa-verify", "--asym-perf -a ECDSA_VERIFY -d 256 -k 32 -n 50", "ecdsap256", 2),
    signature("rsa-sign", "--asym-perf -a RSASSA_PKCS1_V1_5_SHA256_SIGN -d 2048 -k 32 -n 10", "rsa2048", 1),
];

/// Both programs time themselves, and under `--icount` a busy nanosecond is one instruction.
fn measure(case: &Case, family: &str, environment: &str, works: &[Work]) -> Result<Vec<Row>> {
    let mut script = "head -c 1 /dev/random >/dev/null; sleep 5\n".to_owned();
    for Work {
        name,
        xtest,
        openssl,
        result,
        ..
    } in works
    {
        script += &format!(
            "echo tee-{name}: $(xtest {xtest} -w 0 | grep -o 'mean=[^u]*' | cut -d= -f2)
            echo openssl-{name}: $({environment} openssl speed -elapsed -mr -seconds 1 -bytes 4096 \
                {openssl} 2>&1 | grep -m {result} '^+R' | tail -n 1)\n"
        );
    }
    let output = case
        .run()
        .args(["--icount", "--timeout", "3600", "--append", "nokaslr"])
        .args(["--package", XTEST, "--package", "openssl"])
        .exec(script)
        .succeed()?;
    let row = |Work { name, .. }: &Work| {
        let microseconds: f64 = output.value(&format!("tee-{name}:"))?.parse()?;
        // Such as `+R:4878:AES-256-GCM:1.000000`: so many operations, in so many seconds.
        let report = output.value(&format!("openssl-{name}:"))?;
        let field = |index| -> Result<f64> {
            let field = report.split(':').nth(index);
            Ok(field
                .with_context(|| format!("OpenSSL printed `{report}`"))?
                .parse()?)
        };
        let row = Row::new(
            format!("{family}/{name}"),
            "instructions",
            (microseconds * 1e3).round(),
        );
        Ok(row.baseline("openssl", (field(3)? * 1e9 / field(1)?).round()))
    };
    works.iter().map(row).collect()
}
