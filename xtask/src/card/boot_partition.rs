//! The FAT partition that the Pi's firmware reads.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use fatfs::{FatType, FileSystem, FormatVolumeOptions, FsOptions};

use super::disk::{Disk, SECTOR};

pub struct BootPartition<'a>(FileSystem<Window<'a>>);

impl<'a> BootPartition<'a> {
    pub fn open(disk: &'a Disk, sectors: &Range<u32>) -> Result<Self> {
        let file_system = FileSystem::new(Window::new(disk, sectors), FsOptions::new());
        Ok(Self(file_system.context("its boot partition is damaged")?))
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
        /// Half of the Pi's memory. A damaged chain of clusters can be endless.
        const LARGEST_FILE: u64 = 512 << 20;
        let context = || format!("cannot read {name} in its boot partition");
        let file = match self.0.root_dir().open_file(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.with_context(context)?,
        };
        let mut bytes = Vec::new();
        let read = file.take(LARGEST_FILE).read_to_end(&mut bytes);
        ensure!(
            (read.with_context(context)? as u64) < LARGEST_FILE,
            context()
        );
        Ok(Some(bytes))
    }

    /// Writes a file. One that has the name already is kept as `NAME.before-ravelin`.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        let root = self.0.root_dir();
        let write = || {
            if root.open_file(name).is_ok() {
                root.rename(name, &root, &format!("{name}.before-ravelin"))?;
            }
            let mut file = root.create_file(name)?;
            file.write_all(contents)?;
            file.flush()
        };
        write().with_context(|| format!("cannot add {name} to the boot partition"))
    }

    pub fn close(self) -> Result<()> {
        Ok(self.0.unmount()?)
    }
}

/// A range of a disk, as a stream.
struct Window<'a> {
    disk: &'a Disk,
    start: u64,
    size: u64,
    position: u64,
}

impl<'a> Window<'a> {
    fn new(disk: &'a Disk, sectors: &Range<u32>) -> Self {
        Self {
            disk,
            start: u64::from(sectors.start) * SECTOR,
            size: sectors.len() as u64 * SECTOR,
            position: 0,
        }
    }

    fn fitting(&self, length: usize) -> usize {
        (length as u64).min(self.size - self.position) as usize
    }
}

impl Read for Window<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let (length, offset) = (self.fitting(into.len()), self.start + self.position);
        let count = self.disk.0.read_at(&mut into[..length], offset)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Write for Window<'_> {
    fn write(&mut self, from: &[u8]) -> io::Result<usize> {
        let (length, offset) = (self.fitting(from.len()), self.start + self.position);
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
