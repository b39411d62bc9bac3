//! The flash and file back ends, over models with the real ones' bad habits.

use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use ravelin_secure_storage::{
    Anchor, Error, FileMedium, Files, FlashMedium, Mark, Medium, NoAnchor, RamAnchor, Store,
};
use ravelin_secure_storage_fake::{ALICE, Random, SECRET, read_all};
use std::cell::RefCell;
use std::collections::BTreeMap;

fn open<M: Medium>(medium: M, seed: u64) -> Result<Store<M, NoAnchor, 1024>, Error> {
    open_with(medium, NoAnchor, seed)
}

fn open_with<M: Medium, A: Anchor>(
    medium: M,
    anchor: A,
    seed: u64,
) -> Result<Store<M, A, 1024>, Error> {
    let entropy = |bytes: &mut [u8]| bytes.copy_from_slice(&Random(seed).bytes(bytes.len()));
    Store::open(medium, anchor, &SECRET, entropy)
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

type Directory = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
struct Supplicant(RefCell<Service>);

#[derive(Default)]
struct Service {
    files: Directory,
    open_fails: bool,
    open_files: usize,
    /// Its files are unknown to it until one is opened again.
    was_restarted: bool,
}

impl Supplicant {
    fn files(&self) -> Directory {
        self.0.borrow().files.clone()
    }

    fn restart_with(&self, files: &Directory) {
        let mut service = self.0.borrow_mut();
        (service.files, service.was_restarted) = (files.clone(), true);
    }
}

impl Files for &Supplicant {
    type File = String;

    fn is_listed(&mut self, name: &str) -> Result<bool, Error> {
        Ok(self.0.borrow().files.contains_key(name))
    }

    fn open(&mut self, name: &str) -> Result<String, Error> {
        let mut service = self.0.borrow_mut();
        if service.open_fails {
            return Err(Error::NotFound);
        }
        service.open_files += 1;
        service.was_restarted = false;
        Ok(name.into())
    }

    fn create(&mut self, name: &str) -> Result<String, Error> {
        self.0.borrow_mut().files.insert(name.into(), Vec::new());
        self.open(name)
    }

    fn read(&mut self, file: &String, offset: u64, into: &mut [u8]) -> Result<usize, Error> {
        let service = self.0.borrow();
        if service.was_restarted {
            return Err(Error::Io);
        }
        let mut rest = service.files[file]
            .get(offset as usize..)
            .unwrap_or_default();
        std::io::Read::read(&mut rest, into).map_err(|_| Error::Io)
    }

    fn write(&mut self, file: &String, offset: u64, from: &[u8]) -> Result<(), Error> {
        let mut service = self.0.borrow_mut();
        if service.was_restarted {
            return Err(Error::Io);
        }
        let bytes = service.files.get_mut(file).unwrap();
        bytes.resize(bytes.len().max(offset as usize + from.len()), 0);
        bytes[offset as usize..][..from.len()].copy_from_slice(from);
        Ok(())
    }

    fn close(&mut self, _: String) {
        self.0.borrow_mut().open_files -= 1;
    }
}

#[test]
fn failed_open_is_not_taken_for_an_empty_store() {
    let supplicant = Supplicant::default();
    let mut store = open(FileMedium::new(&supplicant), 1).unwrap();
    store.put(ALICE, b"key", b"kept").unwrap();
    drop(store);
    supplicant.0.borrow_mut().open_fails = true;
    let failure = open(FileMedium::new(&supplicant), 2).err();
    assert_eq!(
        (failure, supplicant.0.borrow().open_files),
        (Some(Error::Io), 0)
    );
    supplicant.0.borrow_mut().open_fails = false;
    let mut store = open(FileMedium::new(&supplicant), 3).unwrap();
    assert_eq!(read_all(&mut store, ALICE, b"key").unwrap(), b"kept");
}

#[test]
fn restart_of_the_service_fails_no_call() {
    let supplicant = Supplicant::default();
    let mut store = open(FileMedium::new(&supplicant), 1).unwrap();
    supplicant.restart_with(&supplicant.files());
    store.put(ALICE, b"key", b"kept").unwrap();
    supplicant.restart_with(&supplicant.files());
    assert_eq!(read_all(&mut store, ALICE, b"key").unwrap(), b"kept");
}

#[test]
fn restart_with_a_missing_or_older_file_writes_nothing() {
    let supplicant = Supplicant::default();
    let mut store = open_with(FileMedium::new(&supplicant), RamAnchor::default(), 1).unwrap();
    store.put(ALICE, b"key", b"old").unwrap();
    let older = supplicant.files();
    store.put(ALICE, b"key", b"new").unwrap();
    let latest = supplicant.files();
    for (wrong, error) in [
        (Directory::new(), Error::Absent),
        (older, Error::RolledBack),
    ] {
        supplicant.restart_with(&wrong);
        // The first finds its descriptor stale, and the second has none.
        for _ in 0..2 {
            assert_eq!(store.put(ALICE, b"key", b"lost"), Err(error));
        }
        assert_eq!(supplicant.files(), wrong);
        supplicant.restart_with(&latest);
        assert_eq!(read_all(&mut store, ALICE, b"key").unwrap(), b"new");
    }
    assert_eq!(supplicant.0.borrow().open_files, 1);
}

#[test]
fn change_is_not_split_between_two_copies_of_the_file() {
    let supplicant = Supplicant::default();
    let mut store = open_with(FileMedium::new(&supplicant), RamAnchor::default(), 1).unwrap();
    store.put(ALICE, b"key", b"kept").unwrap();
    let copy = supplicant.files();
    let interrupted = store.put_with(ALICE, b"key", 3000, |offset, _| {
        if offset == 2048 {
            supplicant.restart_with(&copy);
        }
        Ok(())
    });
    assert_eq!(interrupted, Err(Error::Io));
    assert_eq!(read_all(&mut store, ALICE, b"key").unwrap(), b"kept");
}

#[test]
fn anchor_that_starts_empty_is_set_by_opening() {
    struct UntilReboot(Option<Mark>);

    impl Anchor for UntilReboot {
        fn load(&mut self) -> Result<Option<Mark>, Error> {
            Ok(self.0)
        }

        fn store(&mut self, mark: Mark) -> Result<(), Error> {
            self.0 = Some(mark);
            Ok(())
        }
    }

    let (supplicant, mut anchor) = (Supplicant::default(), UntilReboot(None));
    let mut store = open(FileMedium::new(&supplicant), 1).unwrap();
    let older = supplicant.files();
    store.put(ALICE, b"key", b"new").unwrap();
    open_with(FileMedium::new(&supplicant), &mut anchor, 2).unwrap();
    supplicant.restart_with(&older);
    let failure = open_with(FileMedium::new(&supplicant), &mut anchor, 3).err();
    assert_eq!(failure, Some(Error::RolledBack));
}

#[test]
fn optee_store_is_reported_and_left_alone() {
    let (supplicant, theirs) = (
        Supplicant::default(),
        Directory::from([("dirf.db".into(), vec![1; 100])]),
    );
    supplicant.restart_with(&theirs);
    let failure = open(FileMedium::new(&supplicant), 1).err();
    assert_eq!(
        (failure, supplicant.files()),
        (Some(Error::Foreign), theirs)
    );
}
