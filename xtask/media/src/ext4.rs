//! An ext4 file system in a temporary file, changed through e2fsprogs.

use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ravelin_tool_host::interrupt::Temporary;
use ravelin_tool_host::process;
use ravelin_tool_provision as provision;
use tempfile::NamedTempFile;

use super::disk::{Disk, SECTOR};
use super::package::Entry;

pub struct Ext4 {
    disk: Disk,
    file: Temporary<NamedTempFile>,
}

/// One of e2fsprogs' programs, whose directory an ordinary user's `PATH` often leaves out.
pub fn e2fsprogs(name: &str) -> Result<Command> {
    let installed = ["/usr/sbin", "/sbin"].map(|directory| PathBuf::from(directory).join(name));
    let find = || installed.iter().find(|path| path.exists()).cloned();
    let program = match find() {
        Some(program) => program,
        None => {
            provision::system_program(name, &["e2fsprogs"]).or_else(|error| find().ok_or(error))?
        }
    };
    let mut command = process::command(program);
    command.env("LC_ALL", "C");
    Ok(command)
}

/// Whether these sectors of `disk` are an ext4 file system that has `path`. They are only read.
pub fn has_file(disk: &Disk, sectors: &Range<u32>, path: &str) -> Result<bool> {
    let mut debugfs = e2fsprogs("debugfs")?;
    // The disk goes by no name, because e2fsprogs takes a `?` in a path for options.
    debugfs.stdin(disk.0.try_clone()?);
    debugfs.args(["-R", &format!("stat {path}")]);
    debugfs.arg(format!(
        "/dev/stdin?offset={}",
        u64::from(sectors.start) * SECTOR
    ));
    Ok(debugfs.output()?.stdout.starts_with(b"Inode:"))
}

impl Ext4 {
    pub fn format(directory: &Path, size: u64, label: &str) -> Result<Self> {
        let (disk, file) = Disk::temporary(directory, size)?;
        // With these and the time fixed, the same inputs give the same card.
        const UUID: &str = "52564c4e-0000-4000-8000-000000000002";
        let extended = format!("root_owner=0:0,hash_seed={UUID}");
        let options = [
            "-qF", "-t", "ext4", "-U", UUID, "-E", &extended, "-L", label,
        ];
        let file_system = Self { disk, file };
        let mut mke2fs = file_system.command("mke2fs", &options)?;
        process::output(mke2fs.env("E2FSPROGS_FAKE_TIME", "1"))?;
        Ok(file_system)
    }

    /// A copy of a partition, or `None` if it holds another kind of file system.
    pub fn copy_of(source: &Disk, sectors: &Range<u32>, directory: &Path) -> Result<Option<Self>> {
        const MAGIC_OFFSET: u64 = 1080;
        const MAGIC: [u8; 2] = [0x53, 0xef];
        let mut magic = [0; 2];
        let offset = u64::from(sectors.start) * SECTOR + MAGIC_OFFSET;
        if source.0.read_exact_at(&mut magic, offset).is_err() || magic != MAGIC {
            return Ok(None);
        }
        let count = sectors.end - sectors.start;
        let (disk, file) = Disk::temporary(directory, u64::from(count) * SECTOR)?;
        disk.copy_from(source, sectors.start, &(0..count))?;
        Ok(Some(Self { disk, file }))
    }

    pub fn disk(&self) -> &Disk {
        &self.disk
    }

    /// Replays the journal and makes safe repairs: other changes would be lost or do harm before.
    pub fn check(&self) -> Result<()> {
        let output = self.command("e2fsck", &["-fp"])?.output()?;
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "its root file system needs e2fsck, or a newer e2fsprogs:\n{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    }

    pub fn grow(&self, size: u64) -> Result<()> {
        self.disk.0.set_len(size)?;
        process::output(&mut self.command("resize2fs", &["-f"])?)?;
        // resize2fs cuts the file to a whole number of blocks.
        Ok(self.disk.0.set_len(size)?)
    }

    /// A file's contents, or `None` if it is missing.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.debugfs(&format!("cat {path}"))?.ok())
    }

    /// Adds a file or link, owned by root. A file that has the name already is kept as
    /// `NAME.before-ravelin`. Paths are the tool's own, and need no quoting.
    pub fn add(&self, path: &str, entry: &Entry) -> Result<()> {
        let (directory, name) = path.rsplit_once('/').context("a path is not absolute")?;
        self.create_directory(directory)?;
        let mut script = format!("cd {directory}/.\n");
        if self.exists(path)? {
            let kept = format!("{name}.before-ravelin");
            ensure!(
                !self.exists(&format!("{directory}/{kept}"))?,
                "{kept} exists already"
            );
            // A directory that is full takes no link until it is expanded.
            script += &format!("expand_dir .\nln {name} {kept}\nunlink {name}\n");
        }
        let contents = Temporary::new(NamedTempFile::new)?;
        match entry {
            Entry::Link(target) => script += &format!("symlink {name} {target}\n"),
            Entry::File { mode, bytes } => {
                contents.as_file().write_all(bytes)?;
                let source = contents.path().display();
                script += &format!("write \"{source}\" {name}\nsif {name} mode 0100{mode:o}\n");
            }
        }
        self.change(&script)
            .with_context(|| format!("cannot add {path} to its root file system"))
    }

    /// The file goes by a relative name, because e2fsprogs takes a `?` in a path for options.
    fn command(&self, name: &str, arguments: &[&str]) -> Result<Command> {
        let mut command = e2fsprogs(name)?;
        command.current_dir(self.file.path().parent().unwrap_or(Path::new(".")));
        command.args(arguments).args(self.file.path().file_name());
        Ok(command)
    }

    fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.debugfs(&format!("stat {path}"))?.is_ok())
    }

    fn create_directory(&self, path: &str) -> Result<()> {
        match path.rsplit_once('/') {
            Some((parent, name)) if !self.exists(path)? => {
                self.create_directory(parent)?;
                self.change(&format!("cd {parent}/.\nmkdir {name}\n"))
            }
            _ => Ok(()),
        }
    }

    fn change(&self, script: &str) -> Result<()> {
        let file = Temporary::new(NamedTempFile::new)?;
        file.as_file().write_all(script.as_bytes())?;
        let name = file.path().to_string_lossy();
        let outcome = self.run_debugfs(&["-w", "-f", &name])?;
        outcome.map(drop).map_err(anyhow::Error::msg)
    }

    /// Runs one command that only reads.
    fn debugfs(&self, command: &str) -> Result<Result<Vec<u8>, String>> {
        self.run_debugfs(&["-R", command])
    }

    /// debugfs exits with 0 whatever happens. After its banner, anything on stderr is a failure.
    fn run_debugfs(&self, arguments: &[&str]) -> Result<Result<Vec<u8>, String>> {
        let output = self.command("debugfs", arguments)?.output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        Ok(match messages.split_once('\n') {
            Some((_, "")) if output.status.success() => Ok(output.stdout),
            _ => Err(messages.into_owned()),
        })
    }
}
