//! The console log: all of it in a file, and its end in memory for error messages.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ravelin_tool_host::files;
use ravelin_tool_host::process::last_lines;

const TAIL_BYTES: usize = 8 << 10;
const TAIL_LINES: usize = 30;

pub struct Log {
    path: PathBuf,
    file: File,
    tail: Vec<u8>,
}

impl Log {
    pub fn create(path: PathBuf) -> Result<Self> {
        files::create_dir(path.parent().unwrap_or(Path::new(".")))?;
        // An earlier run may still be writing to its own.
        let _ = std::fs::remove_file(&path);
        let file =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path,
            file,
            tail: Vec::new(),
        })
    }

    pub fn record(&mut self, bytes: &[u8]) {
        // A full disk is no reason to stop a guest that may be writing to its card.
        let _ = self.file.write_all(bytes);
        self.tail.extend_from_slice(bytes);
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
    }

    pub fn describe_end(&self) -> String {
        let tail = last_lines(&String::from_utf8_lossy(&self.tail), TAIL_LINES);
        if tail.is_empty() {
            return "The console stayed empty.".to_owned();
        }
        let tail = tail
            .replace(|c: char| c.is_control() && c != '\n', "")
            .replace('\n', "\n  | ");
        format!(
            "The end of the console (all of it is in {}):\n  | {tail}",
            self.path.display()
        )
    }
}
