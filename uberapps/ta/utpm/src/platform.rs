//! The TEE, as the TPM sees it.

use alloc::boxed::Box;
use alloc::vec::Vec;

use ravelin_ta::system::SlotState;
use ravelin_ta::{Error, Result};

use crate::pkcs11::Port;

/// What the TPM needs of the TEE.
pub trait Platform {
    /// The head of the image that was booted.
    fn boot_manifest(&self) -> Result<Vec<u8>>;
    /// A key for one purpose, which outlives updates.
    fn key(&self, purpose: &[u8]) -> Result<[u8; 32]>;
    /// Fills `bytes` with random ones.
    fn random(&self, bytes: &mut [u8]) -> Result;
    /// Whether this is the first TPM since the board started.
    fn is_first(&self) -> Result<bool>;
    /// Whether the image came from a card's slot, and whether it is on trial there.
    fn slot_state(&self) -> Result<SlotState>;
    /// The stored list of pins, or no bytes if there is none.
    fn load_pins(&self) -> Result<Vec<u8>>;
    /// Replaces that list, whole or not at all. No bytes remove it.
    fn store_pins(&mut self, list: &[u8]) -> Result;
    /// A new session with the PKCS#11 TA, under the TPM's own login.
    fn pkcs11(&self) -> Result<Box<dyn Port<Error = Error>>> {
        Err(Error::ITEM_NOT_FOUND)
    }
}
