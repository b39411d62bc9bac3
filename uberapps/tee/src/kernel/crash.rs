//! The report of a TA that has died.

use zerocopy::FromBytes;

use super::ta::Ta;
use super::unwind;
use crate::elf::Width;
use crate::machine::{Fault, Log, Machine, Registers};

/// Half of the lines that the hypervisor lets through at once.
const MOST_FRAMES: usize = 16;
const INSTRUCTION_SIZE: u64 = 4;

#[cold]
#[inline(never)]
pub fn report<M: Machine>(ta: &mut Ta<M>, fault: Option<Fault>, registers: &Registers<M::TaState>) {
    let uuid = ta.uuid;
    if fault.is_none() && ta.program.lease.is_revoked() {
        return log!("TA {uuid} is ended: it or one of its libraries has a newer version");
    }
    // Where it stopped can depend on its secrets, so Linux learns only that it did.
    let ending = fault.as_ref().map_or("panicked", |_| "faulted");
    log!("TA {uuid} {ending}; the hypervisor's console says where");
    let code = registers.x[0] as u32;
    match fault {
        Some(Fault { syndrome, address }) => M::log(
            Log::Private,
            format_args!("  syndrome {syndrome:#x}, address {address:#x}"),
        ),
        None => M::log(Log::Private, format_args!("  with {code:#x}")),
    }
    for (number, address) in call_stack(ta, fault.is_some(), registers)
        .into_iter()
        .enumerate()
    {
        match ta.program.locate(address) {
            Some((module, offset)) => M::log(
                Log::Private,
                format_args!("  #{number} {module}+{offset:#x}"),
            ),
            None => M::log(Log::Private, format_args!("  #{number} {address:#x}")),
        }
    }
}

/// The instruction that ended the TA, and then each call that led there.
fn call_stack<M: Machine>(
    ta: &mut Ta<M>,
    is_fault: bool,
    registers: &Registers<M::TaState>,
) -> heapless::Vec<u64, MOST_FRAMES> {
    let before = |address: u64| address.wrapping_sub(INSTRUCTION_SIZE);
    let last = if is_fault {
        registers.pc
    } else {
        before(registers.pc)
    };
    if ta.program.width == Width::Bits32 {
        let calls = unwind::callers(&mut ta.program, &registers.x, last);
        return [last].into_iter().chain(calls).take(MOST_FRAMES).collect();
    }
    let (mut frame, link) = (registers.x[29], registers.x[30]);
    // The dev kit's stub for a panic leaves its record in x1, and the frame pointer as it was.
    if !is_fault && registers.x[1] == registers.stack {
        frame = registers.stack;
    }
    // Each frame record holds the address of the one before, which is higher, and a return address.
    let records = core::iter::from_fn(|| {
        let ([outer, returns_to], _) =
            <[u64; 2]>::read_from_prefix(ta.program.space.memory(frame)).ok()?;
        frame = if outer > frame { outer } else { 0 };
        Some(returns_to)
    });
    let mut records = records.peekable();
    // A leaf function has no record, so only the link register names its caller.
    let leaf = Some(link).filter(|link| records.peek() != Some(link));
    let calls = leaf
        .into_iter()
        .chain(records)
        .filter(|&address| address != 0);
    [last]
        .into_iter()
        .chain(calls.map(before))
        .take(MOST_FRAMES)
        .collect()
}
