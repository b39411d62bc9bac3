//! Root's import of OP-TEE's objects.

use ravelin_abi::trusted_os::Item;
use ravelin_abi::trusted_os::inventory::{BEGIN_IMPORT, END_IMPORT, IMPORT_OBJECT, IMPORT_VERSION};
use ravelin_optee_abi::message::{Parameter, TMEM_INPUT, VALUE_INOUT};
use ravelin_optee_abi::object::{ATTR_SECRET_VALUE, TYPE_AES};
use ravelin_optee_abi::{Error, Result, Uuid};
use ravelin_tee::fake::linux::CLIENT_PAGES;
use ravelin_tee::fake::*;
use ravelin_tee::optee_object::read_key;
use zerocopy::IntoBytes;

use crate::helpers::*;

/// An AES key with some data.
fn object() -> Vec<u8> {
    let header = [20, 128, 256, 6, TYPE_AES, 1];
    [header.as_bytes(), b"\0\0\0\x10sixteen bytes...", b"theirs"].concat()
}

/// Returns the value that follows the buffers.
fn ask(device: &Device, command: u32, buffers: &[&[u8]], value: Option<u64>) -> Result<u64> {
    let place = |(index, bytes): (u64, &&[u8])| {
        let address = CLIENT_PAGES.start + 256 * index;
        with(|world| world.linux.put(address, bytes));
        Parameter::new(TMEM_INPUT, address, bytes.len() as u64, 0)
    };
    let value = value.map(|value| Parameter::new(VALUE_INOUT, value, 0, 0));
    let mut parameters = Vec::from_iter((0..).zip(buffers).map(place).chain(value));
    invoke_inventory(device, command, &mut parameters).map(|()| parameters.last().unwrap().a)
}

#[test]
fn import_needs_the_images_consent_and_spares_reserved_names() {
    let begin = |device: &Device, uuid: Uuid| ask(device, BEGIN_IMPORT, &[&uuid.0], Some(1));
    assert_eq!(begin(&Device::boot(), PLAIN), Err(Error::ACCESS_DENIED));
    let device = Device::boot_with(&[Item::AllowStoreImport]);
    assert_eq!(begin(&device, PLAIN), Ok(0));
    for uuid in [Uuid::NIL, Uuid(*b"RVLN............")] {
        assert_eq!(begin(&device, uuid), Err(Error::BAD_PARAMETERS));
    }
}

#[test]
fn import_replaces_all_of_a_stopped_tas_objects() {
    let device = Device::boot_with(&[Item::AllowStoreImport]);
    let begin = |erases| ask(&device, BEGIN_IMPORT, &[&PLAIN.0], Some(erases));
    let put = |is_for_real| {
        ask(
            &device,
            IMPORT_OBJECT,
            &[&PLAIN.0, b"new", &object()],
            Some(is_for_real),
        )
    };
    let (session, other) = (device.open(PLAIN).unwrap(), device.open(KEPT).unwrap());
    for session in [session, other] {
        answer(&device, session, put_object("old", b"ours")).unwrap();
    }
    assert_eq!(begin(1), Err(Error::BUSY));
    device.close(session).unwrap();
    assert_eq!(
        [begin(0), put(0), put(1)],
        [Ok(1), Ok(0), Err(Error::BAD_STATE)]
    );
    // Linux must not be able to skip the erasing by making it fail.
    let failures = (0..100).map(|_| Reply::Skip(Err(Error::GENERIC)));
    with(|world| world.linux.replies.extend(failures));
    begin(1).unwrap_err();
    with(|world| world.linux.replies.clear());
    assert_eq!(put(1), Err(Error::BAD_STATE));
    assert_eq!([begin(1), put(1)], [Ok(1), Ok(1)]);
    assert_eq!(device.open(PLAIN), Err(Error::BUSY));
    ask(&device, END_IMPORT, &[&PLAIN.0], None).unwrap();

    let session = device.open(PLAIN).unwrap();
    assert_eq!(read_object(&device, session, "new").unwrap(), b"theirs");
    assert_eq!(
        read_object(&device, session, "old"),
        Err(Error::ITEM_NOT_FOUND)
    );
    assert_eq!(read_object(&device, other, "old").unwrap(), b"ours");
}

#[test]
fn imported_version_shuts_out_lower_ones() {
    let (device, uuid) = (Device::boot_with(&[Item::AllowStoreImport]), Uuid([9; 16]));
    ask(&device, IMPORT_VERSION, &[&uuid.0], Some(2)).unwrap();
    let device = device.restart();
    for (version, expected) in [(1, Err(Error::ACCESS_CONFLICT)), (2, Ok(()))] {
        with(|world| {
            world
                .linux
                .tas
                .insert(uuid, samples::signed_ta(uuid, 0, version))
        });
        assert_eq!(device.open(uuid).map(drop), expected);
    }
}

#[test]
fn optees_key_is_read_and_damage_to_it_never_panics() {
    let whole = object();
    let (key, data_start) = read_key(&whole).unwrap();
    assert_eq!(
        (key.size, key.max_size, key.usage, data_start),
        (128, 256, 6, 44)
    );
    assert_eq!(
        key.attribute(ATTR_SECRET_VALUE),
        Ok(&b"sixteen bytes..."[..])
    );
    for at in 0..data_start {
        assert!(read_key(&whole[..at]).is_err(), "cut at {at}");
        let mut damaged = whole.clone();
        damaged[at] ^= 0xff;
        let _ = read_key(&damaged);
    }
}
