//! The crates that people take into other firmware: which they are, their packages and their cost.

mod footprint;
mod registry;
mod stack;

use std::path::PathBuf;

use anyhow::Result;
use ravelin_tool_config as config;
use ravelin_tool_firmware::{AARCH64, ARMV7A, THUMBV7EM};
use ravelin_tool_host::{files, workspace};

pub use self::footprint::{Footprint, footprints};
pub use self::registry::{published, write_registry};

/// Kage-M's interface for Rust, the one SDK outside `crates/`.
const KAGE: &str = "ravelin-kage";

/// A crate in `crates/`, or an SDK.
#[non_exhaustive]
pub struct Embeddable {
    /// Its package.
    pub name: String,
    /// Its directory.
    pub directory: PathBuf,
    /// Its bare-metal targets: those that it lists for docs.rs, or else all three, or none if it
    /// needs `std`. It is measured on the first.
    pub targets: Vec<String>,
}

/// Every one in the checkout.
pub fn crates() -> Result<Vec<Embeddable>> {
    let parent = workspace::checkout()?.join("crates");
    let mut found = Vec::new();
    for package in &workspace::current()?.packages {
        // A package inside a crate's folder is a model for its tests.
        let is_in_crates = package.manifest_path.ancestors().nth(2) == Some(&parent);
        if !is_in_crates && package.name != KAGE {
            continue;
        }
        let directory = package.manifest_path.with_file_name("");
        let (manifest, _) = config::load::<toml::Value>(&package.manifest_path)?;
        let path = ["package", "metadata", "docs", "rs", "targets"];
        let listed = path.iter().try_fold(&manifest, |table, key| table.get(key));
        let root = String::from_utf8(files::read(directory.join("src/lib.rs"))?)?;
        let is_bare = root
            .lines()
            .any(|line| line.starts_with("#![") && line.contains("no_std"));
        let targets = match listed {
            _ if !is_bare => Vec::new(),
            Some(targets) => targets.clone().try_into()?,
            None => [THUMBV7EM, ARMV7A, AARCH64].map(str::to_owned).into(),
        };
        found.push(Embeddable {
            name: package.name.clone(),
            directory,
            targets,
        });
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(found)
}
