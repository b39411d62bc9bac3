//! Hypercalls, and who answers each.

use core::ops::RangeInclusive;

use ravelin_abi::call::{CallError, QUERY_UID, SMCCC_VERSION, UID, WIDE};
use ravelin_abi::status::{ABI_VERSION, VERSION};
use ravelin_uberapp_api::{Call, Error};
use spin::Once;

use crate::vcpu::Vcpu;
use crate::vm::{MAX_UBERAPPS, VM};

/// Version 1.1 keeps registers from 4 up.
const SMCCC_1_1: u64 = 0x1_0001;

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
    let results = answer(vcpu.x[0].get() as u32, || {
        core::array::from_fn(|n| vcpu.x[n + 1].get())
    });
    for (register, result) in vcpu.x.iter().zip(results) {
        register.set(result);
    }
}

/// Registers 0 to 3 after a call. The calls that say what is running take no arguments.
#[inline]
pub fn answer(function: u32, arguments: impl FnOnce() -> [u64; 6]) -> [u64; 4] {
    match function & !WIDE {
        VERSION => [0, ABI_VERSION, 0, 0],
        SMCCC_VERSION => [SMCCC_1_1, 0, 0, 0],
        QUERY_UID => UID.map(u64::from),
        _ => ask_uberapp(&Call::new(function, arguments())),
    }
}

fn ask_uberapp(call: &Call) -> [u64; 4] {
    let context = VM
        .claims
        .owner(call.function)
        .and_then(|owner| VM.contexts().get(owner));
    match context.map(|context| context.uberapp.hypercall(context, call)) {
        Some(Ok([first, second, third])) => [0, first, second, third],
        Some(Err(error)) => [register_value(error), 0, 0, 0],
        None => [register_value(CallError::NOT_SUPPORTED), 0, 0, 0],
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
