//! The trusted OS beside Debian's OP-TEE: the same client, and the same TA files.

use anyhow::Context;
use ravelin_scenarios::{Case, Result, TEE_FILES, XTEST};

use crate::{Row, Suite};

/// With the store in RAM, as the baseline's is.
pub const SUITE: Suite = Suite {
    board: "rpi3",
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
const CALLS: [(&str, f64); 4] = [
    ("invoke", 9.0),
    ("invoke-1k", 4.0),
    ("open-session", 8.0),
    ("load-ta", 3.0),
];
const STORAGE_GAIN: f64 = 10.0;
const SIZES: [(&str, u32); 3] = [("256", 256), ("16k", 16 << 10), ("1m", 1 << 20)];

fn script(source: &str, sizes: &[(&str, u32)]) -> String {
    let sizes: String = sizes.iter().map(|(_, size)| format!(" {size}")).collect();
    format!("sleep 5; measure {source}{sizes}")
}

/// The name of each storage row, and its label in the client's output.
fn storage_rows(sizes: &[(&str, u32)]) -> impl Iterator<Item = (String, String)> {
    ["write", "read", "rewrite"]
        .into_iter()
        .flat_map(move |what| {
            sizes.iter().map(move |(name, size)| {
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
    let script = script("clock", &SIZES);
    let run = case.run().copy(case.tee_files("measure")?, TEE_FILES);
    let ours = run
        .args(["--icount", "--append", "nokaslr", "--package", XTEST])
        .exec(&script)
        .succeed()?;
    let optee = case.run_on_optee(&script, true)?;
    let calls = CALLS.map(|(name, gain)| (name.to_owned(), name.to_owned(), gain));
    let storage = storage_rows(&SIZES).map(|(name, label)| (name, label, STORAGE_GAIN));
    let row = |(name, label, gain): (String, String, f64)| {
        let row = Row::new(
            format!("tee/{name}"),
            "instructions",
            figure(&ours.stdout, &label)?,
        );
        Ok(row
            .baseline("optee", figure(&optee, &label)?)
            .at_most_times(1.0 / gain, "optee"))
    };
    calls.into_iter().chain(storage).map(row).collect()
}

/// The PMU's counter would wrap during the largest size.
fn on_the_card(case: &Case) -> Result<Vec<Row>> {
    let image = case.for_board("image").flag("--package", XTEST).succeed()?;
    let (sizes, card) = (&SIZES[..2], image.dir.join("sdcard.img"));
    let run = case
        .run()
        .flag("--sd", card)
        .copy(case.tee_files("measure")?, TEE_FILES);
    let output = run
        .arg("--icount")
        .exec(script("counter", sizes))
        .succeed()?;
    let row = |(name, label): (String, String)| {
        Ok(Row::new(
            format!("rpi3/tee/{name}"),
            "instructions",
            figure(&output.stdout, &label)?,
        ))
    };
    storage_rows(sizes).map(row).collect()
}
