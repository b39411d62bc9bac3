//! Gives each TEE its own keys and random numbers, all as HMAC-SHA-512 cut to 32 bytes.
//!
//! Stored data depends on these keys, so the derivation never changes: the key is the device's
//! secret, and the message is a label, the TEE's name and perhaps its measurement, each followed by
//! a zero byte. A device with no secret gives no keys.
#![no_std]
#![forbid(unsafe_code)]

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::tee::payload::{KEY, RANDOM};
use ravelin_uberapp_api::{Call, Error, Hypervisor, Reply, Setup, Tee, Uberapp};
use spin::mutex::SpinMutex;
use zeroize::{Zeroize, Zeroizing};

/// What the board supplies.
pub trait Board: Sync {
    /// Copies the device's secret. False if the device has none.
    fn secret(&self, into: &mut [u8; 32]) -> bool;

    /// Fills `into` with entropy. It is asked once, before the guest can touch the source.
    /// If it stays zeros, TEEs get no random numbers.
    fn seed(&self, setup: &dyn Setup, into: &mut [u8; 64]) -> Result<(), Error>;

    /// Why the device has no secret, and what its owner can do.
    fn why_no_secret(&self) -> &'static str;
}

/// The uberapp.
pub struct TeeKeys<B> {
    board: B,
    seed: SpinMutex<[u8; 64]>,
    draws: AtomicU64,
    has_warned: AtomicBool,
}

impl<B> TeeKeys<B> {
    /// The uberapp for this board.
    pub const fn new(board: B) -> Self {
        Self {
            board,
            seed: SpinMutex::new([0; 64]),
            draws: AtomicU64::new(0),
            has_warned: AtomicBool::new(false),
        }
    }

    /// Wipes the seed when the hypervisor fails. It waits for no lock, as the core that failed may
    /// hold it.
    pub fn wipe(&self) {
        if let Some(mut seed) = self.seed.try_lock() {
            seed.zeroize();
        }
    }
}

/// Overwrites what a callee left on the stack: HMAC keeps copies of its key that nothing wipes.
#[inline(never)]
fn wipe_stack() {
    [0_u64; 768].zeroize();
}

/// Never inlined, so that [`wipe_stack`] reaches what it leaves.
#[inline(never)]
fn derive(parent: &[u8], label: &[u8], context: &[&[u8]]) -> Zeroizing<[u8; 32]> {
    ravelin_kdf::derive_sha512(parent, label, context)
}

impl<B: Board> TeeKeys<B> {
    /// Makes the random numbers unpredictable even to someone who can guess the board's entropy.
    /// The secret is no substitute for entropy: alone, it would give every boot the same numbers.
    #[inline(never)]
    fn mix_secret(&self, seed: &mut [u8; 64]) {
        let mut secret = Zeroizing::new([0; 32]);
        if *seed != [0; 64] && self.board.secret(&mut secret) {
            let mixed = derive(&*secret, b"ravelin tee random\0", &[seed, &[0]]);
            seed[..mixed.len()].copy_from_slice(&*mixed);
        }
    }

    fn key(
        &self,
        hypervisor: &dyn Hypervisor,
        tee: &dyn Tee,
        binding: u64,
    ) -> Result<Zeroizing<[u8; 32]>, CallError> {
        let mut secret = Zeroizing::new([0; 32]);
        if !self.board.secret(&mut secret) {
            let reason = self.board.why_no_secret();
            hypervisor.log(format_args!("this device has no secret: {reason}"));
            return Err(CallError::DENIED);
        }
        if *secret == [0; 32] && !self.has_warned.swap(true, Relaxed) {
            hypervisor.log(format_args!(
                "this device was given a secret of zeros, so anyone can work out its TEEs' keys"
            ));
        }
        let name = tee.name().as_bytes();
        match binding {
            0 => Ok(derive(&*secret, b"ravelin tee name\0", &[name, &[0]])),
            1 => Ok(derive(
                &*secret,
                b"ravelin tee measurement\0",
                &[name, &[0], tee.measurement(), &[0]],
            )),
            _ => Err(CallError::INVALID_ARGUMENT),
        }
    }
}

impl<B: Board> Uberapp for TeeKeys<B> {
    fn name(&self) -> &'static str {
        "tee-keys"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        let mut seed = self.seed.lock();
        self.board.seed(setup, &mut seed)?;
        self.mix_secret(&mut seed);
        wipe_stack();
        Ok(())
    }

    fn tee_call(&self, hypervisor: &dyn Hypervisor, tee: &dyn Tee, call: &Call) -> Reply {
        let bytes = match call.function {
            KEY => self.key(hypervisor, tee, call.arguments[2])?,
            RANDOM if *self.seed.lock() == [0; 64] => return Err(CallError::FAILED),
            RANDOM => derive(
                &*self.seed.lock(),
                b"",
                &[&self.draws.fetch_add(1, Relaxed).to_le_bytes(), &[0]],
            ),
            _ => return Err(CallError::NOT_SUPPORTED),
        };
        wipe_stack();
        call.copy_out(tee, &*bytes).map(|()| [0; 3])
    }

    fn before_reset(&self, _: &dyn Hypervisor) {
        // Its holder only hashes, so it is soon free.
        self.seed.lock().zeroize();
    }
}
