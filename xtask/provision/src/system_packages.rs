//! The .deb files of a whole Debian system, to be installed rather than only unpacked.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ravelin_tool_host::{files, progress};

use super::cache::cached_unless;
use super::debian::{SUITE, mmdebstrap};

/// A directory with Debian 13's essential packages, `packages`, and all that they need.
///
/// Each of `packages` is a name, or `NAME=VERSION`. Versions stay as they were first downloaded,
/// unless `refresh` asks for the latest.
pub fn system_packages(architecture: &str, packages: &[&str], refresh: bool) -> Result<PathBuf> {
    let name = format!(
        "debs-{SUITE}-{architecture}-{}",
        files::fingerprint(packages)
    );
    let subject = format!("the packages of a Debian 13 system for {architecture}");
    cached_unless(refresh, &name, &subject, |directory| {
        let mut command = mmdebstrap()?;
        command
            .arg(format!("--architectures={architecture}"))
            .arg("--include=?essential")
            .arg(format!("--include={}", packages.join(",")))
            .arg(r#"--extract-hook=cp "$1"/var/cache/apt/archives/*.deb ."#)
            .current_dir(directory)
            .args([SUITE, "root"]);
        let output = progress::output(&mut command, "Downloading", &subject)?;
        let log = String::from_utf8_lossy(&output.stderr);
        let complaints = Vec::from_iter(log.lines().filter_map(complaint));
        ensure!(
            output.status.success() || complaints.is_empty(),
            "{}. Correct the list of packages",
            complaints.join("; ")
        );
        progress::check(&command, &output)
            .context("this needs the network, and a debian-archive-keyring that knows Debian 13")?;
        Ok(fs::remove_dir_all(directory.join("root"))?)
    })
}

/// A line in which apt says what is wrong with the list, and not with the network.
fn complaint(line: &str) -> Option<&str> {
    const CAUSES: [&str; 5] = [
        "Unable to locate package",
        "has no installation candidate",
        "was not found",
        " Depends: ",
        " Conflicts: ",
    ];
    let is_cause = CAUSES.iter().any(|cause| line.contains(cause));
    is_cause.then(|| line.trim_start_matches("E: ").trim())
}
