//! Fuzz targets for every parser and decoder that sees untrusted bytes.
//!
//! `cargo xtask fuzz` runs them under libFuzzer. This package's tests replay the kept cases, and
//! mutate the seeds for a moment.

// Borrowed sources name the features of their own crates.
#![allow(unexpected_cfgs)]

extern crate alloc;

mod input;
mod targets;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::{fs, io};

pub use targets::targets;

/// The variable that tells the libFuzzer program which target to run.
pub const TARGET_VARIABLE: &str = "RAVELIN_FUZZ_TARGET";

/// One way in for untrusted bytes.
pub struct Target {
    /// Also the directory of its kept cases.
    pub name: &'static str,
    /// What must hold for every input, besides that nothing panics or hangs.
    pub asserts: &'static str,
    /// Tries an input, and returns whether the code under test accepted it and did its work.
    pub run: fn(&[u8]) -> bool,
    /// Inputs that are accepted.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// How many mutations the tests try.
    pub quick_runs: usize,
}

impl Target {
    /// Inputs that once failed.
    pub fn cases(&self) -> io::Result<Vec<Vec<u8>>> {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("cases")
            .join(self.name);
        if !directory.exists() {
            return Ok(Vec::new());
        }
        fs::read_dir(directory)?
            .map(|entry| fs::read(entry?.path()))
            .collect()
    }
}
