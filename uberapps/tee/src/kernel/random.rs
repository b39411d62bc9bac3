//! Random bytes: ChaCha20 from the hypervisor's seed. Each use replaces the key.

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher};
use ravelin_abi::tee::payload;
use ravelin_optee_abi::{Error, Result};
use zeroize::Zeroizing;

use crate::hypervisor;
use crate::sync::SpinLock;

static KEY: SpinLock<Option<[u8; 32]>> = SpinLock::new(None);

/// Fails on a board whose boot loader gave the hypervisor no seed.
pub fn fill(bytes: &mut [u8]) -> Result {
    let mut key = KEY.lock();
    let current = match &mut *key {
        Some(current) => current,
        None => {
            let mut seed = Zeroizing::new([0; 32]);
            hypervisor::exchange(payload::RANDOM, &mut *seed).map_err(|_| {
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
pub fn stir(bytes: &[u8]) -> Result {
    use sha2::{Digest, Sha256};
    let mut fresh = Zeroizing::new([0; 32]);
    fill(&mut *fresh)?;
    let mixed = Sha256::new_with_prefix(*fresh)
        .chain_update(bytes)
        .finalize();
    if let Some(key) = &mut *KEY.lock() {
        key.iter_mut()
            .zip(mixed)
            .for_each(|(byte, mixed)| *byte ^= mixed);
    }
    Ok(())
}
