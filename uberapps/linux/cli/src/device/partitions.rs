//! The boot card's roots and data. Its partition table cannot change, so Linux is told at each boot.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, symlink};
use std::path::PathBuf;

use ravelin_boot_slots::{Roots, SECTOR_SIZE, Slot};

use super::{cannot, failed};
use crate::failure::Failure;
use crate::tee;

/// The encrypted partition.
pub const DATA: &str = "/dev/ravelin/data";
const DATA_NUMBER: i32 = 3;
const ROOT_NUMBERS: [(Slot, i32); 2] = [(Slot::A, 5), (Slot::B, 6)];

/// From Linux's blkpg.h.
const BLKPG: libc::Ioctl = 0x1269;
const ADD_PARTITION: i32 = 1;
const RESIZE_PARTITION: i32 = 3;

#[repr(C)]
struct Partition {
    start: i64,
    length: i64,
    number: i32,
    unused_names: [u8; 128],
}

#[repr(C)]
struct Request<'a> {
    operation: i32,
    flags: i32,
    size: i32,
    partition: &'a Partition,
}

/// The device that holds the root of the image in `slot`.
pub fn root_device(slot: Slot) -> String {
    format!("/dev/ravelin/root-{slot}")
}

pub struct Card {
    path: PathBuf,
    disk: File,
    roots: Roots,
}

fn offset(sector: u32) -> u64 {
    u64::from(sector) * SECTOR_SIZE as u64
}

impl Card {
    /// Waits for Linux to find it.
    pub fn find() -> Result<Self, Failure> {
        let (path, sector) = tee::card::await_boot_card()?;
        let roots = Roots::parse(&sector).ok_or_else(|| {
            failed("this card has no room for a root; `cargo xtask image --debian` makes one")
        })?;
        let disk = File::options().read(true).write(true).open(&path);
        let disk = disk.map_err(cannot("open the card"))?;
        Ok(Self { path, disk, roots })
    }

    /// Adds the roots as partitions, and stretches the data partition to the card's end.
    pub fn show_partitions(&self) -> Result<(), Failure> {
        let show = || {
            fs::create_dir_all("/dev/ravelin")?;
            for (slot, number) in ROOT_NUMBERS {
                let Range { start, end } = self.roots.root(slot);
                let bytes = offset(start)..offset(end);
                self.change(ADD_PARTITION, number, bytes, &root_device(slot))?;
            }
            // Every size of a sector and of an erase unit divides this.
            let end = (&self.disk).seek(SeekFrom::End(0))? & !((4 << 20) - 1);
            let bytes = offset(self.roots.data_start())..end;
            self.change(RESIZE_PARTITION, DATA_NUMBER, bytes, DATA)
        };
        show().map_err(cannot("use the card's partitions"))
    }

    fn change(&self, operation: i32, number: i32, bytes: Range<u64>, link: &str) -> io::Result<()> {
        let request = Request {
            operation,
            flags: 0,
            size: size_of::<Partition>() as i32,
            partition: &Partition {
                start: bytes.start as i64,
                length: bytes.end as i64 - bytes.start as i64,
                number,
                unused_names: [0; _],
            },
        };
        // SAFETY: `request` and its partition have the layouts in blkpg.h, and outlive the call,
        // which only reads them.
        if unsafe { libc::ioctl(self.disk.as_raw_fd(), BLKPG, &request) } != 0 {
            return Err(io::Error::last_os_error());
        }
        symlink(format!("{}p{number}", self.path.display()), link)
    }

    /// The partition of the TEE's store.
    pub fn store(&self) -> String {
        format!("{}p2", self.path.display())
    }

    /// Whether the data partition has never been formatted to the end.
    pub fn is_unformatted(&self) -> Result<bool, Failure> {
        let mut mark = [0; _];
        let read = self
            .disk
            .read_exact_at(&mut mark, offset(self.roots.mark()));
        read.map_err(cannot("read the card"))?;
        Ok(mark == Roots::UNFORMATTED)
    }

    /// Says whether the next boot must leave the data partition alone.
    pub fn set_formatted(&self, is_formatted: bool) -> Result<(), Failure> {
        let mark = if is_formatted {
            [0; _]
        } else {
            Roots::UNFORMATTED
        };
        let place = offset(self.roots.mark());
        (self.disk.write_all_at(&mark, place))
            .and_then(|()| self.disk.sync_all())
            .map_err(cannot("write the card"))
    }
}
