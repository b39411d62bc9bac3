//! Ravelin's own TEE: what the tool appends to its binary, and what it alone asks of the hypervisor.
//!
//! The bundle is a run of items, each a kind and a length (little-endian `u32`) and then that many
//! bytes. Kind 0 ends it, and holds a trailer: the bundle's size and its format (`u32` each), then
//! `RVLNBNDL`. By that, `ravelin update` of another release finds it at the end of the TEE's part.
//! Readers skip kinds that they do not know, so one that affects stored data needs a new format.

use core::cell::Cell;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::call::function;

/// Its name. The hypervisor derives its keys from this, so it never changes.
pub const NAME: &str = "trusted-os";
/// Starts a line of its log whose rest is a `defmt` frame, in hexadecimal.
pub const LOG_FRAME_PREFIX: &str = "defmt ";
/// The hypervisor's service.
pub const SERVICE: u8 = 8;
/// Fills a buffer (arguments 0 and 1) with the card's rollback record.
pub const READ_ROLLBACK_RECORD: u32 = function(SERVICE, 0);
/// Replaces that record with the buffer, atomically under power loss.
pub const WRITE_ROLLBACK_RECORD: u32 = function(SERVICE, 1);
/// Fills a buffer with the signed head of the running image. Result 0 is its size.
pub const BOOT_MANIFEST: u32 = function(SERVICE, 2);
/// Result 0 is 0 if the running image is not from a card's slot, 2 once the card is known to confirm
/// that slot, and until then 1, for "on trial". It does not touch the card: the hypervisor learns
/// the answer when it reads the update status or the rollback record, or confirms the image.
pub const SLOT_STATE: u32 = function(SERVICE, 8);
/// Fills a buffer with the store's mark, which the hypervisor keeps in memory for a board that has
/// no rollback record. It is zeros at boot.
pub const READ_STORE_MARK: u32 = function(SERVICE, 4);
/// Replaces that mark with the buffer.
pub const WRITE_STORE_MARK: u32 = function(SERVICE, 5);

/// The size of the store's mark.
pub const STORE_MARK_SIZE: usize = 24;
/// The size of the rollback record.
pub const ROLLBACK_RECORD_SIZE: usize = 128;
/// The size of the buffer for [`BOOT_MANIFEST`].
pub const MAX_MANIFEST_SIZE: usize = 8192;
/// The file in the supplicant's directory by which Linux says that the directory outlasts a reboot.
/// The TEE starts no store without it, except under the emulator with no card.
pub const KEEP_FILE: &str = "ravelin.keep";
/// What each thread takes of the TEE's memory.
pub const STACK_SIZE: u64 = 128 << 10;

/// The most that one TA may have, in all of its instances together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Quota {
    /// Bytes of the TEE's memory.
    pub memory: u64,
    /// Sessions that it serves.
    pub sessions: u64,
    /// Bytes of objects, in each of its stores.
    pub storage: u64,
}

/// What one TA has, counted as its [`Quota`] is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct TaUsage {
    /// The TA's name.
    pub uuid: [u8; 16],
    /// Bytes of the TEE's memory.
    pub memory: u64,
    /// Sessions that it serves.
    pub sessions: u64,
    /// Bytes of objects, in all of its stores.
    pub storage: u64,
    /// The number of those objects.
    pub objects: u64,
}

/// A service of the kernel's that root's programs open as they would a TA, with the user login.
pub mod inventory {
    /// Its UUID.
    pub const NAME: &str = "52564c4e-696e-4f76-9a52-3c7e1d80b6f4";
    /// Succeeds if the card records a store, and otherwise gives `NO_DATA`. It needs no supplicant.
    pub const HAS_STORE: u32 = 0;
    /// Fills an output buffer with the UUID of each TA that has objects in that store.
    pub const OWNERS: u32 = 1;
    /// Takes a TA's UUID and an RSA key's exponent and modulus, as three input buffers. It gives
    /// `SECURITY` unless that key signed the supplicant's file for the TA.
    pub const CHECK_FILE: u32 = 2;
    /// Takes the 32-byte key of encrypted TA files as an input buffer, then a value that is 1 if the
    /// key is class-wide and otherwise 0. The key goes in the store, and nothing reads it out.
    pub const SET_TA_KEY: u32 = 3;
    /// Fills one output buffer with a [`TaUsage`](super::TaUsage) for each TA, and another with the
    /// [`Quota`](super::Quota). Storage is counted only if the value after them is not 0, since that
    /// needs the supplicant.
    pub const USAGE: u32 = 4;
    /// Takes a TA's UUID as an input buffer, then a value. If that is 0, it only says whether the TA
    /// has objects, with 1 in that value. Otherwise it erases them, and the TA is `BUSY` until
    /// [`END_IMPORT`]. It gives `BUSY` if the TA is running. This and the next three commands give
    /// `ACCESS_DENIED` without [`Item::AllowStoreImport`](super::Item::AllowStoreImport).
    pub const BEGIN_IMPORT: u32 = 5;
    /// Takes a TA's UUID, an object's name and OP-TEE's decrypted file of it, as three input buffers,
    /// then a value. If that is 0, it only checks the object.
    pub const IMPORT_OBJECT: u32 = 6;
    /// Takes a TA's UUID as an input buffer.
    pub const END_IMPORT: u32 = 7;
    /// Takes a UUID as an input buffer, then a value: a version that has run, and 1 for a subkey.
    pub const IMPORT_VERSION: u32 = 8;
    /// Past this many TAs, [`OWNERS`] and [`USAGE`] give `EXCESS_DATA`.
    pub const MOST_OWNERS: usize = 1024;
}

/// The end of the trailer: format 1, and the magic.
const TRAILER_END: &[u8; 12] = b"\x01\0\0\0RVLNBNDL";
/// The size of the last item, with its kind and its length.
const LAST_ITEM_SIZE: u32 = 8 + 4 + TRAILER_END.len() as u32;

const END: u32 = 0;
const KEY: u32 = 1;
const TA: u32 = 2;
const STORE_EPOCH: u32 = 3;
const ALLOW_STORAGE_ROLLBACK: u32 = 4;
const EMULATED: u32 = 5;
const NO_CRYPTO_INSTRUCTIONS: u32 = 6;
const QUOTA: u32 = 7;
const ALLOW_STORE_IMPORT: u32 = 8;

/// One item of the bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Item<'a> {
    /// An RSA key that may sign TAs, as big-endian numbers.
    Key {
        /// Its public exponent.
        exponent: &'a [u8; 8],
        /// Its modulus.
        modulus: &'a [u8],
    },
    /// A built-in TA or library.
    Ta {
        /// Its name.
        uuid: &'a [u8; 16],
        /// Its ELF file.
        elf: &'a [u8],
    },
    /// A number that the owner raises to reset the store.
    StoreEpoch(u32),
    /// The owner wants storage even where an older store cannot be detected after a reboot.
    AllowStorageRollback,
    /// The image is for the emulator, where a store with no card may lie in RAM.
    Emulated,
    /// The board's CPU has no Cryptographic Extension, whatever an emulator reports.
    NoCryptoInstructions,
    /// What each TA may have. Without it, there is no limit.
    Quota(Quota),
    /// The owner lets root replace TAs' objects with those of a store that OP-TEE wrote.
    AllowStoreImport,
}

/// Appends a bundle of these items to `binary`.
pub fn write_bundle<'a>(items: impl IntoIterator<Item = Item<'a>>, binary: &mut impl Extend<u8>) {
    let size = Cell::new(LAST_ITEM_SIZE);
    let mut write = |kind: u32, head: &[u8], body: &[u8]| {
        let length = (head.len() + body.len()) as u32;
        size.update(|size| size + 8 + length);
        for part in [&kind.to_le_bytes(), &length.to_le_bytes(), head, body] {
            binary.extend(part.iter().copied());
        }
    };
    for item in items {
        match item {
            Item::Key { exponent, modulus } => write(KEY, exponent, modulus),
            Item::Ta { uuid, elf } => write(TA, uuid, elf),
            Item::StoreEpoch(epoch) => write(STORE_EPOCH, &epoch.to_le_bytes(), &[]),
            Item::AllowStorageRollback => write(ALLOW_STORAGE_ROLLBACK, &[], &[]),
            Item::Emulated => write(EMULATED, &[], &[]),
            Item::NoCryptoInstructions => write(NO_CRYPTO_INSTRUCTIONS, &[], &[]),
            Item::Quota(quota) => write(QUOTA, quota.as_bytes(), &[]),
            Item::AllowStoreImport => write(ALLOW_STORE_IMPORT, &[], &[]),
        }
    }
    write(END, &size.get().to_le_bytes(), TRAILER_END);
}

fn take<'a>(rest: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (kind, tail) = rest.split_first_chunk()?;
    let (length, tail) = tail.split_first_chunk()?;
    let (body, tail) = tail.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *rest = tail;
    Some((u32::from_le_bytes(*kind), body))
}

/// The size of the bundle at the start of `memory`.
pub fn bundle_size(memory: &[u8]) -> Option<usize> {
    let mut rest = memory;
    while take(&mut rest)?.0 != END {}
    Some(memory.len() - rest.len())
}

/// The bundle at the end of the trusted OS's part. `None` unless it is whole and of this format.
pub fn find_bundle(part: &[u8]) -> Option<&[u8]> {
    let size = u32::from_le_bytes(*part.strip_suffix(TRAILER_END)?.last_chunk()?) as usize;
    let bundle = &part[part.len().checked_sub(size)?..];
    (bundle_size(bundle)? == size).then_some(bundle)
}

/// The items of a bundle.
pub fn read_bundle(mut bundle: &[u8]) -> impl Iterator<Item = Item<'_>> {
    let items = core::iter::from_fn(move || take(&mut bundle).filter(|&(kind, _)| kind != END));
    items.filter_map(|item| match item {
        (KEY, body) => body
            .split_first_chunk()
            .map(|(exponent, modulus)| Item::Key { exponent, modulus }),
        (TA, body) => body
            .split_first_chunk()
            .map(|(uuid, elf)| Item::Ta { uuid, elf }),
        (STORE_EPOCH, body) => Some(Item::StoreEpoch(u32::from_le_bytes(*body.first_chunk()?))),
        (ALLOW_STORAGE_ROLLBACK, _) => Some(Item::AllowStorageRollback),
        (EMULATED, _) => Some(Item::Emulated),
        (NO_CRYPTO_INSTRUCTIONS, _) => Some(Item::NoCryptoInstructions),
        (ALLOW_STORE_IMPORT, _) => Some(Item::AllowStoreImport),
        (QUOTA, body) => Some(Item::Quota(Quota::read_from_prefix(body).ok()?.0)),
        _ => None,
    })
}
