//! The flash and file back ends, over models with the real ones' bad habits.

use crate::device::{ALICE, Random, SECRET, read_all};
use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use ravelin_secure_storage::{Error, FileMedium, Files, FlashMedium, Medium, NoAnchor, Store};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

fn open<M: Medium>(medium: M, seed: u64) -> Result<Store<M, NoAnchor, 1024>, Error> {
    let entropy = |bytes: &mut [u8]| bytes.copy_from_slice(&Random(seed).bytes(bytes.len()));
    Store::open(medium, NoAnchor, &SECRET, entropy)
}

/// `None` is an erased byte. The power fails after `power` bytes are erased or programmed.
struct Flash<const SECTOR: usize> {
    cells: Vec<Option<u8>>,
    power: usize,
}

impl<const SECTOR: usize> Flash<SECTOR> {
    fn new(power: usize) -> Self {
        let cells = vec![None; 32 * 1024];
        Self { cells, power }
    }

    fn set(&mut self, offset: u32, value: Option<u8>) -> Result<(), NorFlashErrorKind> {
        self.power = self.power.checked_sub(1).ok_or(NorFlashErrorKind::Other)?;
        let old = std::mem::replace(&mut self.cells[offset as usize], value);
        assert!(old.is_none() || value.is_none(), "programmed twice");
        Ok(())
    }
}

impl<const SECTOR: usize> ErrorType for Flash<SECTOR> {
    type Error = NorFlashErrorKind;
}

impl<const SECTOR: usize> ReadNorFlash for Flash<SECTOR> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        for (byte, cell) in bytes.iter_mut().zip(&self.cells[offset as usize..]) {
            *byte = cell.unwrap_or(0xFF);
        }
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.cells.len()
    }
}

impl<const SECTOR: usize> NorFlash for Flash<SECTOR> {
    const WRITE_SIZE: usize = 8;
    const ERASE_SIZE: usize = SECTOR;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        (from..to).try_for_each(|offset| self.set(offset, None))
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        let mut cells = (offset..).zip(bytes);
        cells.try_for_each(|(offset, &byte)| self.set(offset, Some(byte)))
    }
}

#[test]
fn flash_survives_cuts_inside_erases_and_writes() {
    for power in (0..48_000).step_by(397) {
        let mut flash = Flash::<512>::new(power);
        let mut done = 0;
        if let Ok(mut store) = open(FlashMedium(&mut flash), 1) {
            while store.put(ALICE, b"n", &[done + 1]).is_ok() {
                done += 1;
            }
        }
        flash.power = usize::MAX;
        let mut store = open(FlashMedium(&mut flash), 2).unwrap();
        match read_all(&mut store, ALICE, b"n") {
            Ok(found) => assert!(found == [done] || found == [done + 1]),
            Err(error) => assert_eq!((error, done), (Error::NotFound, 0)),
        }
        assert_eq!(store.put(ALICE, b"n", &[0; 40_000]), Err(Error::NoSpace));
    }
}

#[test]
fn flash_with_sectors_larger_than_a_block_is_refused() {
    let flash = FlashMedium(Flash::<4096>::new(0));
    assert_eq!(open(flash, 1).err(), Some(Error::Unsupported));
}

#[derive(Default)]
struct Supplicant {
    files: BTreeMap<String, Vec<u8>>,
    open_fails: bool,
    open_files: usize,
    /// Its files are unknown to it until one is opened again.
    was_restarted: Rc<Cell<bool>>,
}

impl Files for &mut Supplicant {
    type File = String;

    fn is_listed(&mut self, name: &str) -> Result<bool, Error> {
        Ok(self.files.contains_key(name))
    }

    fn open(&mut self, name: &str) -> Result<String, Error> {
        if self.open_fails {
            return Err(Error::NotFound);
        }
        self.open_files += 1;
        self.was_restarted.set(false);
        Ok(name.into())
    }

    fn create(&mut self, name: &str) -> Result<String, Error> {
        self.files.insert(name.into(), Vec::new());
        self.open(name)
    }

    fn read(&mut self, file: &String, offset: u64, into: &mut [u8]) -> Result<usize, Error> {
        if self.was_restarted.get() {
            return Err(Error::Io);
        }
        let mut rest = self.files[file].get(offset as usize..).unwrap_or_default();
        std::io::Read::read(&mut rest, into).map_err(|_| Error::Io)
    }

    fn write(&mut self, file: &String, offset: u64, from: &[u8]) -> Result<(), Error> {
        if self.was_restarted.get() {
            return Err(Error::Io);
        }
        let bytes = self.files.get_mut(file).unwrap();
        bytes.resize(bytes.len().max(offset as usize + from.len()), 0);
        bytes[offset as usize..][..from.len()].copy_from_slice(from);
        Ok(())
    }

    fn close(&mut self, _: String) {
        self.open_files -= 1;
    }
}

#[test]
fn failed_open_is_not_taken_for_an_empty_store() {
    let mut supplicant = Supplicant::default();
    let mut store = open(FileMedium::new(&mut supplicant), 1).unwrap();
    store.put(ALICE, b"key", b"kept").unwrap();
    drop(store);
    supplicant.open_fails = true;
    let failure = open(FileMedium::new(&mut supplicant), 2).err();
    assert_eq!((failure, supplicant.open_files), (Some(Error::Io), 0));
    supplicant.open_fails = false;
    let mut store = open(FileMedium::new(&mut supplicant), 3).unwrap();
    assert_eq!(read_all(&mut store, ALICE, b"key").unwrap(), b"kept");
}

#[test]
fn restart_of_the_service_fails_no_call() {
    let mut supplicant = Supplicant::default();
    let was_restarted = supplicant.was_restarted.clone();
    let mut store = open(FileMedium::new(&mut supplicant), 1).unwrap();
    was_restarted.set(true);
    store.put(ALICE, b"key", b"kept").unwrap();
    was_restarted.set(true);
    assert_eq!(read_all(&mut store, ALICE, b"key").unwrap(), b"kept");
}

#[test]
fn optee_store_is_reported_and_left_alone() {
    let mut supplicant = Supplicant::default();
    supplicant.files.insert("dirf.db".into(), vec![1; 100]);
    let before = supplicant.files.clone();
    let failure = open(FileMedium::new(&mut supplicant), 1).err();
    assert_eq!((failure, supplicant.files), (Some(Error::Foreign), before));
}
