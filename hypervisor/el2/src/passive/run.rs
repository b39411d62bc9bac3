//! Running a thread until it stops, and serving its exits meanwhile.

use core::fmt;
use core::sync::atomic::Ordering::SeqCst;

use aarch64_cpu::registers::{FAR_EL2, HPFAR_EL2, Readable};
use ravelin_abi::call::{CallError, WIDE};
use ravelin_abi::tee::payload;
use ravelin_hal::{Access, GuestAddress, GuestMemory, PAGE_SIZE};
use ravelin_uberapp_api::{Call, Reply};

use super::allowance::Allowance;
use super::call::Callee;
use super::lines::{self, Line, Printable};
use super::switch::{self, FIQ, IRQ, SERROR};
use super::tee::Tee;
use super::thread::{Saved, Stop};
use super::{transfer, trustzone};
use crate::boot::board;
use crate::calls::{register_value, registers};
use crate::inject::{Exception, PSTATE_EL1, entry_64};
use crate::syndrome::{Fault, Syndrome, class};
use crate::vm::VM;
use crate::{timer, vcpu};

const LONGEST_LINE: usize = 256;

#[inline(always)]
pub fn run(tee: &Tee, saved: &mut Saved, is_interruptible: bool) -> Stop {
    run_within(tee, saved, is_interruptible, &mut Allowance::default())
}

/// Runs a thread for the hypervisor itself, with the guest's interrupts held back.
#[inline(never)]
pub fn run_masked(tee: &Tee, saved: &mut Saved, allowance: &mut Allowance) -> Stop {
    run_within(tee, saved, false, allowance)
}

#[inline(always)]
fn run_within(
    tee: &Tee,
    saved: &mut Saved,
    is_interruptible: bool,
    allowance: &mut Allowance,
) -> Stop {
    loop {
        if tee.is_dead.load(SeqCst) {
            return Stop::Dead;
        }
        let cause = switch::enter(saved, tee.vttbr, is_interruptible);
        if cause == Syndrome::HYPERCALL && saved.x[0] as u32 == payload::RETURN {
            return Stop::Returned;
        }
        if let Some(stop) = serve_within(tee, saved, cause, is_interruptible, allowance) {
            return stop;
        }
    }
}

#[inline(never)]
fn serve_within(
    tee: &Tee,
    saved: &mut Saved,
    cause: u64,
    is_interruptible: bool,
    allowance: &mut Allowance,
) -> Option<Stop> {
    let stop = serve(tee, saved, cause, is_interruptible);
    allowance.charge(matches!(cause, IRQ | FIQ));
    stop.or(allowance.is_spent().then_some(Stop::Interrupted))
}

fn serve(tee: &Tee, saved: &mut Saved, cause: u64, is_interruptible: bool) -> Option<Stop> {
    let syndrome = Syndrome(cause);
    match (cause, syndrome.class()) {
        (IRQ, _) if is_interruptible => return Some(Stop::Interrupted),
        // Otherwise only EL2's timer gets through, as whichever of the two the board makes it.
        (IRQ | FIQ, _) => {
            if !board().has_tick && cause == FIQ {
                return Some(Stop::Interrupted);
            } else if cause == FIQ {
                timer::fiq(vcpu::current());
            }
        }
        (SERROR, _) => return kill(tee, saved, format_args!("a bus error")),
        (Syndrome::HYPERCALL, _) => return hypercall(tee, saved),
        (_, class::HVC64) => saved.x[0] = register_value(CallError::NOT_SUPPORTED),
        (_, class::SMC64) if tee.is_trustzone() && trustzone::is_done(saved) => {
            return Some(Stop::Returned);
        }
        (_, class::SMC64) => {
            saved.x[0] = register_value(CallError::NOT_SUPPORTED);
            saved.pc = saved.pc.wrapping_add(4);
        }
        (_, class::WAIT) => {
            saved.pc = saved.pc.wrapping_add(syndrome.instruction_size());
            return Some(Stop::Interrupted);
        }
        // The registers that stay the guest's read as zero, and ignore writes.
        (_, class::MSR) => {
            let read = saved
                .x
                .get_mut(syndrome.field(5, 5) as usize)
                .filter(|_| syndrome.field(0, 1) == 1);
            read.into_iter().for_each(|register| *register = 0);
            saved.pc = saved.pc.wrapping_add(4);
        }
        _ => return fault(tee, saved, syndrome),
    }
    None
}

fn fault(tee: &Tee, saved: &mut Saved, syndrome: Syndrome) -> Option<Stop> {
    let (address, page) = (FAR_EL2.get(), HPFAR_EL2.read(HPFAR_EL2::FIPA));
    let exception = match syndrome.class() {
        class::DATA_ABORT => Exception::DataAbort(address, syndrome.access()),
        class::INSTRUCTION_ABORT => Exception::InstructionAbort(address),
        _ => Exception::Undefined,
    };
    let was_unmapped =
        !matches!(exception, Exception::Undefined) && syndrome.fault() == Fault::Unmapped;
    if was_unmapped && tee.space.look_up(GuestAddress(page * PAGE_SIZE)).is_some() {
        // Another core was changing stage 2.
        return None;
    }
    if was_unmapped
        && emulate(
            tee,
            saved,
            syndrome,
            GuestAddress(page * PAGE_SIZE + address % PAGE_SIZE),
        )
        .is_some()
    {
        return None;
    }
    // The guest chooses the addresses in OP-TEE's messages, and must not be able to end that TEE.
    if !tee.is_optee()
        || matches!(exception, Exception::InstructionAbort(_)) && saved.pstate & 0x1c == 4
    {
        let syndrome = syndrome.0;
        return kill(
            tee,
            saved,
            format_args!("syndrome {syndrome:#x} at address {address:#x}"),
        );
    }
    let (vector, esr, far) = entry_64(exception, saved.pstate);
    let system = &mut saved.system;
    (system.esr, system.far) = (esr, far.unwrap_or(system.far));
    (system.elr, system.spsr) = (saved.pc, saved.pstate);
    (saved.pc, saved.pstate) = (system.vbar & !0x7ff | vector, PSTATE_EL1);
    None
}

/// Lets an uberapp stand in for a device, or share one out.
fn emulate(tee: &Tee, saved: &mut Saved, syndrome: Syndrome, address: GuestAddress) -> Option<()> {
    let transfer = syndrome
        .transfer()
        .filter(|_| syndrome.class() == class::DATA_ABORT)?;
    let register = saved.x.get_mut(transfer.register);
    let mask = u64::MAX >> (64 - 8 * transfer.bytes);
    let stored = (syndrome.access() == Access::Write)
        .then(|| register.as_deref().map_or(0, |value| value & mask));
    let loaded = VM.contexts().iter().find_map(|it| {
        it.uberapp
            .tee_access(it, tee, address, transfer.bytes, stored)
    })?;
    if let (None, Some(register)) = (stored, register) {
        *register = loaded & mask;
    }
    saved.pc = saved.pc.wrapping_add(syndrome.instruction_size());
    Some(())
}

pub fn kill(tee: &Tee, saved: &Saved, reason: fmt::Arguments<'_>) -> Option<Stop> {
    tee.kill();
    lines::report_fault(tee, saved.pc, reason);
    Some(Stop::Dead)
}

fn hypercall(tee: &Tee, saved: &mut Saved) -> Option<Stop> {
    let call = Call::new(
        saved.x[0] as u32 | WIDE,
        core::array::from_fn(|n| saved.x[n + 1]),
    );
    let [address, length, ..] = call.arguments;
    let reply = match call.function {
        payload::RETURN => return Some(Stop::Returned),
        payload::SUSPEND if tee.is_optee() => return Some(Stop::Suspended),
        payload::YIELD => return Some(Stop::Interrupted),
        payload::LOG | payload::LOG_APP | payload::LOG_PRIVATE | payload::PANIC => {
            let mut bytes = [0; LONGEST_LINE];
            let bytes = &mut bytes[..length.min(LONGEST_LINE as u64) as usize];
            let read = tee.read(GuestAddress(address), bytes);
            let line = match call.function {
                payload::PANIC => return kill(tee, saved, format_args!("{}", Printable(bytes))),
                payload::LOG => Line::Own,
                payload::LOG_APP => Line::App,
                _ => Line::Private,
            };
            let logged = read.map(|()| lines::write(tee, line, bytes));
            logged.map(|()| [0; 3]).map_err(|_| CallError::BAD_BUFFER)
        }
        payload::HOLDING => Ok([
            transfer::holding(tee, GuestAddress(address), length).0,
            0,
            0,
        ]),
        _ => ask_uberapps(tee, &call),
    };
    saved.x[..4].copy_from_slice(&registers(reply));
    None
}

fn ask_uberapps(tee: &Tee, call: &Call) -> Reply {
    let unsupported = Err(CallError::NOT_SUPPORTED);
    let mut replies = VM
        .contexts()
        .iter()
        .map(|context| context.uberapp.tee_call(context, tee, call));
    replies
        .find(|reply| *reply != unsupported)
        .unwrap_or(unsupported)
}
