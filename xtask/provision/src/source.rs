//! The upstream trees in Debian's source packages.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ravelin_tool_host::{files, progress};

use super::cached;
use super::debian::{SUITE, mmdebstrap};

const ADD_SOURCES: &str = r#"#!/bin/sh -e
sed -n 's/^deb /deb-src /p' "$1/etc/apt/sources.list" >"$1/etc/apt/sources.list.d/sources.list""#;
const FETCH_SOURCE: &str = r#"#!/bin/sh -e
APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get source --download-only "$PACKAGE"
mkdir source
tar --extract --strip-components=1 --directory source --file "$PACKAGE"_*.orig.tar.?z"#;

/// The upstream tree of Debian 13's source `package`, without Debian's patches.
pub fn debian_source(package: &'static str) -> Result<PathBuf> {
    let name = format!("source1-{SUITE}-{package}");
    let subject = format!("the source of Debian 13's {package}");
    let item = cached(&name, &subject, |directory| {
        unpack_source(package, directory)
    })?;
    Ok(item.join("source"))
}

/// Unpacks that tree as `source`, in `directory`.
pub(super) fn unpack_source(package: &str, directory: &Path) -> Result<()> {
    files::write_executable(directory.join("add-sources"), ADD_SOURCES)?;
    files::write_executable(directory.join("fetch-source"), FETCH_SOURCE)?;
    let hooks = [
        "--setup-hook=./add-sources",
        "--extract-hook=./fetch-source",
    ];
    // It must be asked for some package, and this is a small one.
    progress::run(
        mmdebstrap()?
            .args(hooks)
            .args(["--include=sensible-utils", SUITE, "root"])
            .env("PACKAGE", package)
            .current_dir(directory),
        "Unpacking",
        &format!("the source of {package}"),
    )
}
