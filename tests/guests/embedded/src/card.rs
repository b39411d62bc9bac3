//! The SD card: guarded from a guest's driver, and as the medium of a store.

use ravelin_sd_card::{Card, Host, SECTOR_SIZE, route_pins};
use ravelin_sd_guard::{Policy, SdHostGuard};
use ravelin_secure_storage::{Anchor, Error, Medium, NoAnchor, Owner, RamAnchor, Store};

use crate::board::{Words, microseconds};
use crate::vm::{self, Exit};

const GPIO: u64 = 0x3f20_0000;
const SDHOST: u64 = 0x3f20_2000;
const PROTECTED: u32 = 8;
const STORE: u32 = 1024;
const STORE_SECTORS: usize = 64;
const OWNER: Owner = Owner(*b"embedded example");

struct Disk(Host<Words, fn() -> u64>, Card);

impl Disk {
    fn open() -> Self {
        let mut host = Host::new(Words(SDHOST), microseconds as fn() -> u64);
        let card = host.initialise().unwrap();
        Self(host, card)
    }
}

extern "C" fn fill(sector: u64) -> u64 {
    let Disk(mut host, card) = Disk::open();
    host.write(&card, sector as u32, &[b'G'; SECTOR_SIZE])
        .is_ok()
        .into()
}

/// A guest writes one sector above the protected ones, and one among them.
pub fn show_guard(protects: bool, label: &str) {
    route_pins(Words(GPIO));
    let policy = Policy {
        protected: PROTECTED,
        ..Policy::NONE
    };
    let mut guard = SdHostGuard::new(Disk::open().1, policy);
    let mut refusal = None;
    vm::pass_through(SDHOST, !protects);
    // Each round has its own sectors, so that the card shows both.
    let [open, protected] = [PROTECTED, 0].map(|first| {
        vm::run(
            fill,
            u64::from(first) + u64::from(protects),
            |exit| match exit {
                Exit::Read(offset) => guard.read(Words(SDHOST), offset),
                Exit::Write(offset, value) => {
                    refusal = guard.write(Words(SDHOST), offset, value).err().or(refusal);
                    0
                }
                _ => 0,
            },
        )
    });
    println!("sd-guard {label}: open {open}, protected {protected}, {refusal:?}");
}

impl Medium for Disk {
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error> {
        self.0.read(&self.1, STORE + block, into).or(Err(Error::Io))
    }

    fn write(&mut self, block: u32, from: &[u8]) -> Result<(), Error> {
        if block as usize >= STORE_SECTORS {
            return Err(Error::NoSpace);
        }
        self.0
            .write(&self.1, STORE + block, from)
            .or(Err(Error::Io))
    }
}

/// Stores a value twice, then puts the card's older sectors back.
pub fn show_storage(protects: bool, label: &str) {
    let anchor: &mut dyn Anchor = match protects {
        true => &mut RamAnchor::default(),
        false => &mut NoAnchor,
    };
    let mut visit = |disk: &mut Disk, new: Option<&[u8]>| {
        let entropy = |bytes: &mut [u8]| {
            bytes.copy_from_slice(&u128::from(microseconds()).to_be_bytes()[..bytes.len()])
        };
        let mut store = Store::<_, _, SECTOR_SIZE>::open(disk, &mut *anchor, &[7; 32], entropy)?;
        if let Some(value) = new {
            store.put(OWNER, b"pin", value)?;
        }
        let mut value = [0; 13];
        store.read(OWNER, b"pin", 0, &mut value)?;
        Ok::<_, Error>(char::from(value[12]))
    };
    let (mut disk, mut copy) = (Disk::open(), [0; STORE_SECTORS * SECTOR_SIZE]);
    disk.write(0, &copy).unwrap();
    visit(&mut disk, Some(b"tries left: 3")).unwrap();
    disk.read(0, &mut copy).unwrap();
    visit(&mut disk, Some(b"tries left: 2")).unwrap();
    let reopened = visit(&mut disk, None);
    disk.write(0, &copy).unwrap();
    let restored = visit(&mut disk, None);
    println!("secure-storage {label}: reopened {reopened:?}, restored {restored:?}");
}
