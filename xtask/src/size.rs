//! Counts the code that runs at each privilege level.

use std::path::PathBuf;

/// A part of an image that runs at one privilege level.
#[derive(Clone, Debug, Default)]
pub struct Component {
    /// What it is, such as `hypervisor`.
    pub name: &'static str,
    /// Where it runs, such as `EL2`.
    pub privilege: &'static str,
    /// The Rust target that it is built for.
    pub target: &'static str,
    /// Its top packages. Whatever they link is counted too: our crates as ours, others apart.
    pub packages: Vec<&'static str>,
    /// The features that those packages are built with, as `package/feature`.
    pub features: Vec<&'static str>,
    /// Packages of ours that are linked, but counted in another component.
    pub excluded: Vec<&'static str>,
    /// More files or directories of our own source, such as C.
    pub sources: Vec<PathBuf>,
    /// Its code and initialised data, in bytes.
    pub bytes: u64,
}
