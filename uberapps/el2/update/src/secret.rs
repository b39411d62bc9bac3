//! The hypervisor's one copy of the device's secret.

use core::sync::atomic::{AtomicU8, Ordering::SeqCst};

use ravelin_boot_slots::Secret;

/// Atomic bytes: a wipe waits for no lock, and no copy of more than a byte lands on a stack.
pub struct Vault([AtomicU8; size_of::<Secret>()]);

impl Vault {
    pub const fn new() -> Self {
        Self([const { AtomicU8::new(0) }; _])
    }

    pub fn store(&self, secret: &Secret) {
        for (kept, &byte) in self.0.iter().zip(secret) {
            kept.store(byte, SeqCst);
        }
    }

    /// False if there is no secret.
    pub fn load(&self, into: &mut Secret) -> bool {
        for (kept, byte) in self.0.iter().zip(&mut *into) {
            *byte = kept.load(SeqCst);
        }
        into.iter().fold(0, |any, byte| any | byte) != 0
    }

    pub fn wipe(&self) {
        self.store(&[0; _]);
    }
}
