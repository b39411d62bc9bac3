//! What the TEEs' keys and random numbers come from: two properties that the boot loader supplies.

use ravelin_tee_keys::{Board, TeeKeys};
use ravelin_uberapp_api::{Error, Hypervisor, Setup, Uberapp};
use spin::mutex::SpinMutex;
use zeroize::Zeroize;

pub static TEE_KEYS: TeeKeys<BootLoader> = TeeKeys::new(BootLoader);

static SECRET: SpinMutex<Option<[u8; 32]>> = SpinMutex::new(None);
static SEED: SpinMutex<[u8; 64]> = SpinMutex::new([0; _]);

pub fn keep(secret: Option<&[u8; 32]>, seed: &[u8; 64]) {
    if let Some(secret) = secret {
        SECRET.lock().insert([0; _]).copy_from_slice(secret);
    }
    SEED.lock().copy_from_slice(seed);
}

/// Wipes the secret and the seeds when the hypervisor fails. The core that failed may hold any lock.
pub fn wipe() {
    // SAFETY: both pointers are to statics of plain bytes. Another core may be copying them, but
    // every TEE is dead by now, so nothing uses that copy.
    unsafe {
        (*SECRET.as_mut_ptr()).zeroize();
        (*SEED.as_mut_ptr()).zeroize();
    }
    // A lock works only with the MMU on, as it is once there is a machine.
    if crate::MACHINE.is_completed() {
        TEE_KEYS.wipe();
    }
    crate::flush(&SECRET);
    crate::flush(&SEED);
    crate::flush(&TEE_KEYS);
}

pub struct BootLoader;

impl Board for BootLoader {
    fn secret(&self, into: &mut [u8; 32]) -> bool {
        let secret = SECRET.lock();
        secret.as_ref().map(|it| into.copy_from_slice(it)).is_some()
    }

    fn seed(&self, _: &dyn Setup, into: &mut [u8; 64]) -> Result<(), Error> {
        // A swap of bytes that may be unaligned is unrolled, to over a kilobyte.
        let mut seed = SEED.lock();
        into.copy_from_slice(&*seed);
        seed.fill(0);
        Ok(())
    }

    fn why_no_secret(&self) -> &'static str {
        "the boot loader must put 32 random bytes in /chosen/ravelin,device-secret"
    }
}

/// Wipes the secret before a reset.
pub struct Wiper;

impl Uberapp for Wiper {
    fn name(&self) -> &'static str {
        "secret"
    }

    fn before_reset(&self, _: &dyn Hypervisor) {
        // Its holder only copies it, so it is soon free.
        SECRET.lock().zeroize();
    }
}
