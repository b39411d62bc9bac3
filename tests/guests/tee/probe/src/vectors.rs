//! Shows what this TA finds in the vector registers. Its own code is soft-float, and leaves them be.

use core::arch::asm;

use ravelin_optee_abi::{algorithm, object, syscall as number};
use ravelin_ta::Result;
use ravelin_ta::runtime::syscall;

use crate::address;

const MARK: u128 = 0x7a7a_7a7a_7a7a_7a7a_7a7a_7a7a_7a7a_7a7a;

/// Stores or loads all of them.
macro_rules! transfer {
    ($instruction:literal, $address:expr) => {
        asm!(
            ".arch_extension simd",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            concat!($instruction, " q\\n, [{at}], #16"),
            ".endr",
            at = inout(reg) $address => _,
        )
    };
}

pub fn mark() {
    let values = [MARK; 32];
    // SAFETY: it reads only `values`, and nothing else uses these registers.
    unsafe { transfer!("ldr", values.as_ptr()) };
}

/// How many are zero, plus 100 for each that is marked.
pub fn survey() -> u32 {
    let mut values = [1_u128; 32];
    // SAFETY: it writes only `values`.
    unsafe { transfer!("str", values.as_mut_ptr()) };
    let score = |&value| u32::from(value == 0) + 100 * u32::from(value == MARK);
    values.iter().map(score).sum()
}

/// Has the TEE run AES, GHASH and SHA-256.
pub fn use_cryptography() -> Result {
    let (mut key, mut gcm, mut sha, mut data) = (0_u32, 0_u32, 0_u32, [0_u8; 256]);
    let (size, at) = (data.len(), address(&mut data));
    let mut room = size as u64;
    let encrypt = [algorithm::AES_GCM, algorithm::MODE_ENCRYPT].map(|word| word as usize);
    let digest = [algorithm::SHA256, algorithm::MODE_DIGEST].map(|word| word as usize);
    // SAFETY: the TEE writes only the three handles, `data` and `room`.
    unsafe {
        syscall(
            number::CRYP_OBJ_ALLOC,
            [object::TYPE_AES as usize, 128, address(&mut key)],
        )?;
        syscall(number::CRYP_OBJ_GENERATE_KEY, [key as usize, 128])?;
        syscall(
            number::CRYP_STATE_ALLOC,
            [encrypt[0], encrypt[1], key as usize, 0, address(&mut gcm)],
        )?;
        syscall(number::AUTHENC_INIT, [gcm as usize, at, 12, 16])?;
        syscall(
            number::AUTHENC_UPDATE_PAYLOAD,
            [gcm as usize, at, size, at, address(&mut room)],
        )?;
        syscall(
            number::CRYP_STATE_ALLOC,
            [digest[0], digest[1], 0, 0, address(&mut sha)],
        )?;
        syscall(number::HASH_INIT, [sha as usize])?;
        syscall(number::HASH_UPDATE, [sha as usize, at, size])?;
        syscall(number::CRYP_STATE_FREE, [sha as usize])?;
        syscall(number::CRYP_STATE_FREE, [gcm as usize])
    }
}
