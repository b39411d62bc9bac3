//! The services for Linux's own drivers: the list of what they can bind to, and random numbers.

use alloc::vec::Vec;

use ravelin_optee_abi::devices::*;
use ravelin_optee_abi::ta::{self, MEMREF_INOUT, MEMREF_OUTPUT, NONE, VALUE_OUTPUT};
use ravelin_optee_abi::{Error, Result};

use super::arguments::Arguments;
use super::context::Context;
use crate::crypto;
use crate::elf::Elf;
use crate::machine::Machine;

/// The most that Linux's driver asks for at once.
const MAX_RANDOM_SIZE: u64 = 4096;
/// Bytes a second. Zero means that a caller never has to wait.
const RANDOM_RATE: u64 = 0;
/// Bits of entropy in 1024. They are stretched from a seed, so Linux should prefer a hardware source.
const RANDOM_QUALITY: u64 = 512;

/// Lists the random-number service, and the built-in TAs whose flags ask for this stage of the boot.
#[inline(never)]
pub fn enumerate<M: Machine>(
    Context { services, thread }: Context<M>,
    command: u32,
    arguments: &mut Arguments,
) -> Result {
    const STAGES: u32 =
        ta::DEVICE_ENUM | ta::DEVICE_ENUM_SUPP | ta::DEVICE_ENUM_TEE_STORAGE_PRIVATE;
    let stages: &[u32] = match command {
        GET_DEVICES => &[ta::DEVICE_ENUM],
        // Storage needs the supplicant, and no RPMB.
        GET_DEVICES_SUPP => &[ta::DEVICE_ENUM_SUPP, ta::DEVICE_ENUM_TEE_STORAGE_PRIVATE],
        GET_DEVICES_RPMB => &[],
        _ => return Err(Error::NOT_IMPLEMENTED),
    };
    crypto::require(arguments.raw.kinds() == [MEMREF_OUTPUT, NONE, NONE, NONE])?;
    let built_in = &services.config.built_in;
    let mut listed: Vec<[u8; 16]> = M::try_vec(built_in.len() + 1)?;
    if command == GET_DEVICES && services.random.fill(&mut []).is_ok() {
        listed.push(RNG.0);
    }
    for (uuid, file) in built_in {
        let head = Elf::parse(file).ok().and_then(|elf| elf.head());
        if head.is_some_and(|head| stages.contains(&(head.flags & STAGES))) {
            listed.push(uuid.0);
        }
    }
    // Linux asks for the size first, with no buffer.
    arguments.raw.values[0][1] = size_of_val(&listed[..]) as u64;
    match &arguments.buffers[0] {
        Some(output) => output.write(&thread.rpc.ram, listed.as_flattened()),
        None => listed.is_empty().then_some(()).ok_or(Error::SHORT_BUFFER),
    }
}

#[inline(never)]
pub fn random<M: Machine>(
    Context { services, thread }: Context<M>,
    command: u32,
    arguments: &mut Arguments,
) -> Result {
    match (command, arguments.raw.kinds(), &arguments.buffers) {
        (GET_ENTROPY, [MEMREF_INOUT, NONE, NONE, NONE], [Some(output), ..]) => {
            let size = arguments.raw.values[0][1];
            if size > MAX_RANDOM_SIZE {
                return Err(Error::NOT_SUPPORTED);
            }
            let mut bytes = crypto::Bytes::from(M::try_vec(size as usize)?);
            bytes.resize(size as usize, 0);
            services.random.fill(&mut bytes)?;
            output.write(&thread.rpc.ram, &bytes)
        }
        (GET_RNG_INFO, [VALUE_OUTPUT, NONE, NONE, NONE], _) => {
            arguments.raw.values[0] = [RANDOM_RATE, RANDOM_QUALITY];
            Ok(())
        }
        (GET_ENTROPY | GET_RNG_INFO, ..) => Err(Error::BAD_PARAMETERS),
        _ => Err(Error::NOT_IMPLEMENTED),
    }
}
