//! The TPM, less its allocator and the cryptography that its platform must supply.

extern crate alloc;

use alloc::vec::Vec;

use ravelin_tpm::*;

use crate::hardware::Stub;
use crate::{any, keep, stub};

type Outcome<T = ()> = Result<T, CryptoError>;

stub!(Platform {
    fn milliseconds(&mut Self) -> u64;
    fn endorsement_seed(&mut Self) -> Outcome<Secret>;
    fn is_first_start(&Self) -> bool;
    fn firmware_version(&Self) -> u64;
});

stub!(Storage {
    fn load(&mut Self) -> Result<Option<Secret>, StorageError>;
    fn store(&mut Self, record: &[u8]) -> Result<(), StorageError>;
});

stub!(Pcrs {
    fn banks(&Self) -> &'static [Hash];
    fn pcr(&Self, bank: Hash, index: u32) -> &[u8];
    fn pcr_updates(&Self) -> u32;
    fn extendable_pcrs(&Self) -> u32;
    fn extend_pcr(&mut Self, bank: Hash, index: u32, digest: &[u8]);
});

stub!(Crypto {
    fn random(&mut Self, bytes: &mut [u8]) -> Outcome;
    fn rsa_encrypt(&mut Self, key: RsaKey, padding: Padding, data: &[u8]) -> Outcome<Vec<u8>>;
    fn rsa_decrypt(&mut Self, key: RsaKey, padding: Padding, data: &[u8]) -> Outcome<Secret>;
    fn rsa_sign(&mut Self, key: RsaKey, scheme: RsaScheme, hash: Hash, digest: &[u8]) -> Outcome<Vec<u8>>;
    fn rsa_verify(&mut Self, key: RsaKey, scheme: RsaScheme, hash: Hash, digest: &[u8], signature: &[u8]) -> Outcome;
    fn ecdsa_sign(&mut Self, curve: Curve, scalar: &[u8], digest: &[u8]) -> Outcome<Vec<u8>>;
    fn ecdsa_verify(&mut Self, curve: Curve, key: &Point, digest: &[u8], signature: &[u8]) -> Outcome;
});

// The other probes never allocate, so the linker drops it from them.
#[cfg(target_os = "none")]
#[global_allocator]
static ALLOCATOR: Stub = Stub;

// SAFETY: the program is measured, and never run.
unsafe impl core::alloc::GlobalAlloc for Stub {
    unsafe fn alloc(&self, _: core::alloc::Layout) -> *mut u8 {
        any()
    }

    unsafe fn dealloc(&self, block: *mut u8, _: core::alloc::Layout) {
        keep!(block);
    }
}

pub fn tpm() {
    let tpm: &mut Tpm<Stub> = any();
    keep!(Tpm::new(Stub), tpm.execute(any()));
}
