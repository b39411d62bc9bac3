//! A recent QEMU: the host's own, or else Debian 13's, run through its own dynamic loader.

use std::process::Command;

use anyhow::{Context, Result};
use ravelin_tool_host::process;

use super::HostPrograms;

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
    let programs = HostPrograms::of(&["qemu-system-arm"])?;
    let mut command = programs.command(&format!("usr/bin/{program}"))?;
    command
        .arg("-L")
        .arg(programs.root().file("usr/share/qemu")?);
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
