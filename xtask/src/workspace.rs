//! Finds packages and directories through `cargo metadata`, so the tool works when installed.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::process;

/// What Cargo knows about a workspace.
#[derive(Deserialize)]
pub(crate) struct Metadata {
    pub workspace_root: PathBuf,
    pub target_directory: PathBuf,
    pub packages: Vec<Package>,
}

#[derive(Deserialize)]
pub(crate) struct Package {
    pub name: String,
    pub version: String,
    pub manifest_path: PathBuf,
}

impl Metadata {
    pub fn query(manifest: Option<&Path>, with_dependencies: bool) -> Result<Self> {
        let mut cargo = process::cargo();
        cargo.args(["metadata", "--format-version=1"]);
        if !with_dependencies {
            cargo.arg("--no-deps");
        }
        if let Some(manifest) = manifest {
            cargo.arg("--manifest-path").arg(manifest);
        }
        Ok(serde_json::from_slice(&process::output(&mut cargo)?)?)
    }

    pub fn package_dir(&self, name: &str) -> Option<PathBuf> {
        let package = self.packages.iter().find(|package| package.name == name)?;
        package.manifest_path.parent().map(Path::to_owned)
    }
}

fn current() -> Result<&'static Metadata> {
    static CURRENT: OnceLock<Metadata> = OnceLock::new();
    if let Some(metadata) = CURRENT.get() {
        return Ok(metadata);
    }
    let metadata = Metadata::query(None, false)
        .context("run this in a checkout of Ravelin, or in a crate that depends on a board")?;
    Ok(CURRENT.get_or_init(|| metadata))
}

/// The root of the workspace around the current directory.
pub fn root() -> Result<&'static Path> {
    Ok(&current()?.workspace_root)
}

/// `target/ravelin`, which holds everything the tool writes.
pub fn output_dir() -> Result<PathBuf> {
    Ok(current()?.target_directory.join("ravelin"))
}

/// The directory of a member of the workspace, or of one of its dependencies.
pub fn package_dir(name: &str) -> Result<PathBuf> {
    if let Some(directory) = current()?.package_dir(name) {
        return Ok(directory);
    }
    Metadata::query(None, true)?.package_dir(name).with_context(|| {
        format!("this workspace has no package `{name}`: add it as a dependency, or run in a checkout of Ravelin")
    })
}
