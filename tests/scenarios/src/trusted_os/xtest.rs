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
    1040..=1040,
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

/// Writes the table of docs/tee.md to table.log.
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
