//! A card's image file and its partition table.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use ravelin_boot_slots::{Card, CardError, Device, Layout, SECTOR_SIZE, Sector};
use ravelin_signed_image::Image;
use ravelin_tool_host::files;
use ravelin_tool_host::interrupt::Temporary;
use tempfile::NamedTempFile;

pub const SECTOR: u64 = SECTOR_SIZE as u64;

/// The type for data that is not a file system. Its entry keeps partitioning tools off the slots.
const NOT_A_FILE_SYSTEM: u8 = 0xda;

/// A card's first sector.
#[derive(Clone)]
pub struct Table(pub Sector);

impl Table {
    const DISK_ID: usize = 440;
    const ENTRIES: usize = 446;

    /// An empty table. Linux names its partitions `PARTUUID=52564c4e-01` and so on.
    pub fn new() -> Self {
        let mut sector = [0; _];
        sector[Self::DISK_ID..][..4].copy_from_slice(b"NLVR");
        sector[SECTOR_SIZE - 2..].copy_from_slice(&[0x55, 0xaa]);
        Self(sector)
    }

    /// Each entry in use: its index, type and sectors.
    pub fn entries(&self) -> Vec<(usize, u8, Range<u32>)> {
        let used = (0..4).filter(|&index| self.is_used(index));
        let partitions = ravelin_sd_card::partitions(&self.0);
        used.zip(partitions)
            .map(|(index, partition)| (index, partition.kind, partition.sectors))
            .collect()
    }

    fn is_used(&self, index: usize) -> bool {
        let entry = &self.0[Self::ENTRIES + 16 * index..][..16];
        entry[4] != 0 && entry[12..] != [0; 4]
    }

    pub fn set(&mut self, index: usize, kind: u8, sectors: &Range<u32>) {
        /// In place of a cylinder, head and sector, this means "see the sector number".
        const BY_NUMBER: [u8; 3] = [0xfe, 0xff, 0xff];
        let (start, count) = (sectors.start, sectors.end - sectors.start);
        let fields: [&[u8]; _] = [
            &BY_NUMBER,
            &[kind],
            &BY_NUMBER,
            &start.to_le_bytes(),
            &count.to_le_bytes(),
        ];
        // The first byte, which marks the partition as bootable, is kept.
        self.0[Self::ENTRIES + 16 * index..][1..16].copy_from_slice(&fields.concat());
    }

    pub fn boot_partition(&self) -> Result<Range<u32>> {
        ravelin_sd_card::boot_partition(&self.0)
            .context("it has no MBR partition table with a FAT partition, which a Pi 3 needs")
    }
}

/// An image of a card or of one partition.
pub struct Disk(pub File);

impl Disk {
    /// Opens it for reading only.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self(file))
    }

    /// A sparse file in `directory`, removed when the second result is dropped.
    pub fn temporary(directory: &Path, size: u64) -> Result<(Self, Temporary<NamedTempFile>)> {
        let create = || -> Result<_> {
            let file = files::temporary_in(directory, 0o666)?;
            file.as_file().set_len(size)?;
            Ok((Self(file.as_file().try_clone()?), file))
        };
        create().with_context(|| format!("cannot write in {}", directory.display()))
    }

    pub fn table(&self) -> Result<Table> {
        let mut table = Table([0; _]);
        let read = self.0.read_exact_at(&mut table.0, 0);
        read.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => anyhow!("it is too short to be an image of a card"),
            ErrorKind::NotSeekable => anyhow!("it is a pipe: save the image as a file"),
            _ => error.into(),
        })?;
        Ok(table)
    }

    /// Fills the sectors `to`, which are still zero, from `source`'s sector `first` onwards.
    /// Runs of zeros are left as holes.
    pub fn copy_from(&self, source: &Disk, first: u32, to: &Range<u32>) -> Result<()> {
        const PIECE: usize = 128;
        let (mut buffer, zeros) = (vec![0; PIECE * SECTOR_SIZE], vec![0; PIECE * SECTOR_SIZE]);
        for done in (0..to.len()).step_by(PIECE) {
            let piece = &mut buffer[..PIECE.min(to.len() - done) * SECTOR_SIZE];
            let offset = |start: u32| (u64::from(start) + done as u64) * SECTOR;
            source.0.read_exact_at(piece, offset(first))?;
            if piece[..] != zeros[..piece.len()] {
                let written = self.0.write_all_at(piece, offset(to.start));
                written.context("cannot write the card's image")?;
            }
        }
        Ok(())
    }
}

impl Card for Disk {
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError> {
        let (bytes, offset) = (into.as_flattened_mut(), u64::from(first) * SECTOR);
        self.0.read_exact_at(bytes, offset).map_err(|_| CardError)
    }

    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError> {
        let (bytes, offset) = (from.as_flattened(), u64::from(first) * SECTOR);
        self.0.write_all_at(bytes, offset).map_err(|_| CardError)
    }
}

/// A card's image that takes its name only once it is complete.
pub struct NewDisk {
    pub disk: Disk,
    temporary: Temporary<NamedTempFile>,
    path: PathBuf,
}

impl NewDisk {
    pub fn create(path: &Path, sectors: u32) -> Result<Self> {
        let directory = path.parent().unwrap_or(Path::new("."));
        let (disk, temporary) = Disk::temporary(directory, u64::from(sectors) * SECTOR)?;
        Ok(Self {
            disk,
            temporary,
            path: path.to_owned(),
        })
    }

    pub fn directory(&self) -> &Path {
        files::directory_of(self.temporary.path())
    }

    /// Writes sector 0, the device's state and the first image.
    pub fn write_slots(&mut self, mut table: Table, layout: Layout, image: &Image) -> Result<()> {
        if !table.is_used(3) {
            table.set(
                3,
                NOT_A_FILE_SYSTEM,
                &(layout.private().start..layout.end()),
            );
        }
        layout.write_to(&mut table.0);
        self.disk.0.write_all_at(&table.0, 0)?;
        let formatted = Device::new(&mut self.disk, layout).format(image);
        formatted.with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn finish(self) -> Result<()> {
        // The old card may have been booted while this one was made.
        super::check_replaceable(&self.path)?;
        let renamed = self.temporary.keep(|file| {
            file.persist(&self.path)
                .map(drop)
                .map_err(|failure| failure.error)
        });
        renamed.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
