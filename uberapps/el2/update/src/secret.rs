//! The hypervisor's one copy of the device's secret.

use core::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};

use ravelin_boot_slots::Secret;

/// Atomic bytes: a wipe waits for no lock, and no copy of more than a byte lands on a stack.
pub struct Vault {
    bytes: [AtomicU8; size_of::<Secret>()],
    is_full: AtomicBool,
}

impl Vault {
    pub const fn new() -> Self {
        Self {
            bytes: [const { AtomicU8::new(0) }; _],
            is_full: AtomicBool::new(false),
        }
    }

    pub fn store(&self, secret: &Secret) {
        for (kept, &byte) in self.bytes.iter().zip(secret) {
            kept.store(byte, SeqCst);
        }
        self.is_full.store(true, SeqCst);
    }

    /// False if there is no secret.
    pub fn load(&self, into: &mut Secret) -> bool {
        for (kept, byte) in self.bytes.iter().zip(into) {
            *byte = kept.load(SeqCst);
        }
        // Read last, so that a secret which another core has half wiped is never used.
        self.is_full.load(SeqCst)
    }

    pub fn wipe(&self) {
        self.is_full.store(false, SeqCst);
        self.bytes.iter().for_each(|byte| byte.store(0, SeqCst));
    }
}
