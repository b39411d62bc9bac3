//! Faults and SVC: the two that resume, and naming the rest.

use super::context::{FRAME_SIZE, copy_in};
use super::system::{self, BFAR, CFSR, MMFAR};
use super::{kernel, program, report};
use crate::Violation;
use crate::mpu::SHADOW_GUARD_SIZE;
use crate::program::RAM;

/// What the entry in `exceptions.S` pushes.
#[repr(C)]
pub struct Saved {
    handler_stack_pointer: u32,
    r4_to_r11: [u32; 8],
    exception_return: u32,
}

pub const MEMORY_FAULT: u32 = 4;
const SUPERVISOR_CALL: u32 = 11;
const FIRST_INTERRUPT: u32 = 16;

/// Bits of CFSR.
mod status {
    pub const STORE_DENIED: u32 = 1 << 7 | 1 << 1;
    pub const BUS_ADDRESS_VALID: u32 = 1 << 15;
    pub const STACKING_FAILED: u32 = 1 << 12 | 1 << 4;
    pub const UNDEFINED: u32 = 1 << 16;
}

/// The operands of the `udf` instructions that the hardener plants.
mod trap {
    pub const TASK_RETURNED: u8 = 0x02;
    pub const INDIRECT_BRANCH: u8 = 0x10;
    pub const EXCLUSIVE_STORE: u8 = 0x20;
}

const SYSTEM_SPACE: u32 = 0xe000_0000;
/// The most that the dispatcher saves for one interrupt.
const LARGEST_SHADOW_PUSH: u32 = 244;

pub extern "C" fn handle(saved: &Saved) {
    // SAFETY: the two cases that return come from hardened code, which never runs while the kernel
    // does, and nothing preempts them. All others end here.
    let kernel = unsafe { kernel() };
    let from_task = saved.exception_return & 1 << 2 != 0;
    let (context, stack_pointer) = match from_task {
        true => (
            kernel.context(kernel.scheduler.current()),
            system::task_stack_pointer(),
        ),
        false => (&kernel.handlers, saved.handler_stack_pointer),
    };
    let frame: [u32; 8] = copy_in(stack_pointer).unwrap_or_default();
    let [.., link, pc, _] = frame;
    let register = |number: u8| match usize::from(number % 16) {
        number @ 0..4 => frame[number],
        number @ 4..12 => saved.r4_to_r11[number - 4],
        12 => frame[4],
        14 => link,
        _ => stack_pointer.wrapping_add(FRAME_SIZE),
    };
    let operand = |address: u32| copy_in::<u8>(address).unwrap_or(0);
    let (exception, status) = (system::exception(), CFSR.read());
    let denied = (status & status::STORE_DENIED == status::STORE_DENIED).then(|| MMFAR.read());
    let overflowed = stack_pointer < context.stack.start && stack_pointer >= RAM.start - RAM.size();

    let (violation, address) = match denied {
        _ if overflowed
            || status & status::STACKING_FAILED != 0
            || exception >= FIRST_INTERRUPT =>
        {
            (Violation::StackOverflow, stack_pointer)
        }
        _ if exception == SUPERVISOR_CALL => {
            let value = register(operand(pc.wrapping_sub(2)));
            if context.stack.holds(value, 0) && value.is_multiple_of(4) {
                return;
            }
            let below = value < context.stack.start && value >= RAM.start - RAM.size();
            (
                if below {
                    Violation::StackOverflow
                } else {
                    Violation::StackPointer
                },
                value,
            )
        }
        Some(address) => match program().window(address, 1) {
            // Two regions serve all the granted peripherals: map this one, and retry the store.
            Some(window) if exception == MEMORY_FAULT && !kernel.windows.contains(&window.base) => {
                kernel.map_window(window);
                return CFSR.write(status);
            }
            _ if (1..=SHADOW_GUARD_SIZE).contains(&context.shadow.start.wrapping_sub(address)) => {
                let pushing = register(9).wrapping_sub(address) <= LARGEST_SHADOW_PUSH;
                (
                    if pushing {
                        Violation::StackOverflow
                    } else {
                        Violation::Store
                    },
                    address,
                )
            }
            _ if (RAM.start..program().data.start).contains(&address) => {
                (Violation::ForeignStack, address)
            }
            _ => (Violation::Store, address),
        },
        None if status & status::UNDEFINED != 0 => match operand(pc) {
            code if code & 0xf0 == trap::INDIRECT_BRANCH => {
                (Violation::IndirectBranch, register(code))
            }
            code if code & 0xf0 == trap::EXCLUSIVE_STORE => {
                (Violation::ExclusiveStore, register(code))
            }
            trap::TASK_RETURNED => (Violation::TaskReturned, 0),
            _ => (Violation::Trap, pc),
        },
        // The MPU does not cover the system registers: the bus refuses unprivileged stores there.
        None if status & status::BUS_ADDRESS_VALID != 0 => match BFAR.read() {
            address if address >= SYSTEM_SPACE => (Violation::Store, address),
            address => (Violation::Fault, address),
        },
        None => (Violation::Fault, pc),
    };
    let place = report::Place {
        pc,
        link,
        shadow_pointer: register(9),
    };
    report::violation(kernel, context, violation, address, place)
}
