//! Links a program's objects, in a directory of their own.

use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Result, bail};
use ravelin_tool_firmware::Elf;
use ravelin_tool_host::interrupt::Temporary;
use ravelin_tool_host::{files, process};
use tempfile::TempDir;

use super::compile::gcc;

/// The objects and arguments of one link.
pub struct Linker {
    directory: Temporary<TempDir>,
    arguments: Vec<String>,
}

impl Linker {
    /// Links by `script`. That and the `data.ld` which it includes are in the directory `board`.
    pub fn new(board: &Path, script: &str) -> Result<Self> {
        let directory = Temporary::new(tempfile::tempdir)?;
        for (from, to) in [(script, "link.ld"), ("data.ld", "data.ld")] {
            files::write(directory.path().join(to), files::read(board.join(from))?)?;
        }
        let fixed = [
            "-nostdlib",
            "-Tlink.ld",
            "-Wl,--gc-sections,--emit-relocs,-z,noexecstack,-z,max-page-size=4",
        ];
        let mut arguments = fixed.map(String::from).to_vec();
        // See kage-m/untrusted/system/console.c.
        arguments.push("-Wl,--wrap=__swbuf_r".into());
        // Rust's enums are as wide as `int`, and GCC's as narrow as they can be.
        arguments.push("-Wl,--no-enum-size-warning".into());
        Ok(Self {
            directory,
            arguments,
        })
    }

    /// The temporary directory in which the linker runs.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Passes an argument to GCC.
    pub fn argument(&mut self, argument: impl Into<String>) {
        self.arguments.push(argument.into());
    }

    /// Gives a symbol its value.
    pub fn define(&mut self, name: &str, value: u32) {
        self.arguments
            .insert(0, format!("-Wl,--defsym={name}={value:#x}"));
    }

    /// Adds an object as `GROUP-NAME`. The script places code by its group, so that no object can
    /// claim a place by the names of its sections.
    pub fn add(&mut self, group: &str, name: &Path, object: &Path) -> Result<()> {
        let name = name.file_name().unwrap_or_default().to_string_lossy();
        let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let path = format!("{group}-{}_{name}.o", self.arguments.len());
        files::write(self.directory().join(&path), files::read(object)?)?;
        self.argument(path);
        Ok(())
    }

    /// Assembles `text` as `NAME.o`, in place of any earlier one.
    pub fn add_assembly(&mut self, name: &str, text: &str) -> Result<()> {
        let (source, object) = (format!("{name}.s"), format!("{name}.o"));
        files::write(self.directory().join(&source), text)?;
        process::output(gcc()?.args(["-c", &source]).current_dir(self.directory()))?;
        if !self.arguments.contains(&object) {
            self.argument(object);
        }
        Ok(())
    }

    fn output(&self) -> PathBuf {
        self.directory().join("linked.elf")
    }

    fn run(&self) -> Result<Output> {
        let mut gcc = gcc()?;
        gcc.args(&self.arguments)
            .arg("-o")
            .arg(self.output())
            .env("LC_ALL", "C");
        Ok(gcc.current_dir(self.directory()).output()?)
    }

    /// Whether the link fails for want of a symbol.
    pub fn lacks_symbols(&self) -> Result<bool> {
        Ok(String::from_utf8_lossy(&self.run()?.stderr).contains("undefined reference"))
    }

    /// Links what has been added so far.
    pub fn link(&self) -> Result<Elf> {
        let output = self.run()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if output.status.success() {
            return Elf::read(self.output());
        }
        let hint = if messages.contains("undefined reference to `_") && messages.contains("_r':") {
            "\nthe C library needs these system calls for what the program uses: define them, or do without"
        } else if messages.contains("undefined reference") {
            "\nneither the program nor Kage-M defines these; docs/boards/stm32l475.md lists the calls that exist"
        } else if messages.contains("RAM") {
            "\nthe data does not fit beside the stacks: lower `total` under [stacks] in board.toml"
        } else {
            ""
        };
        bail!(
            "cannot link the program:\n{}{hint}",
            process::last_lines(&messages, 40)
        )
    }
}
