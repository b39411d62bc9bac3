//! The .deb files of a whole Debian system, to be installed rather than only unpacked.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_tool_host::{files, progress};

use super::cache::{cache_dir, cached_unless};
use super::debian::{SUITE, mmdebstrap};

/// A directory with Debian 13's essential packages, `packages`, and all that they need.
///
/// Each of `packages` is a name, or `NAME=VERSION`. Versions stay as they were downloaded,
/// until `refresh` or another list brings later ones.
pub fn system_packages(architecture: &str, packages: &[&str], refresh: bool) -> Result<PathBuf> {
    let family = format!("debs-{SUITE}-{architecture}-");
    let name = format!("{family}{}", files::fingerprint(packages));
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
        fs::remove_dir_all(directory.join("root"))?;
        expire_others(&family, &name, directory)
    })
}

/// Removes the other lists that have another version of any package in `latest`. Otherwise, going
/// back to an earlier list would undo security fixes.
fn expire_others(family: &str, own: &str, latest: &Path) -> Result<()> {
    let latest = files_by_package(latest)?;
    for item in fs::read_dir(cache_dir()?)? {
        let (name, path) = item.map(|item| (item.file_name(), item.path()))?;
        let differs =
            |(package, file): (&String, &String)| latest.get(package).is_some_and(|it| it != file);
        if name != own
            && name.to_string_lossy().starts_with(family)
            && files_by_package(&path)?.iter().any(differs)
        {
            // It must never be seen half removed.
            let expired = tempfile::tempdir_in(cache_dir()?)?;
            fs::rename(&path, expired.path().join(name))?;
        }
    }
    Ok(())
}

fn files_by_package(directory: &Path) -> Result<BTreeMap<String, String>> {
    let files = files::walk(directory)?;
    let names = files.iter().filter_map(|path| path.file_name()?.to_str());
    let pairs = names.filter_map(|name| name.split_once('_'));
    Ok(pairs
        .map(|(package, rest)| (package.into(), rest.into()))
        .collect())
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
