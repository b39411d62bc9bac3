//! The Raspberry Pi's SD card: made new or from a distribution's image, and read as its firmware
//! would. Nothing is mounted, so nothing needs root.

mod boot_partition;
pub mod boot_settings;
mod device;
mod disk;
mod distribution;
mod ext4;
pub mod package;
mod recovery;
mod secret;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use boot_partition::BootPartition;
pub use device::FirstRoot;
use disk::{Disk, NewDisk, SECTOR};
pub use distribution::Distribution;
pub use ext4::e2fsprogs;
use ravelin_boot_slots::{Device, Layout, SECTOR_SIZE, Trial};
use ravelin_signed_image::{Head, Image, Kind, Policy, Unverified};
use ravelin_tool_config::Size;
use ravelin_tool_host::files;
use ravelin_tool_provision as provision;
pub use recovery::{is_card, recovery_passphrase};
pub use secret::make_emulators_secret;

/// The file that the Pi's firmware runs.
const LOADER_NAME: &str = "kernel8.img";
/// Partitions start at multiples of 4 MiB, the erase unit of most cards.
const ALIGNMENT: u32 = 8192;
const FAT32: u8 = 0x0c;
const LINUX: u8 = 0x83;

const CONFIG_TXT: &str = "\
# kernel8.img is Ravelin's loader. Linux and its command line are in the signed slots.
arm_64bit=1
kernel=kernel8.img
upstream_kernel=1
enable_uart=1
";

/// The firmware adds this file's words to the signed command line, and its own if there are none.
/// Linux ignores a word with a dot that it does not know.
const CMDLINE_TXT: &[u8] = b"ravelin.card\n";

/// What goes on every card.
pub struct Contents<'a> {
    /// The loader alone.
    pub loader: &'a [u8],
    /// The first image, for slot A.
    pub image: Image<'a>,
    /// The size of each slot. The default leaves the image room to double.
    pub slot_size: Option<Size>,
    /// The size of the card. The default is a power of two, as QEMU needs.
    pub size: Option<Size>,
}

const DEFAULT_SLOT: u64 = 128 << 20;
const BOOT_SECTORS: u32 = 16 * ALIGNMENT;

impl Contents<'_> {
    fn layout(&self) -> Result<Layout> {
        layout(self.image.bytes().len() as u64, self.slot_size)
    }

    fn card_sectors(&self, needed: u64) -> Result<u32> {
        card_sectors(needed, self.size)
    }
}

fn layout(image: u64, slot_size: Option<Size>) -> Result<Layout> {
    let Size(slot) = slot_size.unwrap_or(Size(DEFAULT_SLOT.max(2 * image)));
    ensure!(
        slot >= image,
        "the image takes {} MiB: raise --slot-size",
        image.div_ceil(1 << 20)
    );
    Layout::new(slot).context("a slot can be at most 2 GiB: lower --slot-size")
}

/// The card's size in sectors, given the least that its partitions need.
fn card_sectors(needed: u64, size: Option<Size>) -> Result<u32> {
    let sectors = size.map_or(needed.next_power_of_two(), |Size(size)| size / SECTOR);
    ensure!(
        sectors >= needed,
        "the card needs at least {} MiB: raise --size",
        (needed * SECTOR).div_ceil(1 << 20)
    );
    u32::try_from(sectors).context("a card must be smaller than 2 TiB: lower --size")
}

/// Fails as [`write_new`] would, for a signed image of `image` bytes that is not written yet.
pub fn check_room(
    image: u64,
    slot_size: Option<Size>,
    size: Option<Size>,
    root: &FirstRoot,
) -> Result<()> {
    let roots = root.place(layout(image, slot_size)?.end() + BOOT_SECTORS)?;
    card_sectors(device::least_sectors(&roots), size).map(drop)
}

/// Writes a new card: the slots, a boot partition with the Pi's firmware and `device_trees`, and
/// an empty ext4 partition. With a `root`, that partition is small and only for the TEE's store.
pub fn write_new(
    path: &Path,
    contents: &Contents,
    device_trees: &[PathBuf],
    root: Option<&FirstRoot>,
) -> Result<()> {
    const LEAST_DATA_SECTORS: u32 = 8 * ALIGNMENT;
    let layout = contents.layout()?;
    let boot = layout.end()..layout.end() + BOOT_SECTORS;
    let roots = root.map(|root| root.place(boot.end)).transpose()?;
    let end = contents.card_sectors(match roots {
        Some(roots) => device::least_sectors(&roots),
        None => (boot.end + LEAST_DATA_SECTORS).into(),
    })?;
    let data = boot.end..roots.map_or(end, |_| boot.end + device::STORE_SECTORS);

    let firmware = provision::debian("arm64", &["raspi-firmware"])?;
    let mut new = NewDisk::create(path, end)?;
    let mut table = disk::Table::new();
    table.set(0, FAT32, &boot);
    table.set(1, LINUX, &data);
    if let Some((root, roots)) = root.zip(roots) {
        table.set(2, LINUX, &(roots.data_start()..end));
        roots.write_to(&mut table.0);
        root.write(&new.disk, &roots)?;
    }
    new.write_slots(table, layout, &contents.image)?;

    let partition = BootPartition::format(&new.disk, &boot)?;
    for name in ["bootcode.bin", "start.elf", "fixup.dat"] {
        let file = firmware.file(format!("/usr/lib/raspi-firmware/{name}"))?;
        partition.write(name, &files::read(file)?)?;
    }
    // The firmware's licence must go wherever it does.
    let licence = firmware.file("/usr/share/doc/raspi-firmware/copyright")?;
    partition.write("firmware-licence.txt", &files::read(licence)?)?;
    for tree in device_trees {
        let name = tree.file_name().unwrap_or_default().to_string_lossy();
        partition.write(&name, &files::read(tree)?)?;
    }
    partition.write("config.txt", CONFIG_TXT.as_bytes())?;
    partition.write("cmdline.txt", CMDLINE_TXT)?;
    partition.write(LOADER_NAME, contents.loader)?;
    partition.close()?;

    let file_system = ext4::Ext4::format(new.directory(), data.len() as u64 * SECTOR, "data")?;
    new.disk.copy_from(file_system.disk(), 0, &data)?;
    new.finish()
}

/// Fails unless `path` is free, or is a card of ours that has never booted and so holds nothing.
pub fn check_replaceable(path: &Path) -> Result<()> {
    if path
        .metadata()
        .map_or(true, |file| file.is_file() && file.len() == 0)
    {
        return Ok(());
    }
    let name = path.display();
    let Ok(mut device) = Device::open(Disk::open(path)?) else {
        bail!(
            "{name} is not a card that `image` made, and may hold data: move or delete it, or choose another --out"
        );
    };
    // A secret is asked for only if there is none. The disk is open for reading, so none is written.
    let mut is_blank = false;
    _ = device.secret(&mut [0; _], |_| {
        is_blank = true;
        Err(ravelin_boot_slots::Error::Card)
    });
    ensure!(
        is_blank,
        "{name} has booted, so it holds a device's secret and the data that only it opens: move or \
         delete it, or choose another --out. To keep the data, make an update with `cargo xtask build`"
    );
    Ok(())
}

/// What the Pi's firmware would load from a card.
pub struct BootFiles {
    /// Its `kernel8.img`.
    pub kernel: Vec<u8>,
    /// Its device tree for the Pi 3 B, if it has one.
    pub device_tree: Option<Vec<u8>>,
}

/// The boot files of a card that has slots. Any other card, or a missing one, gives `None`.
pub fn boot_files(path: &Path) -> Result<Option<BootFiles>> {
    if !path.exists() {
        return Ok(None);
    }
    let disk = Disk::open(path)?;
    let Ok(table) = disk.table() else {
        return Ok(None);
    };
    if Layout::parse(&table.0) == Err(ravelin_boot_slots::Error::NoLayout) {
        return Ok(None);
    }
    let read = || -> Result<BootFiles> {
        let partition = BootPartition::open(&disk, &table.boot_partition()?)?;
        let upstream = partition.read_optional("bcm2837-rpi-3-b.dtb")?;
        Ok(BootFiles {
            kernel: partition.read(LOADER_NAME)?,
            device_tree: upstream.or(partition.read_optional("bcm2710-rpi-3-b.dtb")?),
        })
    };
    let files = read().with_context(|| format!("cannot boot the card {}", path.display()))?;
    Ok(Some(files))
}

/// The slots and state of the card at `path`, for reading.
pub fn inspect(path: &Path) -> Result<Device<impl ravelin_boot_slots::Card + use<>>> {
    Ok(Device::open(Disk::open(path)?)?)
}

/// Whether the initramfs that the card is due to boot holds `text`, as far as can be told.
pub fn next_image_holds(path: &Path, text: &[u8]) -> Option<bool> {
    let mut device = inspect(path).ok()?;
    let state = device.state().ok()?;
    let slot = match state.trial() {
        Trial::Ready => state.confirmed_slot().other(),
        _ => state.confirmed_slot(),
    };
    let mut head = Head::new();
    device
        .read_slot(slot, 0, head.bytes_mut().as_chunks_mut().0)
        .ok()?;
    let claims = Unverified::parse(head.bytes()).ok()?;
    let policy = Policy {
        board: claims.board(),
        keys: &[*claims.signer()?],
        lowest_version: 0,
    };
    let Some(part) = claims.verify(&policy).ok()?.find(Kind::INITRAMFS) else {
        return Some(false);
    };
    let mut sectors = vec![[0; SECTOR_SIZE]; part.size().div_ceil(SECTOR_SIZE)];
    device.read_slot(slot, part.offset(), &mut sectors).ok()?;
    Some(ravelin_tool_linux::InitramfsContents::new(sectors.as_flattened()).holds(text))
}

#[cfg(test)]
mod tests;
