//! AES, with the CPU's instructions or else with NEON's permutations, which take constant time too.

use zeroize::Zeroize;

use crate::Block;
use crate::cpu::{Feature, with_vectors};

/// AWS-LC's `AES_KEY`: the round keys, and their number.
type Schedule = [u32; 61];
type Expand = unsafe extern "C" fn(*const u8, u32, *mut Schedule) -> i32;
type Single = unsafe extern "C" fn(*const Block, *mut Block, &Schedule);
type Cbc = unsafe extern "C" fn(*const Block, *mut Block, usize, &Schedule, &mut Block, i32);
type Ctr = unsafe extern "C" fn(*const Block, *mut Block, usize, &Schedule, &Block);

/// Routines that share a layout of the schedule. The input and the output may be the same.
struct Routines {
    expand: [Expand; 2],
    single: [Single; 2],
    cbc: Cbc,
    ctr: Ctr,
}

macro_rules! routines {
    ($($expand:ident)*, $($single:ident)*, $cbc:ident, $ctr:ident) => {{
        unsafe extern "C" {
            $(fn $expand(key: *const u8, bits: u32, into: *mut Schedule) -> i32;)*
            $(fn $single(from: *const Block, to: *mut Block, key: &Schedule);)*
            fn $cbc(
                from: *const Block, to: *mut Block, bytes: usize,
                key: &Schedule, iv: &mut Block, encrypts: i32,
            );
            fn $ctr(from: *const Block, to: *mut Block, blocks: usize, key: &Schedule, iv: &Block);
        }
        Routines { expand: [$($expand),*], single: [$($single),*], cbc: $cbc, ctr: $ctr }
    }};
}

static NEON: Routines = routines!(
    vpaes_set_decrypt_key vpaes_set_encrypt_key, vpaes_decrypt vpaes_encrypt,
    vpaes_cbc_encrypt, vpaes_ctr32_encrypt_blocks
);
static INSTRUCTIONS: Routines = routines!(
    aes_hw_set_decrypt_key aes_hw_set_encrypt_key, aes_hw_decrypt aes_hw_encrypt,
    aes_hw_cbc_encrypt, aes_hw_ctr32_encrypt_blocks
);

/// An expanded key.
#[derive(Clone)]
pub struct AesKey {
    routines: &'static Routines,
    /// For decryption and for encryption.
    schedules: [Schedule; 2],
}

impl AesKey {
    /// `None` unless the key has 16, 24 or 32 bytes.
    pub fn new(key: &[u8]) -> Option<Self> {
        if ![16, 24, 32].contains(&key.len()) {
            return None;
        }
        let routines = match Feature::AES.is_present() {
            true => &INSTRUCTIONS,
            false => &NEON,
        };
        let mut expanded = Self {
            routines,
            schedules: [[0; _]; _],
        };
        with_vectors(|| {
            for (expand, schedule) in routines.expand.iter().zip(&mut expanded.schedules) {
                // SAFETY: the CPU has these instructions, and `key` has this valid number of bits.
                unsafe { expand(key.as_ptr(), 8 * key.len() as u32, schedule) };
            }
        });
        Some(expanded)
    }

    /// Encrypts or decrypts each block alone.
    pub fn ecb(&self, encrypts: bool, blocks: &mut [Block]) {
        let way = usize::from(encrypts);
        with_vectors(|| {
            for block in blocks.iter_mut().map(core::ptr::from_mut) {
                // SAFETY: the routine has its own schedule, and touches only that block.
                unsafe { self.routines.single[way](block, block, &self.schedules[way]) };
            }
        });
    }

    /// Encrypts or decrypts in CBC, and leaves the next IV in `iv`.
    pub fn cbc(&self, encrypts: bool, iv: &mut Block, blocks: &mut [Block]) {
        let (size, at) = (size_of_val(blocks), blocks.as_mut_ptr());
        let schedule = &self.schedules[usize::from(encrypts)];
        if size != 0 {
            // SAFETY: the routine has its own schedule, and `size` bytes of whole blocks at `at`.
            with_vectors(|| unsafe {
                (self.routines.cbc)(at, at, size, schedule, iv, encrypts.into());
            });
        }
    }

    /// Applies the key stream that starts at `counter`, of which only the last 32 bits count.
    pub fn ctr32(&self, counter: &Block, blocks: &mut [Block]) {
        let (count, at) = (blocks.len(), blocks.as_mut_ptr());
        let [_, schedule] = &self.schedules;
        if count != 0 {
            // SAFETY: the routine has its own schedule, and `count` blocks at `at`.
            with_vectors(|| unsafe { (self.routines.ctr)(at, at, count, schedule, counter) });
        }
    }
}

impl Drop for AesKey {
    fn drop(&mut self) {
        self.schedules.zeroize();
    }
}
