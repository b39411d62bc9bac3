//! Images of SD cards, as the host makes and sees them.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ravelin_boot_slots::{Card, CardError, Device, Sector, Slot, Updater};
use ravelin_tool::{card, files, process};

use crate::{Case, Context, Invocation, Result};

/// A card, as someone who has taken it out of the board sees it.
pub struct CardFile {
    /// Its image.
    pub path: PathBuf,
    file: File,
}

impl CardFile {
    /// Runs `image`, and opens what it wrote.
    pub fn made_by(image: Invocation) -> Result<Self> {
        Self::open(image.succeed()?.dir.join("sdcard.img"))
    }

    /// A second card with the same contents, in place of any earlier one.
    pub fn duplicate(&self) -> Result<Self> {
        let path = self.path.with_file_name("copy.img");
        let mut copy = process::command("cp");
        process::run(copy.args([&self.path, &path]))?;
        Self::open(path)
    }

    /// A card that exists.
    pub fn open(path: PathBuf) -> Result<Self> {
        let file = File::options().read(true).write(true).open(&path)?;
        Ok(Self { path, file })
    }

    /// `run --sd`.
    pub fn boot(&self, case: &Case) -> Invocation {
        case.run().flag("--sd", &self.path)
    }

    /// Its slots and their state.
    pub fn device(&self) -> Result<Device<&Self>> {
        Ok(Device::open(self)?)
    }

    /// The bytes of these sectors.
    pub fn sectors(&self, range: Range<u32>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; range.len() * 512];
        self.file.read_exact_at(&mut bytes, offset(range.start))?;
        Ok(bytes)
    }

    /// The sectors of a partition, counted from zero.
    pub fn partition(&self, index: usize) -> Result<Range<u32>> {
        let table = self.sectors(0..1)?;
        let partition = ravelin_sd_card::partitions(table[..].try_into()?).nth(index);
        Ok(partition.context("no such partition")?.sectors)
    }

    /// The device's secret.
    pub fn secret(&self) -> Result<Vec<u8>> {
        let first = self.device()?.layout().private().start;
        Ok(self.sectors(first..first + 1)?[32..64].to_vec())
    }

    /// Overwrites a little of both copies of the secret, and returns what is left of it.
    pub fn damage_secret(&self) -> Result<Vec<u8>> {
        for copy in [4 << 20, 8 << 20] {
            self.file.write_all_at(b"damage", copy + 32)?;
        }
        self.secret()
    }

    /// Installs a release as the hypervisor would, in far less time.
    pub fn install(&self, release: &Path) -> Result<()> {
        let (mut device, bytes) = (self.device()?, files::read(release)?);
        let mut updater = Updater::new("rpi3", device.state()?.confirmed_slot());
        updater.begin(&mut device, bytes.len() as u64)?;
        updater.write(&mut device, 0, bytes.as_chunks().0)?;
        updater.finish(&mut device)?;
        Ok(())
    }

    /// Overwrites a little of the hypervisor in a slot.
    pub fn damage(&self, slot: Slot) -> Result<()> {
        let sector = self.device()?.layout().slot(slot).start + 20;
        Ok(self.file.write_all_at(b"damage", offset(sector))?)
    }
}

impl Card for &CardFile {
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError> {
        let read = self
            .file
            .read_exact_at(into.as_flattened_mut(), offset(first));
        read.or(Err(CardError))
    }

    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError> {
        let written = self.file.write_all_at(from.as_flattened(), offset(first));
        written.or(Err(CardError))
    }
}

fn offset(sector: u32) -> u64 {
    u64::from(sector) * 512
}

/// The partition type of FAT32.
pub const FAT: u8 = 0x0c;
/// The partition type of a Linux file system.
pub const LINUX: u8 = 0x83;

/// A first sector that lists these types and sectors. It shares no code with the tool's.
pub fn partition_table(partitions: &[(u8, Range<u32>)]) -> Sector {
    let mut table: Sector = [0; _];
    for (entry, (kind, sectors)) in table[446..].chunks_exact_mut(16).zip(partitions) {
        let words = [
            0,
            (*kind).into(),
            sectors.start,
            sectors.end - sectors.start,
        ];
        entry.copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
    }
    table[510..].copy_from_slice(&[0x55, 0xaa]);
    table
}

/// Writes a sparse card of `size` bytes, with empty partitions.
pub fn make_card(path: &Path, size: u64, partitions: &[(u8, Range<u32>)]) -> Result<()> {
    let file = File::create(path)?;
    file.set_len(size)?;
    Ok(file.write_all_at(&partition_table(partitions), 0)?)
}

/// Makes a file system in these sectors of `image`, with the files of `directory`.
pub fn make_ext4(image: &Path, sectors: Range<u32>, label: &str, directory: &Path) -> Result<()> {
    let options = format!("offset={},nodiscard", offset(sectors.start));
    let mut mke2fs = card::e2fsprogs("mke2fs")?;
    mke2fs.args(["-qF", "-t", "ext4", "-L", label, "-E", &options, "-d"]);
    mke2fs.args([directory, image]);
    process::output(mke2fs.arg(format!("{}k", sectors.len() / 2))).map(drop)
}
