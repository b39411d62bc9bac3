//! What the scenarios of the uberapps and their clients share.

pub mod client;
pub mod example;
pub mod wdog;

use std::path::{Path, PathBuf};

use ravelin_scenarios::{Case, Result};
use ravelin_tool::build::LinuxArch;
use ravelin_tool::workspace;

/// A file of tests/guests/linux.
fn guest_file(name: &str) -> Result<PathBuf> {
    Ok(workspace::root()?.join("tests/guests/linux").join(name))
}

/// Compiles a program that uses the doorbell's C header.
fn c_client(case: &Case, architecture: LinuxArch, source: &Path) -> Result<PathBuf> {
    let include = workspace::package_dir("ravelin-doorbell")?.join("include");
    let flags = ["-std=c99", "-pedantic", "-I"].map(Path::new);
    let program = case.path("client");
    architecture.c_program(flags.into_iter().chain([&include, source]), &program)?;
    Ok(program)
}
