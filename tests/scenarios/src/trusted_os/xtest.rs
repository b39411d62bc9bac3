//! Debian's `xtest`, unchanged.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ravelin_scenarios::{Case, Output, Result, Verdict, XTEST, xtest_verdicts};
use ravelin_tool::table;

/// The cases that run in full.
const REQUIRED: &[RangeInclusive<u32>] = &[
    1004..=1007,
    1009..=1013,
    1016..=1019,
    1021..=1023,
    1026..=1028,
    1030..=1030,
    1032..=1034,
    1039..=1040,
    2001..=2004,
    5006..=5006,
    6001..=6010,
    6012..=6021,
];
/// These skip the part that needs one of OP-TEE's own pseudo-TAs.
const PARTIAL: [u32; 2] = [1008, 1025];
/// They repeat what others cover, for minutes.
const LEFT_OUT_OF_CI: [u32; 3] = [1013, 1040, 6016];

fn required() -> impl Iterator<Item = u32> {
    REQUIRED.iter().cloned().flatten()
}

fn expect_passes(output: &Output, cases: impl Iterator<Item = u32>) -> Result<()> {
    let verdicts = xtest_verdicts(&output.stdout);
    let expected = cases
        .map(|case| (case, Verdict::Passed))
        .chain(PARTIAL.map(|case| (case, Verdict::Skipped)));
    let wrong: Vec<_> = expected
        .filter(|(case, verdict)| verdicts.get(&case.to_string()) != Some(verdict))
        .collect();
    output.check(wrong.is_empty(), format_args!("expected {wrong:?}"))
}

pub fn xtest_passes(case: &Case) -> Result<()> {
    let cases = || required().filter(|case| !LEFT_OUT_OF_CI.contains(case));
    let names: String = cases()
        .chain(PARTIAL)
        .map(|case| format!(" regression_{case}"))
        .collect();
    let output = case
        .run()
        .flag("--package", XTEST)
        .exec(format!("xtest -t regression{names}"))
        .output()?;
    expect_passes(&output, cases())
}

/// Runs these cases of groups 4000 and 8000 at this level. Each must pass in full.
fn expect_cryptography(case: &Case, level: u32, names: &[&str]) -> Result<()> {
    let filters = names.join(" regression_");
    let output = case
        .run()
        .args(["--package", XTEST, "--timeout", "1800"])
        .exec(format!(
            "xtest -l {level} -t regression regression_{filters}"
        ))
        .output()?;
    let verdicts = xtest_verdicts(&output.stdout);
    for &name in names {
        let passed = verdicts.get(name) == Some(&Verdict::Passed);
        output.check(passed, format_args!("expected {name} to pass"))?;
    }
    Ok(())
}

/// Level 1 is the lowest that has P-256 and P-384.
pub fn xtest_passes_key_pairs_and_derivation(case: &Case) -> Result<()> {
    let names = [
        "4006",
        "4007_dh",
        "4007_ecc",
        "4007_ed25519",
        "4007_x25519",
        "4008",
        "4009",
        "4011",
        "4014",
        "4015",
        "4016",
        "8001",
    ];
    expect_cryptography(case, 1, &names)
}

/// The Pi runs these on NEON, and the HiKey on the crypto instructions.
pub fn xtest_passes_digests_and_ciphers(case: &Case) -> Result<()> {
    expect_cryptography(case, 0, &["4001", "4002", "4003", "4005", "4017"])
}

pub fn xtest_passes_every_vector_and_key_size(case: &Case) -> Result<()> {
    let names = ["4006", "4007_dsa", "4007_rsa", "4007_symmetric", "4009"];
    expect_cryptography(case, 15, &names)
}

/// Writes the table of docs/guides/tee.md to table.log.
pub fn xtest_beside_optee(case: &Case) -> Result<()> {
    const SCRIPT: &str = "xtest -t regression";
    let optee = case.run_on_optee(SCRIPT, false)?;
    let ours = case
        .run()
        .args(["--package", XTEST, "--timeout", "3600"])
        .exec(SCRIPT)
        .output()?;
    let both = [xtest_verdicts(&ours.stdout), xtest_verdicts(&optee)];
    let count = |verdicts: &BTreeMap<String, Verdict>, group: u32| {
        let of = |wanted| {
            verdicts
                .range(group.to_string()..(group + 1000).to_string())
                .filter(|(_, verdict)| **verdict == wanted)
                .count()
        };
        format!(
            "{} / {} / {}",
            of(Verdict::Passed),
            of(Verdict::Skipped),
            of(Verdict::Failed)
        )
    };
    let rows = [1000, 2000, 4000, 5000, 6000, 8000].map(|group| {
        [
            group.to_string(),
            count(&both[0], group),
            count(&both[1], group),
        ]
    });
    let table = table::render(["Passed / skipped / failed", "Ravelin", "OP-TEE"], rows);
    eprint!("{table}");
    case.write("table.log", table)?;
    expect_passes(&ours, required())
}
