//! The hypercalls that the kernel makes.

use ravelin_abi::call::CallError;
use ravelin_abi::tee::payload;
use ravelin_abi::trusted_os::*;

/// What the hypervisor knows and keeps. The default is a device with a secret and a new card.
pub struct Hypervisor {
    /// The TEE's key, if the device has a secret.
    pub key: Option<[u8; 32]>,
    /// The answer to [`SLOT_STATE`]. Zero means that there is no card.
    pub slot_state: u64,
    /// The card's rollback record.
    pub rollback_record: [u8; ROLLBACK_RECORD_SIZE],
    /// How many more calls will find that Linux is using the card.
    pub card_busy_for: u32,
    store_mark: [u8; STORE_MARK_SIZE],
    seeds_given: u8,
}

impl Default for Hypervisor {
    fn default() -> Self {
        Self {
            key: Some([0x42; 32]),
            slot_state: 2,
            rollback_record: [0; _],
            card_busy_for: 0,
            store_mark: [0; _],
            seeds_given: 0,
        }
    }
}

impl Hypervisor {
    pub(super) fn call(&mut self, function: u32, buffer: &mut [u8]) -> Result<u64, CallError> {
        match function {
            SLOT_STATE => return Ok(self.slot_state),
            READ_ROLLBACK_RECORD | WRITE_ROLLBACK_RECORD if self.card_busy_for != 0 => {
                self.card_busy_for -= 1;
                return Err(CallError::BUSY);
            }
            READ_ROLLBACK_RECORD => buffer.copy_from_slice(&self.rollback_record),
            WRITE_ROLLBACK_RECORD => self.rollback_record.copy_from_slice(buffer),
            READ_STORE_MARK => buffer.copy_from_slice(&self.store_mark),
            WRITE_STORE_MARK => self.store_mark.copy_from_slice(buffer),
            BOOT_MANIFEST => {
                buffer[..8].copy_from_slice(b"manifest");
                return Ok(8);
            }
            payload::KEY => buffer.copy_from_slice(&self.key.ok_or(CallError::NOT_SUPPORTED)?),
            payload::RANDOM => {
                self.seeds_given = self.seeds_given.wrapping_add(1);
                buffer.fill(self.seeds_given);
            }
            _ => panic!("the kernel made the unknown hypercall {function:#x}"),
        }
        Ok(0)
    }
}
