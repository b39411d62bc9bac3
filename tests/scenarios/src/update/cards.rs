//! Releases and cards, made with the tool, and the host's view of a card.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ravelin_boot_slots::{Card, CardError, Device, Sector, Slot, Updater};
use ravelin_scenarios::{Case, Context, Invocation, Result};
use ravelin_tool::{card, files, process};

/// An owner with a key, who releases the bare-metal guest `update`.
pub struct Owner<'a> {
    pub case: &'a Case,
    pub key: PathBuf,
    guest: PathBuf,
}

impl<'a> Owner<'a> {
    pub fn new(case: &'a Case) -> Result<Self> {
        Ok(Self {
            case,
            key: keygen(case, "key")?,
            guest: case.guest("update")?,
        })
    }

    /// `build`, with the key and a version.
    pub fn build(&self, version: u64) -> Invocation {
        let build = self.case.build().flag("--key", &self.key);
        build.flag("--image-version", version.to_string())
    }

    /// The same for the small guest, with these words on its command line.
    pub fn build_small(&self, version: u64, words: &str) -> Invocation {
        let build = self.build(version).flag("--kernel", &self.guest);
        build.flag("--append", words)
    }

    /// `image` for a release that exists.
    pub fn image(&self, release: &Path) -> Invocation {
        let image = self.case.for_board("image").flag("--image", release);
        image.flag("--key", self.key.with_added_extension("pub"))
    }

    /// A new card with that release.
    pub fn flash(&self, release: &Path) -> Result<CardFile> {
        CardFile::made_by(self.image(release))
    }
}

pub fn keygen(case: &Case, name: &str) -> Result<PathBuf> {
    case.tool("keygen")
        .flag("--out", case.path(name))
        .succeed()?;
    Ok(case.path(name))
}

/// Runs `build`, and returns its signed image.
pub fn release(build: Invocation) -> Result<PathBuf> {
    Ok(build.succeed()?.dir.join("ravelin.img"))
}

/// A card, as someone who has taken it out of the board sees it.
pub struct CardFile {
    pub path: PathBuf,
    file: File,
}

impl CardFile {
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

    fn open(path: PathBuf) -> Result<Self> {
        let file = File::options().read(true).write(true).open(&path)?;
        Ok(Self { path, file })
    }

    /// `run --sd`.
    pub fn boot(&self, case: &Case) -> Invocation {
        case.run().flag("--sd", &self.path)
    }

    pub fn device(&self) -> Result<Device<&Self>> {
        Ok(Device::open(self)?)
    }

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

    pub fn secret(&self) -> Result<Vec<u8>> {
        let first = self.device()?.layout().private().start;
        Ok(self.sectors(first..first + 1)?[32..64].to_vec())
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

/// Makes a file system in these sectors of `image`, with the files of `directory`.
pub fn make_ext4(image: &Path, sectors: Range<u32>, label: &str, directory: &Path) -> Result<()> {
    let options = format!("offset={},nodiscard", offset(sectors.start));
    let mut mke2fs = card::e2fsprogs("mke2fs")?;
    mke2fs.args(["-qF", "-t", "ext4", "-L", label, "-E", &options, "-d"]);
    mke2fs.args([directory, image]);
    process::output(mke2fs.arg(format!("{}k", sectors.len() / 2))).map(drop)
}
