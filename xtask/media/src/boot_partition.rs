//! The FAT partition that the Pi's firmware reads.

use std::cell::Cell;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Once;

use anyhow::{Context, Result};
use fatfs::{Dir, FatType, FileSystem, FormatVolumeOptions, FsOptions};

use super::disk::{Disk, SECTOR};

const DAMAGED: &str = "its boot partition is damaged: repair it with fsck.fat";
/// Half of the Pi's memory.
pub const LARGEST_FILE: u64 = 512 << 20;

pub struct BootPartition<'a> {
    file_system: FileSystem<Window<'a>>,
    size: u64,
    reads: Rc<Cell<u64>>,
}

/// `fatfs` trusts the numbers that it reads, and panics at many that are wrong.
fn catch_panic<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    thread_local!(static IS_CATCHING: Cell<bool> = const { Cell::new(false) });
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_CATCHING.get() {
                report(info);
            }
        }));
    });
    IS_CATCHING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(false);
    result.ok().context(DAMAGED)?
}

impl<'a> BootPartition<'a> {
    pub fn open(disk: &'a Disk, sectors: &Range<u32>) -> Result<Self> {
        let window = Window::new(disk, sectors);
        let (size, reads) = (window.size, window.reads.clone());
        let file_system =
            catch_panic(|| FileSystem::new(window, FsOptions::new()).context(DAMAGED))?;
        Ok(Self {
            file_system,
            size,
            reads,
        })
    }

    /// Runs one operation on the root directory.
    fn in_root<R>(&self, work: impl FnOnce(Dir<Window<'a>>) -> io::Result<R>) -> Result<R> {
        self.reads.set(0);
        catch_panic(|| Ok(work(self.file_system.root_dir())?))
    }

    pub fn format(disk: &'a Disk, sectors: &Range<u32>) -> Result<Self> {
        let options = FormatVolumeOptions::new()
            .fat_type(FatType::Fat32)
            .bytes_per_cluster(SECTOR as u32)
            .volume_label(*b"RAVELIN    ");
        fatfs::format_volume(Window::new(disk, sectors), options)?;
        Self::open(disk, sectors)
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        self.read_optional(name)?
            .with_context(|| format!("its boot partition has no {name}"))
    }

    pub fn read_optional(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let limit = LARGEST_FILE.min(self.size);
        let read = self.in_root(|root| {
            let file = match root.open_file(name) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                file => file?,
            };
            let mut bytes = Vec::new();
            match file.take(limit).read_to_end(&mut bytes)? as u64 {
                length if length < limit => Ok(Some(bytes)),
                _ => Err(io::Error::other("it is damaged, or takes 512 MiB or more")),
            }
        });
        read.with_context(|| format!("cannot read {name} in its boot partition"))
    }

    /// Writes a file. One that has the name already is kept as `NAME.before-ravelin`.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        let written = self.in_root(|root| {
            if root.open_file(name).is_ok() {
                root.rename(name, &root, &format!("{name}.before-ravelin"))?;
            }
            let mut file = root.create_file(name)?;
            file.write_all(contents)?;
            file.flush()
        });
        written.with_context(|| format!("cannot add {name} to the boot partition"))
    }

    pub fn close(self) -> Result<()> {
        catch_panic(|| Ok(self.file_system.unmount()?))
    }
}

/// A range of a disk, as a stream.
struct Window<'a> {
    disk: &'a Disk,
    start: u64,
    size: u64,
    position: u64,
    /// How many reads the current operation has made.
    reads: Rc<Cell<u64>>,
}

impl<'a> Window<'a> {
    fn new(disk: &'a Disk, sectors: &Range<u32>) -> Self {
        Self {
            disk,
            start: u64::from(sectors.start) * SECTOR,
            size: sectors.len() as u64 * SECTOR,
            position: 0,
            reads: Rc::default(),
        }
    }

    fn clamp_length(&self, length: usize) -> usize {
        (length as u64).min(self.size - self.position) as usize
    }
}

impl Read for Window<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        // Enough for large directories and every cluster. Only a chain that loops needs more.
        self.reads.update(|reads| reads + 1);
        if self.reads.get() > (1 << 18) + 4 * (self.size / SECTOR) {
            return Err(io::Error::other(DAMAGED));
        }
        let (length, offset) = (self.clamp_length(into.len()), self.start + self.position);
        let count = self.disk.0.read_at(&mut into[..length], offset)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Write for Window<'_> {
    fn write(&mut self, from: &[u8]) -> io::Result<usize> {
        let (length, offset) = (self.clamp_length(from.len()), self.start + self.position);
        let count = self.disk.0.write_at(&from[..length], offset)?;
        self.position += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Window<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.size.checked_add_signed(step),
        };
        let inside = position.filter(|&position| position <= self.size);
        self.position = inside.ok_or(ErrorKind::UnexpectedEof)?;
        Ok(self.position)
    }
}
