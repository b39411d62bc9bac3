//! Random bytes: ChaCha20 from the hypervisor's seed. Each use replaces the key.

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher};
use ravelin_abi::tee::payload;
use ravelin_optee_abi::{Error, Result};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::spin_lock::SpinLock;
use crate::machine::Machine;

pub struct Random<M> {
    /// `None` until the first use.
    key: SpinLock<Option<[u8; 32]>, M>,
}

impl<M: Machine> Random<M> {
    pub fn new() -> Self {
        Self {
            key: SpinLock::new(None),
        }
    }

    /// Fails on a board whose boot loader gave the hypervisor no seed.
    pub fn fill(&self, bytes: &mut [u8]) -> Result {
        let mut key = self.key.lock();
        let current = match &mut *key {
            Some(current) => current,
            None => {
                let mut seed = Zeroizing::new([0; 32]);
                M::hypercall(payload::RANDOM, &mut *seed).map_err(|_| {
                    log!("no random numbers: the boot loader gave no /chosen/rng-seed");
                    Error::NOT_SUPPORTED
                })?;
                key.insert(*seed)
            }
        };
        let mut stream = ChaCha20::new((&*current).into(), &[0; 12].into());
        current.fill(0);
        stream.apply_keystream(current);
        drop(key);
        bytes.fill(0);
        stream.apply_keystream(bytes);
        Ok(())
    }

    /// Mixes in bytes that may or may not be secret.
    pub fn add_entropy(&self, bytes: &[u8]) -> Result {
        let mut fresh = Zeroizing::new([0; 32]);
        self.fill(&mut *fresh)?;
        let mixed = Sha256::new_with_prefix(*fresh)
            .chain_update(bytes)
            .finalize();
        if let Some(key) = &mut *self.key.lock() {
            key.iter_mut()
                .zip(mixed)
                .for_each(|(byte, mixed)| *byte ^= mixed);
        }
        Ok(())
    }
}
