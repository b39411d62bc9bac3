//! The README's walk-through, as it is written there.

use ravelin_scenarios::{Case, Result, bail, ensure};
use ravelin_tool::verbs::TOOL_VARIABLE;
use ravelin_tool::{files, process, workspace};

const HEADING: &str = "\n## A walk-through\n";

/// Stands in for Cargo's alias, and for the reader who types at the guest's shell.
const PRELUDE: &str = r#"
set -eu
cargo() {
    shift
    case "$*" in
    *--exec*) "$TOOL" "$@" ;;
    run*) "$TOOL" "$@" --timeout 900 --exec "set -e; $GUEST" ;;
    *) "$TOOL" "$@" ;;
    esac
}
"#;

pub fn readme_walk_through_works(case: &Case) -> Result<()> {
    let readme = String::from_utf8(files::read(workspace::root()?.join("README.md"))?)?;
    let section = readme
        .split(HEADING)
        .nth(1)
        .and_then(|rest| rest.split("\n## ").next());
    let blocks = section.unwrap_or_default().split("```sh\n").skip(1);
    let [before, guest, attest, update] =
        Vec::from_iter(blocks.filter_map(|block| block.split("```").next()))[..]
    else {
        bail!("the README's walk-through should have four blocks");
    };
    let mut shell = process::command("sh");
    shell
        .current_dir(case.dir())
        .env("TOOL", std::env::var(TOOL_VARIABLE)?)
        .env("GUEST", guest);
    let script = [PRELUDE, before, attest, update].concat();
    let output = process::text(shell.arg("-c").arg(script))? + "\n";
    case.write("stdout.log", &output)?;
    for text in [
        "hunter2\n",
        "dear diary\n",
        "Verified OK\n",
        " booted target/demo/ravelin.img",
        "Installed version 2",
        "Confirmed version 2. Older images are now refused.\nhunter2\n",
    ] {
        ensure!(output.contains(text), "expected {text:?} in:\n{output}");
    }
    Ok(())
}
