//! Starts the programs under tests/, which call this tool back as a user would.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::interrupt::Temporary;
use crate::{boards, files, process, progress, workspace};

/// The variable that tells them where the tool is.
pub const TOOL_VARIABLE: &str = "RAVELIN_TOOL";

/// A copy of this program that stays as it is while Cargo rebuilds the original.
pub struct Tool {
    directory: Temporary<tempfile::TempDir>,
}

impl Tool {
    pub fn pin() -> Result<Self> {
        workspace::checkout()?;
        let parent = workspace::output_dir()?;
        files::create_dir(&parent)?;
        let tool = Self {
            directory: Temporary::new(|| {
                tempfile::Builder::new().prefix(".tool").tempdir_in(parent)
            })?,
        };
        let original = env::current_exe()?;
        fs::hard_link(&original, tool.path())
            .or_else(|_| fs::copy(&original, tool.path()).map(drop))
            .context("cannot copy the tool")?;
        Ok(tool)
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join("ravelin-tool")
    }

    /// Runs the program of `package` and returns its exit status.
    pub fn run(&self, package: &str, arguments: impl IntoIterator<Item = OsString>) -> Result<u8> {
        let mut build = process::cargo();
        progress::run(
            build.args(["build", "--package", package]),
            "Building",
            package,
        )?;
        let status = process::cargo()
            .args(["run", "--quiet", "--package", package, "--"])
            .args(arguments)
            .env(TOOL_VARIABLE, self.path())
            .current_dir(workspace::root()?)
            .status()
            .context("cannot start cargo")?;
        Ok(status
            .code()
            .and_then(|code| u8::try_from(code).ok())
            .unwrap_or(1))
    }
}

/// Runs the program of `package` with the arguments that follow our verb.
pub fn forward(package: &str, board: Option<&str>) -> Result<u8> {
    boards::select(board)?;
    Tool::pin()?.run(package, env::args_os().skip(2))
}
