//! Finds packages and directories through `cargo metadata`, so the tool works when installed.

mod origin;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::process;

/// The names of Ravelin's packages start with this.
pub const PREFIX: &str = "ravelin-";

/// What Cargo knows about a workspace.
#[derive(Deserialize)]
pub struct Metadata {
    /// The directory of its top Cargo.toml.
    pub workspace_root: PathBuf,
    /// Where Cargo builds.
    pub target_directory: PathBuf,
    /// Its members, and their dependencies if those were asked for.
    pub packages: Vec<Package>,
}

/// What Cargo knows about a package.
#[derive(Deserialize)]
pub struct Package {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// Its Cargo.toml.
    pub manifest_path: PathBuf,
    /// `None` for a path.
    pub source: Option<String>,
    /// An empty list for `publish = false`.
    pub publish: Option<Vec<String>>,
}

impl Metadata {
    /// Asks Cargo about the workspace of `manifest`, or the one around the current directory.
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

    /// The directory of the package `name`.
    pub fn package_dir(&self, name: &str) -> Option<PathBuf> {
        let package = self.packages.iter().find(|package| package.name == name)?;
        package.manifest_path.parent().map(Path::to_owned)
    }
}

/// The workspace around the current directory, without its dependencies.
pub fn current() -> Result<&'static Metadata> {
    static CURRENT: OnceLock<Metadata> = OnceLock::new();
    if let Some(metadata) = CURRENT.get() {
        return Ok(metadata);
    }
    let metadata = Metadata::query(None, false)
        .context("run this in a checkout of Ravelin, or in a crate that depends on it")?;
    Ok(CURRENT.get_or_init(|| metadata))
}

/// The workspace with its dependencies, which Cargo may have to download.
fn resolved() -> Result<&'static Metadata> {
    static RESOLVED: OnceLock<Metadata> = OnceLock::new();
    if let Some(metadata) = RESOLVED.get() {
        return Ok(metadata);
    }
    let metadata = Metadata::query(None, true)?;
    Ok(RESOLVED.get_or_init(|| metadata))
}

/// The root of the workspace around the current directory.
pub fn root() -> Result<&'static Path> {
    Ok(&current()?.workspace_root)
}

/// `target/ravelin`, which holds everything the tool writes.
pub fn output_dir() -> Result<PathBuf> {
    Ok(current()?.target_directory.join("ravelin"))
}

/// The root of the workspace, for the verbs that need it to be Ravelin's own.
pub fn checkout() -> Result<&'static Path> {
    let is_ours = current()?.package_dir("ravelin-tool").is_some();
    ensure!(is_ours, "this verb works only in a checkout of Ravelin");
    root()
}

/// The directory of a member of the workspace, of one of its dependencies, or of any package of the
/// Ravelin that it depends on.
pub fn package_dir(name: &str) -> Result<PathBuf> {
    if let Some(directory) = current()?.package_dir(name) {
        return Ok(directory);
    }
    if let Some(directory) = outside_dir(name)? {
        return Ok(directory);
    }
    resolved()?.package_dir(name).with_context(|| {
        format!("this workspace has no package `{name}`: add it as a dependency, or run in a checkout of Ravelin")
    })
}

/// Where a package of Ravelin's can be built, unless it is a member of the workspace.
pub fn outside_dir(name: &str) -> Result<Option<PathBuf>> {
    let members = current()?;
    let is_outside = |name: &str| name.starts_with(PREFIX) && members.package_dir(name).is_none();
    if !is_outside(name) {
        return Ok(None);
    }
    let packages = resolved()?.packages.iter();
    let used: Vec<_> = packages.filter(|used| is_outside(&used.name)).collect();
    origin::find(name, &used, &output_dir()?)
}
