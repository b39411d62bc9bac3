//! The calling conventions of a 32-bit TA. The records that it passes are those of a 64-bit one.

use zerocopy::IntoBytes;

use crate::machine::{Fault, Machine, Registers};

const STACK_POINTER: usize = 13;
/// Bit 0 of an address to branch to.
const THUMB: u64 = 1;

/// Converts the registers of a new entry.
pub fn prepare<M: Machine>(registers: &mut Registers<M::TaState>) {
    registers.state = M::aarch32_state(registers.pc & THUMB != 0);
    registers.pc &= !THUMB;
    registers.x[STACK_POINTER] = registers.stack;
}

/// A system call's arguments and then its number, which is in r7. The first four are in r0 to r3,
/// and r6 more are at the address in r5.
#[inline(never)]
pub fn system_call<M: Machine>(x: &[u64; 31]) -> Result<[u64; 9], Fault> {
    // The processor leaves the upper halves undefined.
    let [r0, r1, r2, r3, _, address, count, number] = core::array::from_fn(|index| x[index] as u32);
    let mut words = [r0, r1, r2, r3, 0, 0, 0, 0, number];
    let rest = &mut words[4..][..count.min(4) as usize];
    if !M::read_user(address.into(), rest.as_mut_bytes()) {
        return Err(Fault {
            syndrome: 0,
            address: address.into(),
        });
    }
    Ok(words.map(u64::from))
}
