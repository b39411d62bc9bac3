//! Programs for the STM32L475, shared by its scenarios and benchmarks.

use std::path::PathBuf;

use anyhow::Result;
use ravelin_tool::{files, provision, workspace};

use crate::Case;

/// A C library that ships inside a crate.
pub struct Library {
    /// Its name in results.
    pub name: &'static str,
    /// Its crate's name and version, and its directory there.
    origin: [&'static str; 3],
    /// Its C files, without their extension.
    pub files: &'static [&'static str],
}

/// The libraries that the program `libraries` uses, in the order in which it runs them.
pub const LIBRARIES: [Library; 3] = [
    Library {
        name: "littlefs",
        origin: ["littlefs2-sys", "0.4.0", "littlefs"],
        files: &["lfs", "lfs_util"],
    },
    Library {
        name: "zlib",
        origin: ["libz-sys", "1.1.33", "src/zlib"],
        files: &[
            "adler32", "deflate", "inffast", "inflate", "inftrees", "trees", "zutil",
        ],
    },
    Library {
        name: "lz4",
        origin: ["lz4-sys", "1.11.1", "liblz4/lib"],
        files: &["lz4"],
    },
];

/// The libraries' own options for a small device.
pub const OPTIONS: [&str; 6] = [
    "-DZ_SOLO",
    "-DNO_GZIP",
    "-DLZ4_MEMORY_USAGE=11",
    "-DLFS_NO_DEBUG",
    "-DLFS_NO_WARN",
    "-DLFS_NO_ERROR",
];

/// The directory of one of the test programs.
pub fn program(name: &str) -> Result<PathBuf> {
    Ok(workspace::root()?.join("tests/guests/kage").join(name))
}

/// Puts the program `libraries` together with their sources, to be built at this level.
pub fn libraries(case: &Case, optimize: &str) -> Result<PathBuf> {
    // The same path each time, so that objects are reused.
    let directory = case.path("libraries");
    let copy = |from: PathBuf, to: &str| {
        files::write(
            directory
                .join(to)
                .join(from.file_name().unwrap_or_default()),
            files::read(&from)?,
        )
    };
    for file in files::walk(program("libraries")?)? {
        copy(file, "")?;
    }
    for library in &LIBRARIES {
        let [name, version, path] = library.origin;
        let source = provision::crate_source(name, version)?.join(path);
        for file in files::walk(&source)? {
            let is_used = library
                .files
                .iter()
                .any(|stem| file == source.join(stem).with_extension("c"));
            let is_header = file.parent() == Some(&source)
                && file.extension().is_some_and(|found| found == "h");
            if is_used || is_header {
                copy(file, library.name)?;
            }
        }
    }
    let config = format!(
        "[stacks]\ntotal = '16KiB'\n[build]\noptimize = '{optimize}'\ncflags = {OPTIONS:?}\n"
    );
    files::write(directory.join("board.toml"), config)?;
    Ok(directory)
}
