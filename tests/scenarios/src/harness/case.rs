//! The directory and the board of one scenario or benchmark.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ravelin_tool::provision::system_program;
use ravelin_tool::{config, files, process, workspace};
use toml::{Table, Value};

use crate::Invocation;

/// Only a guest that hangs gets near this, even on a busy host.
const TIMEOUT_SECONDS: &str = "900";
/// Larger files are images, which a case that passed has no use for.
const LARGEST_KEPT_FILE: u64 = 1 << 20;

/// What a scenario or benchmark works with.
pub struct Case {
    board: &'static str,
    directory: PathBuf,
    count: Cell<u32>,
}

impl Case {
    /// Starts with an empty `target/ravelin/DIRECTORY`.
    pub fn new(board: &'static str, directory: &str) -> Result<Self> {
        let directory = workspace::output_dir()?.join(directory);
        if directory.exists() {
            fs::remove_dir_all(&directory)?;
        }
        files::create_dir(&directory)?;
        Ok(Self {
            board,
            directory,
            count: Cell::new(0),
        })
    }

    /// The board that it runs on.
    pub fn board(&self) -> &'static str {
        self.board
    }

    /// The case's own directory.
    pub fn dir(&self) -> &Path {
        &self.directory
    }

    /// A path in that directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    /// Writes a file there.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        files::write(self.path(name), contents)?;
        Ok(self.path(name))
    }

    /// Makes a 2048-bit RSA key there, and returns its path.
    pub fn rsa_key(&self, name: &str) -> Result<String> {
        let (path, program) = (self.path(name), system_program("openssl", &["openssl"])?);
        let mut openssl = process::command(program);
        process::output(openssl.args(["genrsa", "-out"]).arg(&path).arg("2048"))?;
        Ok(path.display().to_string())
    }

    /// Writes the board's own board.toml with `changes` laid over it, such as
    /// `guards.dma = false`. Tables are merged; other values, arrays included, are replaced.
    pub fn config(&self, changes: &str) -> Result<PathBuf> {
        let stock = workspace::root()?
            .join("boards")
            .join(self.board)
            .join("board.toml");
        let (mut table, _) = config::load::<Table>(stock)?;
        merge(
            &mut table,
            changes.parse().context("the changes are not TOML")?,
        );
        self.write(
            &format!("board-{}.toml", self.next_number()),
            table.to_string(),
        )
    }

    /// `cargo xtask run` for the board, with an output directory of its own and a timeout.
    pub fn run(&self) -> Invocation {
        self.for_board("run").default_timeout(TIMEOUT_SECONDS)
    }

    /// Like [`Self::run`], but all such runs of this case have one secret, so that what one stores
    /// opens in the next. A card with slots needs none of this: it keeps its own.
    pub fn run_same_device(&self) -> Result<Invocation> {
        let secret = self.write("device-secret", "one secret for all of these runs")?;
        Ok(self.run().flag("--device-secret", secret))
    }

    /// `cargo xtask build` for the board, with an output directory of its own.
    pub fn build(&self) -> Invocation {
        self.for_board("build")
    }

    /// `cargo xtask VERB`, with no flags yet.
    pub fn tool(&self, verb: &str) -> Invocation {
        let invocation = Invocation::new(self.path(&format!("{}-{verb}", self.next_number())));
        // Emulated devices' secrets stay out of the user's own state directory.
        invocation
            .arg(verb)
            .env("XDG_STATE_HOME", self.path("state"))
    }

    /// Removes the images, and keeps the logs.
    pub fn tidy(&self) -> Result<()> {
        for file in files::walk(&self.directory)? {
            let is_log = file.extension().is_some_and(|extension| extension == "log");
            if !is_log && file.symlink_metadata()?.len() > LARGEST_KEPT_FILE {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }

    /// `cargo xtask VERB` for the board, with an output directory of its own.
    pub fn for_board(&self, verb: &str) -> Invocation {
        let invocation = self.tool(verb).flag("--board", self.board);
        let out = invocation.dir().to_owned();
        invocation.flag("--out", out)
    }

    pub(crate) fn next_number(&self) -> u32 {
        self.count.update(|count| count + 1);
        self.count.get()
    }
}

fn merge(table: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (table.get_mut(&key), change) {
            (Some(Value::Table(inner)), Value::Table(change)) => merge(inner, change),
            (_, change) => _ = table.insert(key, change),
        }
    }
}
