//! The trusted OS beside Debian's OP-TEE: the same client, and the same TA files.

use anyhow::Context;
use ravelin_scenarios::{Case, Result, TEE_FILES, XTEST};

use crate::{Row, Suite};

/// On `virt` and with the store in RAM, as the baseline is.
pub const SUITE: Suite = Suite {
    board: "hikey",
    rows: &[
        "tee/invoke",
        "tee/open-session",
        "tee/load-ta",
        "tee/storage/",
    ],
    measure: beside_optee,
};

/// With the store and its rollback record on the card.
pub const CARD_SUITE: Suite = Suite {
    board: "rpi3",
    rows: &["rpi3/tee/storage/"],
    measure: on_the_card,
};

/// Each row, and how many times cheaper than OP-TEE it should be.
const CALLS: [(&str, Option<f64>); 5] = [
    ("invoke", Some(9.0)),
    ("invoke-1k", Some(4.0)),
    ("open-session", Some(8.0)),
    // Mostly the TA's own work.
    ("open-session-8k", None),
    ("load-ta", Some(3.0)),
];
const STORAGE_GAIN: f64 = 10.0;
const SIZES: [(&str, u32); 3] = [("256", 256), ("16k", 16 << 10), ("1m", 1 << 20)];

fn script(source: &str) -> String {
    let sizes: String = SIZES.iter().map(|(_, size)| format!(" {size}")).collect();
    format!("sleep 5; measure {source}{sizes}")
}

/// The name of each storage row, and its label in the client's output.
fn storage_rows() -> impl Iterator<Item = (String, String)> {
    ["write", "read", "rewrite"].into_iter().flat_map(|what| {
        SIZES.iter().map(move |(name, size)| {
            (
                format!("storage/{what}/{name}"),
                format!("storage/{what}/{size}"),
            )
        })
    })
}

fn figure(output: &str, label: &str) -> Result<f64> {
    let value = output
        .lines()
        .find_map(|line| line.strip_prefix(label)?.strip_prefix(' '));
    Ok(value
        .with_context(|| format!("no {label} in:\n{output}"))?
        .parse()?)
}

fn beside_optee(case: &Case) -> Result<Vec<Row>> {
    let script = script("clock");
    let same_machine = case.config("qemu = { gic = 3, cores = 4 }")?;
    let run = case
        .run()
        .flag("--config", same_machine)
        .copy(case.tee_files("measure")?, TEE_FILES);
    case.sign_tas_with_test_key()?;
    let ours = run
        .args(["--icount", "--append", "nokaslr", "--package", XTEST])
        .exec(&script)
        .succeed()?;
    let optee = case.run_on_optee(&script, true)?;
    let calls = CALLS.map(|(name, gain)| (name.to_owned(), name.to_owned(), gain));
    let storage = storage_rows().map(|(name, label)| (name, label, Some(STORAGE_GAIN)));
    let row = |(name, label, gain): (String, String, Option<f64>)| {
        let row = Row::new(
            format!("tee/{name}"),
            "instructions",
            figure(&ours.stdout, &label)?,
        );
        let row = row.baseline("optee", figure(&optee, &label)?);
        Ok(match gain {
            Some(gain) => row.at_most_times(1.0 / gain, "optee"),
            None => row,
        })
    };
    calls.into_iter().chain(storage).map(row).collect()
}

fn on_the_card(case: &Case) -> Result<Vec<Row>> {
    // Debian's TAs are signed with OP-TEE's test key, which a card trusts only if told to.
    let test_key = ravelin_tool::trusted_os::dev_kit()?.join("keys/default_ta.pem");
    let config = case.config(&format!("trusted-os.ta-keys = ['{}']", test_key.display()))?;
    let image = case.for_board("image").flag("--config", config);
    let image = image.flag("--package", XTEST).succeed()?;
    let card = image.dir.join("sdcard.img");
    let run = case
        .run()
        .flag("--sd", card)
        .copy(case.tee_files("measure")?, TEE_FILES);
    case.sign_tas_with_test_key()?;
    let output = run.arg("--icount").exec(script("counter")).succeed()?;
    let row = |(name, label): (String, String)| {
        Ok(Row::new(
            format!("rpi3/tee/{name}"),
            "instructions",
            figure(&output.stdout, &label)?,
        ))
    };
    storage_rows().map(row).collect()
}
