//! What is fixed when the kernel starts.

use alloc::collections::BTreeMap;
use core::ops::Range;

use ravelin_abi::trusted_os::{Item, Quota, read_bundle};
use ravelin_optee_abi::Uuid;

use crate::trust::TrustedKeys;

/// What the hypervisor and the signed image tell the kernel.
pub struct Config {
    pub(super) threads: u32,
    pub(super) guest_ram: Range<u64>,
    pub(super) was_restarted: bool,
    pub(super) keys: TrustedKeys,
    /// ELF files that the image's signature covers.
    pub(super) built_in: BTreeMap<Uuid, &'static [u8]>,
    pub(super) storage: StoragePolicy,
    pub(super) quota: Quota,
}

#[derive(Clone, Copy, Default)]
pub struct StoragePolicy {
    /// Raising it in a signed image resets the store.
    pub epoch: u32,
    /// Whether there is storage even with no rollback record.
    pub allows_rollback: bool,
    /// Whether the image is for the emulator.
    pub is_emulated: bool,
    /// Whether root may replace TAs' objects with OP-TEE's.
    pub allows_import: bool,
}

impl Config {
    /// Reads the `bundle` that the tool appended to the image.
    ///
    /// # Panics
    /// If one of the bundle's keys is invalid.
    pub fn new(
        threads: u32,
        guest_ram: Range<u64>,
        was_restarted: bool,
        bundle: &'static [u8],
    ) -> Self {
        let mut config = Self {
            threads,
            guest_ram,
            was_restarted,
            keys: TrustedKeys::default(),
            built_in: BTreeMap::new(),
            storage: StoragePolicy::default(),
            quota: Quota {
                memory: u64::MAX,
                sessions: u64::MAX,
                storage: u64::MAX,
            },
        };
        for item in read_bundle(bundle) {
            match item {
                Item::Key { exponent, modulus } => {
                    assert!(config.keys.add(modulus, exponent), "a TA key is invalid")
                }
                Item::Ta { uuid, elf } => drop(config.built_in.insert(Uuid(*uuid), elf)),
                Item::StoreEpoch(epoch) => config.storage.epoch = epoch,
                Item::AllowStorageRollback => config.storage.allows_rollback = true,
                Item::Emulated => config.storage.is_emulated = true,
                Item::Quota(quota) => config.quota = quota,
                Item::AllowStoreImport => config.storage.allows_import = true,
                _ => {}
            }
        }
        config
    }
}
