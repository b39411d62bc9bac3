//! Finds the data partition of the card that the board booted from.
//!
//! Labels, UUIDs and device names prove nothing: a USB disk can hold a copy of the whole card.
//! The boot card is the one on the SD controller that the hypervisor guards.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use ravelin_abi::call::CallError;
use ravelin_abi::update::{STATUS, Status};
use ravelin_boot_slots::Sector;
use ravelin_doorbell::{Doorbell, Error};

use crate::failure::{Code, Failure};

const PATIENCE: Duration = Duration::from_secs(30);
const CONTROLLER: &[u8] = b"brcm,bcm2835-sdhost";
/// The disk identifier, and its place in sector 0, on a card that `cargo xtask image` partitioned.
/// The hypervisor keeps Linux from changing it.
const DISK_ID: (&[u8], usize) = (b"NLVR", 440);

/// Whether the board booted from a card's slot.
pub fn is_booted_from_card() -> Result<bool, Error> {
    match Doorbell::open().and_then(|mut doorbell| doorbell.fetch::<Status>(STATUS, &[])) {
        Ok((status, _)) => Ok(status.slot != 0),
        Err(Error::Absent | Error::Call(CallError::NOT_SUPPORTED)) => Ok(false),
        // The hypervisor has tried to read the card.
        Err(Error::Call(_)) => Ok(true),
        Err(error) => Err(error),
    }
}

/// The boot card's device and its first sector, once Linux has found it.
pub fn await_boot_card() -> Result<(PathBuf, Sector), Failure> {
    let start = Instant::now();
    loop {
        match boot_card(Path::new("/")) {
            Ok(card) => return Ok(card),
            Err(_) if start.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(100)),
            Err(error) => {
                let message = format!(
                    "the card has not appeared: {error}. Secure storage is unavailable until it \
                     does; check that its driver is loaded"
                );
                return Err(Failure::new(Code::Unreachable, message));
            }
        }
    }
}

/// `root` is `/` except in tests.
fn boot_card(root: &Path) -> io::Result<(PathBuf, Sector)> {
    let disks = fs::read_dir(root.join("sys/block"))?;
    let disk = disks.flatten().find(|disk| is_boot_card(&disk.path()));
    let disk = disk.ok_or_else(|| io::Error::other("no disk is on the SD controller"))?;
    let (device, mut sector) = (root.join("dev").join(disk.file_name()), [0; _]);
    // A disk opens only once its partitions are known.
    File::open(&device)?.read_exact(&mut sector)?;
    Ok((device, sector))
}

/// The device of a card's data partition, or `None` if it has a distribution's partitions.
pub fn data_partition((mut device, sector): (PathBuf, Sector)) -> Option<PathBuf> {
    device.as_mut_os_string().push("p2");
    sector[DISK_ID.1..].starts_with(DISK_ID.0).then_some(device)
}

fn is_boot_card(disk: &Path) -> bool {
    let is_controller = |device: &Path| {
        let names = fs::read(device.join("of_node/compatible")).unwrap_or_default();
        names.split(|&byte| byte == 0).any(|it| it == CONTROLLER)
    };
    fs::canonicalize(disk).is_ok_and(|path| path.ancestors().any(is_controller))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add_disk(root: &Path, name: &str, controller: &str, disk_id: &[u8]) {
        let device = root.join("sys/devices").join(controller);
        let (disk, node) = (device.join("block").join(name), device.join("of_node"));
        for directory in [&disk, &node, &root.join("sys/block"), &root.join("dev")] {
            fs::create_dir_all(directory).unwrap();
        }
        fs::write(node.join("compatible"), format!("other\0{controller}\0")).unwrap();
        std::os::unix::fs::symlink(disk, root.join("sys/block").join(name)).unwrap();
        let sector = [&[0; 440], disk_id, &[0; 68]].concat();
        fs::write(root.join("dev").join(name), sector).unwrap();
    }

    #[test]
    fn copies_of_the_card_on_other_controllers_are_passed_over() {
        let root = tempfile::tempdir().unwrap();
        add_disk(root.path(), "sda", "brcm,bcm2835-usb", b"NLVR");
        add_disk(root.path(), "mmcblk0", "brcm,bcm2835-spi", b"NLVR");
        assert!(boot_card(root.path()).is_err());
        add_disk(root.path(), "mmcblk7", "brcm,bcm2835-sdhost", b"NLVR");
        let found = data_partition(boot_card(root.path()).unwrap());
        assert_eq!(found, Some(root.path().join("dev/mmcblk7p2")));
    }

    #[test]
    fn root_of_a_distribution_is_no_data_partition() {
        let root = tempfile::tempdir().unwrap();
        add_disk(
            root.path(),
            "mmcblk0",
            "brcm,bcm2835-sdhost",
            b"\x12\x34\x56\x78",
        );
        assert_eq!(data_partition(boot_card(root.path()).unwrap()), None);
    }
}
