//! Hypercalls, and who answers each.

use core::ops::RangeInclusive;

use ravelin_abi::call::{CallError, QUERY_UID, SMCCC_VERSION, UID, WIDE};
use ravelin_abi::status::{ABI_VERSION, VERSION};
use ravelin_uberapp_api::{Call, Error, Reply};
use spin::Once;

use crate::passive::{self, Outcome};
use crate::syndrome::Syndrome;
use crate::vcpu::Vcpu;
use crate::vm::{MAX_UBERAPPS, VM};

/// Version 1.1 keeps registers from 4 up.
const SMCCC_1_1: u64 = 0x1_0001;

const VERSION_RESULTS: [u64; 4] = [0, ABI_VERSION, 0, 0];

/// Ranges of functions, each with the index of its uberapp.
pub struct Claims([Once<(RangeInclusive<u32>, usize)>; MAX_UBERAPPS]);

impl Claims {
    pub const fn new() -> Self {
        Self([const { Once::new() }; _])
    }

    fn iter(&self) -> impl Iterator<Item = &(RangeInclusive<u32>, usize)> {
        self.0.iter().map_while(Once::get)
    }

    pub fn add(&self, new: RangeInclusive<u32>, owner: usize) -> Result<(), Error> {
        if self
            .iter()
            .any(|(old, _)| old.start() <= new.end() && new.start() <= old.end())
        {
            return Err(Error::Taken);
        }
        let free = self.0.get(self.iter().count()).ok_or(Error::Full)?;
        free.call_once(|| (new, owner));
        Ok(())
    }

    fn owner(&self, function: u32) -> Option<usize> {
        self.iter()
            .find(|(range, _)| range.contains(&function))
            .map(|&(_, owner)| owner)
    }
}

/// Answers `hvc #0`.
pub extern "C" fn hypercall(vcpu: &Vcpu) {
    vcpu.call_exits.count();
    match vcpu.x[0].get() as u32 & !WIDE {
        VERSION => vcpu.set_results(VERSION_RESULTS),
        _ => pass_on(vcpu),
    }
}

/// If the call must be made again, it leaves the program counter at the `hvc`.
#[inline(never)]
fn pass_on(vcpu: &Vcpu) {
    match passive::call(passive::all, vcpu) {
        Some(Outcome::Done) => {}
        Some(Outcome::Again) => vcpu.pc.set(vcpu.pc.get().wrapping_sub(4)),
        None => answer_in_registers(vcpu),
    }
}

#[inline(never)]
fn answer_in_registers(vcpu: &Vcpu) {
    let arguments = core::array::from_fn(|n| vcpu.x[n + 1].get());
    vcpu.set_results(answer(vcpu.x[0].get() as u32, arguments));
}

/// Answers `smc`, or a store to the doorbell's direct word.
pub fn trapped_call(vcpu: &Vcpu, syndrome: Syndrome) {
    vcpu.call_exits.count();
    vcpu.narrow_arguments();
    // These trap before their instruction, and `hvc` after its own.
    let pc = vcpu.pc.get();
    vcpu.pc.set(pc.wrapping_add(4));
    pass_on(vcpu);
    if vcpu.pc.get() != pc {
        vcpu.pc.set(pc);
        vcpu.skip(syndrome);
    }
}

/// The calls that say what is running.
fn identify(function: u32) -> Option<[u64; 4]> {
    match function & !WIDE {
        VERSION => Some(VERSION_RESULTS),
        SMCCC_VERSION => Some([SMCCC_1_1, 0, 0, 0]),
        QUERY_UID => Some(UID.map(u64::from)),
        _ => None,
    }
}

/// Registers 0 to 3 after a call that is not for a TEE.
#[inline(never)]
pub fn answer(function: u32, arguments: [u64; 6]) -> [u64; 4] {
    identify(function).unwrap_or_else(|| {
        let call = Call::new(function, arguments);
        let context = VM
            .claims
            .owner(call.function)
            .and_then(|owner| VM.contexts().get(owner));
        let reply = context.map(|context| context.uberapp.hypercall(context, &call));
        registers(reply.unwrap_or(Err(CallError::NOT_SUPPORTED)))
    })
}

pub fn registers(reply: Reply) -> [u64; 4] {
    match reply {
        Ok([first, second, third]) => [0, first, second, third],
        Err(error) => [register_value(error), 0, 0, 0],
    }
}

pub fn register_value(error: CallError) -> u64 {
    i64::from(error.0).cast_unsigned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_has_at_most_one_owner() {
        let claims = Claims::new();
        claims.add(10..=19, 1).unwrap();
        assert_eq!(claims.add(0..=10, 2), Err(Error::Taken));
        claims.add(20..=20, 2).unwrap();
        assert_eq!(
            [9, 19, 20].map(|n| claims.owner(n)),
            [None, Some(1), Some(2)]
        );
    }
}
