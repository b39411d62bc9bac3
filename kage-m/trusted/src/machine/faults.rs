//! Faults and SVC. Three cases resume the program: a new stack pointer that passes its check, a
//! granted peripheral that has to be mapped, and a store that the kernel performs. The rest are
//! violations, which this file classifies.

use cortex_m::register::psp;
use ravelin_kage_abi::trap;

use super::context::{Context, FRAME_SIZE, copy_in};
use super::system::{self, CFSR, Fault};
use super::{Kernel, kernel, program, report, stores};
use crate::Violation;
use crate::mpu::SHADOW_GUARD_SIZE;

/// What the entry in `exceptions.S` pushes.
#[repr(C)]
pub struct Saved {
    handler_stack_pointer: u32,
    r4_to_r11: [u32; 8],
    exception_return: u32,
}

pub const MEMORY_FAULT: u32 = 4;
const BUS_FAULT: u32 = 5;
const SUPERVISOR_CALL: u32 = 11;
const FIRST_INTERRUPT: u32 = 16;
/// The bit of EXC_RETURN that says a task was interrupted.
const FROM_TASK: u32 = 1 << 2;

const SYSTEM_SPACE: u32 = 0xe000_0000;
/// The most that the dispatcher saves for one interrupt.
const LARGEST_SHADOW_PUSH: u32 = 244;

/// Whether the instruction at `pc` is `ldrt`, `ldrht` or `ldrbt`.
fn is_unprivileged_load(pc: u32) -> bool {
    copy_in::<[u16; 2]>(pc)
        .is_ok_and(|[first, second]| first & 0xff90 == 0xf810 && second & 0x0f00 == 0x0e00)
}

fn running(kernel: &Kernel, from_task: bool) -> &Context {
    match from_task {
        true => kernel.context(kernel.scheduler.current()),
        false => &kernel.handlers,
    }
}

pub extern "C" fn handle(saved: &Saved) {
    // SAFETY: a fault in the kernel itself never returns. The cases that do return come from
    // hardened code, so no other reference is in use, and no other entry can preempt a fault.
    let kernel = unsafe { kernel() };
    let from_task = saved.exception_return & FROM_TASK != 0;
    let stack_pointer = if from_task {
        psp::read()
    } else {
        saved.handler_stack_pointer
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
    let (exception, fault, ram) = (system::exception(), Fault::read(), program().ram);
    let stack = running(kernel, from_task).stack;
    let is_refused_store = matches!(exception, MEMORY_FAULT | BUS_FAULT)
        && stack.holds(stack_pointer, FRAME_SIZE)
        && !fault
            .status
            .any_matching_bits_set(CFSR::MSTKERR::SET + CFSR::STKERR::SET);
    let reported = fault.denied_by_mpu.or(fault.refused_by_bus);
    let performed = stores::decode(pc, register)
        .filter(|(address, _)| is_refused_store && reported == Some(*address))
        .filter(|(address, _)| program().window(*address, 1).is_none())
        .map(|(address, value)| kernel.perform_store(address, value));
    if performed == Some(Ok(())) {
        // SAFETY: the frame was pushed without a fault, inside the running stack.
        unsafe { stores::skip(stack_pointer) };
        return fault.clear();
    }
    let context = running(kernel, from_task);
    // A pointer that is far below the RAM did not get there by a stack growing.
    let is_below_stack = |pointer| (ram.start - ram.size()..context.stack.start).contains(&pointer);
    // Hardened code has an unprivileged load only as the check before `strex`.
    let store = match is_unprivileged_load(pc) {
        true => Violation::ExclusiveStore,
        false => Violation::Store,
    };

    let (violation, address) = match fault.denied_by_mpu {
        _ if is_below_stack(stack_pointer)
            || fault
                .status
                .any_matching_bits_set(CFSR::MSTKERR::SET + CFSR::STKERR::SET)
            || exception >= FIRST_INTERRUPT =>
        {
            (Violation::StackOverflow, stack_pointer)
        }
        _ if performed == Some(Err(Violation::BadRegister)) => {
            (Violation::BadRegister, reported.unwrap_or(0))
        }
        _ if exception == SUPERVISOR_CALL => {
            let value = register(operand(pc.wrapping_sub(2)));
            if context.stack.holds(value, 0) && value.is_multiple_of(4) {
                return;
            }
            match is_below_stack(value) {
                true => (Violation::StackOverflow, value),
                false => (Violation::StackPointer, value),
            }
        }
        Some(address) => match program().window(address, 1) {
            // Two regions serve all the granted peripherals: map this one, and retry the store.
            Some(window) if exception == MEMORY_FAULT && !kernel.windows.contains(&window.base) => {
                kernel.map_window(window);
                return fault.clear();
            }
            _ if (1..=SHADOW_GUARD_SIZE).contains(&context.shadow.start.wrapping_sub(address)) => {
                let pushing = register(9).wrapping_sub(address) <= LARGEST_SHADOW_PUSH;
                (
                    if pushing {
                        Violation::StackOverflow
                    } else {
                        store
                    },
                    address,
                )
            }
            _ if (ram.start..program().data.start).contains(&address) => {
                (Violation::ForeignStack, address)
            }
            _ => (store, address),
        },
        None if fault.status.is_set(CFSR::UNDEFINSTR) => match operand(pc) {
            code if code & 0xf0 == trap::INDIRECT_BRANCH => {
                (Violation::IndirectBranch, register(code))
            }
            trap::TASK_RETURNED => (Violation::TaskReturned, 0),
            trap::BAD_JUMP => (Violation::Longjmp, register(0)),
            trap::JUMP_IN_HANDLER => (Violation::WrongContext, 0),
            _ => (Violation::Trap, pc),
        },
        // The MPU does not cover the system registers: the bus refuses unprivileged stores there.
        None => match fault.refused_by_bus {
            Some(address @ SYSTEM_SPACE..) => (store, address),
            address => (Violation::Fault, address.unwrap_or(pc)),
        },
    };
    let place = report::Place {
        pc,
        link,
        shadow_pointer: register(9),
    };
    report::violation(kernel, context, violation, address, place)
}
