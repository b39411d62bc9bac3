//! What is fixed when the first thread starts.

use alloc::collections::{BTreeMap, BTreeSet};
use core::ops::Range;

use ravelin_abi::tee::payload::{self, BASE};
use ravelin_abi::trusted_os::{Item, STACK_SIZE, read_bundle};
use ravelin_optee_abi::Uuid;
use ravelin_tee::derivation;
use ravelin_tee::trust::TrustedKeys;
use zeroize::Zeroizing;

use crate::sync::{GiveWay, SpinLock};
use crate::{Start, guest, heap, hypervisor, space};

pub struct System {
    pub threads: u32,
    pub guest: Range<u64>,
    pub keys: TrustedKeys,
    /// ELF files that the image's signature covers.
    pub built_in: BTreeMap<Uuid, &'static [u8]>,
    /// Raising it in a signed image resets the store.
    pub store_epoch: u32,
    /// Whether there is storage even with no rollback record.
    pub allows_storage_rollback: bool,
    /// Whether the image is for the emulator.
    pub is_emulated: bool,
    was_restarted: bool,
}

static SYSTEM: spin::once::Once<System, GiveWay> = spin::once::Once::new();

unsafe extern "C" {
    static __bundle: u8;
}

pub fn get() -> &'static System {
    SYSTEM.get().expect("every thread starts the system first")
}

pub fn start(start: &Start) {
    SYSTEM.call_once(|| {
        space::protect_kernel();
        let stacks = (BASE + start.memory_size - start.threads * STACK_SIZE) as usize;
        let bundle = &raw const __bundle;
        // SAFETY: this memory is ours, and nothing uses it before the heap starts.
        let rest = unsafe { core::slice::from_raw_parts(bundle, stacks - bundle.addr()) };
        let size = ravelin_abi::trusted_os::bundle_size(rest).expect("the image has no bundle");
        // SAFETY: the bundle stays as it is for ever, and the heap lies between it and the stacks.
        let bundle = unsafe {
            heap::start(bundle.addr() + size..stacks);
            core::slice::from_raw_parts(bundle, size)
        };
        assert!(
            start.guest_end <= guest::WINDOW_SIZE,
            "the guest's RAM is too high"
        );
        let mut system = System {
            threads: start.threads as u32,
            guest: start.guest_start..start.guest_end,
            keys: TrustedKeys::default(),
            built_in: BTreeMap::new(),
            store_epoch: 0,
            allows_storage_rollback: false,
            is_emulated: false,
            was_restarted: start.was_restarted != 0,
        };
        for item in read_bundle(bundle) {
            match item {
                Item::Key { exponent, modulus } => {
                    assert!(system.keys.add(modulus, exponent), "a TA key is invalid")
                }
                Item::Ta { uuid, elf } => drop(system.built_in.insert(Uuid(*uuid), elf)),
                Item::StoreEpoch(epoch) => system.store_epoch = epoch,
                Item::AllowStorageRollback => system.allows_storage_rollback = true,
                Item::Emulated => system.is_emulated = true,
                _ => {}
            }
        }
        system
    });
}

/// Lets a TA learn that Linux has made it start again, by ending it or the whole TEE.
pub fn claim_first_instance(ta: Uuid) -> ravelin_optee_abi::Result {
    static CLAIMED: SpinLock<BTreeSet<Uuid>> = SpinLock::new(BTreeSet::new());
    heap::admit()?;
    let is_first = !get().was_restarted && CLAIMED.lock().insert(ta);
    is_first
        .then_some(())
        .ok_or(ravelin_optee_abi::Error::BAD_STATE)
}

/// A key for one purpose, from the key that the hypervisor gives only to this TEE on this device.
/// No label may be a prefix of another.
pub fn derive_key(
    label: &[u8],
    context: &[&[u8]],
) -> ravelin_optee_abi::Result<Zeroizing<[u8; 32]>> {
    Ok(derivation::key(&*root_key()?, label, context))
}

/// The key of the usual store, or of one `store-epoch`'s own.
pub fn store_key(epoch: Option<u32>) -> ravelin_optee_abi::Result<Zeroizing<[u8; 32]>> {
    Ok(derivation::store_key(&*root_key()?, epoch))
}

fn root_key() -> ravelin_optee_abi::Result<Zeroizing<[u8; 32]>> {
    let mut root = Zeroizing::new([0; 32]);
    if let Err(error) = hypervisor::exchange(payload::KEY, &mut *root) {
        log!("the hypervisor gives no device key: {error:?}");
        return Err(ravelin_optee_abi::Error::STORAGE_NOT_AVAILABLE);
    }
    Ok(root)
}
