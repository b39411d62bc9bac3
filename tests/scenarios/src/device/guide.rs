//! docs/guides/gateway.md, as it is written there.

use std::fs::File;
use std::os::unix::process::CommandExt;

use ravelin_scenarios::{Case, Result, ensure, free_port};
use ravelin_tool::provision::HostPrograms;
use ravelin_tool::verbs::TOOL_VARIABLE;
use ravelin_tool::{files, process, workspace};

/// Stands in for Cargo's alias. Whatever the guide leaves running ends with it.
const PRELUDE: &str = r#"
set -eux
trap 'trap "" TERM; kill 0' EXIT
cargo() { shift; "$TOOL" "$@"; }
"#;

pub fn gateway_guide_works(case: &Case) -> Result<()> {
    let guide = String::from_utf8(files::read(
        workspace::root()?.join("docs/guides/gateway.md"),
    )?)?;
    let blocks = guide.split("```sh\n").skip(1);
    let script = String::from_iter(blocks.filter_map(|block| block.split("```").next()))
        .replace("2222", &free_port()?.to_string())
        .replace("8883", &free_port()?.to_string());

    let (programs, bin) = (
        HostPrograms::of(&["mosquitto", "openssh-client", "openssl"])?,
        case.path("bin"),
    );
    for path in [
        "usr/bin/openssl",
        "usr/bin/ssh",
        "usr/bin/ssh-keygen",
        "usr/sbin/mosquitto",
    ] {
        programs.write_launcher(path, &bin)?;
    }
    let mut shell = process::command("timeout");
    shell.args(["7200", "bash", "-c", &format!("{PRELUDE}{script}")]);
    shell.current_dir(case.dir()).process_group(0);
    shell.env("TOOL", std::env::var(TOOL_VARIABLE)?);
    shell.env(
        "PATH",
        format!("{}:{}", bin.display(), std::env::var("PATH")?),
    );
    shell.env("OPENSSL_CONF", programs.root().file("etc/ssl/openssl.cnf")?);
    let logs = ["stdout.log", "stderr.log"].map(|name| case.path(name));
    let status = shell
        .stdout(File::create(&logs[0])?)
        .stderr(File::create(&logs[1])?)
        .status()?;
    let [output, trace] = logs.map(|log| std::fs::read_to_string(log).unwrap_or_default());
    ensure!(
        status.success(),
        "it failed:\n{}",
        process::last_lines(&trace, 30)
    );

    let mut rest = output.as_str();
    for text in [
        "running\n",
        // The card had 2 GiB for data before the guide made it larger.
        "/dev/mapper/data  5.",
        " booted v1/ravelin.img",
        "u'gateway'",
        "Received PUBLISH",
        "Installed version 2",
        "B, confirmed",
        "Gateway, second edition\nreading 21.5\n",
        "Installed version 3",
        "ravelin-start.service",
        "Version:         2\n",
        "recovered reading 21.5\n",
    ] {
        let after = rest.split_once(text).map(|(_, after)| after);
        ensure!(after.is_some(), "expected {text:?} next, in:\n{output}");
        rest = after.unwrap_or_default();
    }
    Ok(())
}
