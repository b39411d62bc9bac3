//! The records that the kernel of the first release kept stay readable.

use ravelin_abi::trusted_os::Item;
use ravelin_optee_abi::{Error, Uuid};
use ravelin_secure_storage::{self as storage, Mark, Medium, Owner, RamAnchor, Store};
use ravelin_tee::derivation;
use ravelin_tee::fake::*;

use crate::helpers::*;

/// The rollback record, at epoch 3, and then the store's file, in which version 2 of [`TA`] has run.
const FIXTURE: &[u8] = include_bytes!("../fixtures/records-1.bin");
const FIXTURE_KEY: [u8; 32] = [0x42; 32];
const TA: Uuid = Uuid([7; 16]);
const KERNEL: Owner = Owner(Uuid::NIL.0);
const MARK_SIZE: usize = 24;
const FORMAT_AT: usize = 28;

struct File(Vec<u8>);

impl File {
    fn block(&mut self, block: u32, size: usize) -> &mut [u8] {
        let start = block as usize * size;
        self.0.resize(self.0.len().max(start + size), 0);
        &mut self.0[start..][..size]
    }

    fn open<'a>(
        &'a mut self,
        anchor: &'a mut RamAnchor,
        key: &[u8; 32],
    ) -> Store<&'a mut Self, &'a mut RamAnchor, 1024> {
        Store::open(self, anchor, key, |bytes: &mut [u8]| bytes.fill(7)).unwrap()
    }
}

impl Medium for File {
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), storage::Error> {
        into.copy_from_slice(self.block(block, into.len()));
        Ok(())
    }

    fn write(&mut self, block: u32, from: &[u8]) -> Result<(), storage::Error> {
        self.block(block, from.len()).copy_from_slice(from);
        Ok(())
    }
}

/// A device with the fixture's records, and `suffix` after the TA's version. No device's secret
/// derives the fixture's key, so its object is copied to a store with this device's.
fn boot(suffix: &[u8]) -> Device {
    let (record, file) = FIXTURE.split_first_chunk().unwrap();
    let mut anchor = RamAnchor(Mark(*record.first_chunk().unwrap()));
    let (mut released, mut version) = (File(file.to_vec()), [0; 16]);
    let length = released
        .open(&mut anchor, &FIXTURE_KEY)
        .read(KERNEL, &TA.0, 0, &mut version);
    let object = [&version[..length.unwrap()], suffix].concat();

    let device = Device::boot_with(&[Item::StoreEpoch(3)]);
    with(
        |World {
             linux, hypervisor, ..
         }| {
            let key = derivation::store_key(&hypervisor.key.unwrap(), None);
            let (mut copy, mut anchor) = (File(Vec::new()), RamAnchor::default());
            copy.open(&mut anchor, &key)
                .put(KERNEL, &TA.0, &object)
                .unwrap();
            linux.files.insert("ravelin.db".into(), copy.0);
            hypervisor.rollback_record = *record;
            hypervisor.rollback_record[..MARK_SIZE].copy_from_slice(&anchor.0.0);
        },
    );
    device
}

fn open_version(device: &Device, version: u32) -> Result<u32, Error> {
    with(|world| {
        world
            .linux
            .tas
            .insert(TA, samples::signed_ta(TA, 0, version))
    });
    device.open(TA)
}

fn stored() -> (Vec<u8>, [u8; 128]) {
    with(|world| {
        (
            world.linux.files["ravelin.db"].clone(),
            world.hypervisor.rollback_record,
        )
    })
}

#[test]
fn released_records_are_obeyed_and_written_in_the_same_format() {
    let (device, (_, before)) = (boot(&[]), stored());
    assert_eq!(open_version(&device, 1), Err(Error::ACCESS_CONFLICT));
    open_version(&device, 3).unwrap();
    let (_, after) = stored();
    assert!(after[..MARK_SIZE] != before[..MARK_SIZE] && after[MARK_SIZE..] == before[MARK_SIZE..]);
}

#[test]
fn records_of_a_later_format_are_left_alone() {
    for (record_format, version_suffix) in [(2, &[][..]), (0, &[2])] {
        let device = boot(version_suffix);
        with(|world| world.hypervisor.rollback_record[FORMAT_AT] = record_format);
        let before = stored();
        let session = open_version(&device, 9).unwrap();
        let result = answer(&device, session, put_object("a", b""));
        assert_eq!(result, Err(Error::STORAGE_NOT_AVAILABLE));
        assert!(stored() == before);
    }
}
