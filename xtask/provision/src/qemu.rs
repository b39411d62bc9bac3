//! A recent QEMU: the host's own, or else Debian 13's, run through its own dynamic loader.

use std::process::Command;

use anyhow::{Context, Result, bail};
use ravelin_tool_host::process;

use super::debian;

/// Older ones lack some of our machines, or model their devices differently.
const OLDEST_MAJOR_VERSION: u32 = 10;

/// A command that starts `program`, such as `qemu-system-arm`.
pub fn qemu(program: &str) -> Result<Command> {
    let banner = process::text(Command::new(program).arg("--version")).unwrap_or_default();
    if major_version(&banner) >= Some(OLDEST_MAJOR_VERSION) {
        return Ok(process::command(program));
    }
    unpacked(program).with_context(|| {
        format!(
            "{program} {OLDEST_MAJOR_VERSION}.0 or later is needed: install it and put it on PATH"
        )
    })
}

fn unpacked(program: &str) -> Result<Command> {
    let (architecture, triplet, loader) = match std::env::consts::ARCH {
        "x86_64" => ("amd64", "x86_64-linux-gnu", "ld-linux-x86-64.so.2"),
        "aarch64" => ("arm64", "aarch64-linux-gnu", "ld-linux-aarch64.so.1"),
        other => bail!("Debian's QEMU is not unpacked on {other} hosts"),
    };
    let root = debian(architecture, &["qemu-system-arm"])?;
    let libraries = root.file(format!("usr/lib/{triplet}"))?;
    let mut command = process::command(libraries.join(loader));
    command
        .arg("--library-path")
        .arg(&libraries)
        .arg(root.file(format!("usr/bin/{program}"))?)
        .arg("-L")
        .arg(root.file("usr/share/qemu")?);
    Ok(command)
}

fn major_version(banner: &str) -> Option<u32> {
    banner
        .split_once("version ")?
        .1
        .split('.')
        .next()?
        .parse()
        .ok()
}
