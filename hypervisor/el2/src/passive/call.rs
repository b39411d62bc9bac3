//! The guest's side of a call into a TEE, by our own convention or by OP-TEE's.

use ravelin_abi::call::{CallError, WIDE};
use ravelin_abi::tee::{self as abi, DEAD, INTERRUPTED, RESUME, payload};

use super::allowance::Allowance;
use super::run::{Stop, kill, run, run_masked};
use super::tee::{self, Tee};
use super::thread::{Running, Thread, Token};
use super::trustzone;
use crate::calls::register_value;
use crate::vcpu::Vcpu;

const IRQ_MASKED: u64 = 1 << 7;

/// OP-TEE's numbers.
mod optee {
    pub const FAST: u32 = 1 << 31;
    /// The owners of functions from here up are trusted operating systems.
    pub const FIRST_OWNER: u32 = 50;
    pub const RETURN_FROM_RPC: u32 = 0x3200_0003;
    pub const OUT_OF_THREADS: u64 = 1;
    pub const BAD_RESUME: u64 = 3;
    pub const NOT_AVAILABLE: u64 = 7;
    pub const FOREIGN_INTERRUPT: u64 = 0xffff_0004;
}

/// What the guest does next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// It goes on, with the results.
    Done,
    /// It takes its interrupts, then runs the calling instruction again.
    Again,
}

/// Makes the call in the guest's registers, if it is for a TEE.
#[inline(always)]
pub fn call(vcpu: &Vcpu) -> Option<Outcome> {
    let function = vcpu.x[0].get() as u32 & !WIDE;
    let index = function.wrapping_sub(abi::call(0)) as usize;
    let (tee, thread) = if let Some(tee) = tee::all().get(index) {
        (tee, begin(tee, tee.direct, vcpu))
    } else if function == RESUME {
        match resume(Token(vcpu.x[1].get() as u32), vcpu) {
            Some((tee, thread)) => (tee, Some(thread)),
            None => return Some(fail(vcpu, DEAD)),
        }
    } else {
        return call_optee(vcpu, function);
    };
    Some(match thread {
        Some(thread) => finish(vcpu, tee, thread, false),
        None => fail(vcpu, CallError::BUSY),
    })
}

#[inline(never)]
fn call_optee(vcpu: &Vcpu, function: u32) -> Option<Outcome> {
    let tee = tee::optee().filter(|_| function >> 24 & 0x3f >= optee::FIRST_OWNER)?;
    let (is_yielding, token) = (function & optee::FAST == 0, Token(vcpu.x[3].get() as u32));
    let (thread, failure) = match function == optee::RETURN_FROM_RPC && token.place().is_some() {
        true => (
            resume(token, vcpu)
                .filter(|(it, _)| it.is_optee())
                .map(|(_, it)| it),
            optee::BAD_RESUME,
        ),
        // Yielding calls may all be waiting for the supplicant, so they leave the first thread free.
        false => {
            let mut thread = begin(
                tee,
                if is_yielding {
                    tee.ordinary
                } else {
                    tee.threads
                },
                vcpu,
            );
            if let Some(thread) = thread.as_mut().filter(|_| tee.is_trustzone()) {
                trustzone::aim(thread.saved(), is_yielding);
            }
            (thread, optee::OUT_OF_THREADS)
        }
    };
    Some(match thread {
        Some(thread) => finish(vcpu, tee, thread, is_yielding),
        None if is_yielding => answer(vcpu, [failure, 0, 0, 0]),
        None => Outcome::Again,
    })
}

/// Takes a free thread, and gives it the guest's registers.
#[inline(always)]
fn begin(tee: &Tee, threads: &'static [Thread], vcpu: &Vcpu) -> Option<Running<'static>> {
    let mut thread = take(tee, threads)?;
    pass_arguments(vcpu, &mut thread);
    Some(thread)
}

#[inline(always)]
fn take(tee: &Tee, threads: &'static [Thread]) -> Option<Running<'static>> {
    let mut thread = threads.iter().find_map(Thread::begin)?;
    if thread.saved().identity == 0 {
        tee.prepare(&mut thread);
    }
    Some(thread)
}

/// Runs a TEE on this core for one of its own interrupts. False if it is dead, as it is if it spends
/// the allowance: nothing would resume it.
pub fn interrupt_tee(index: usize, number: u32, allowance: &mut Allowance) -> bool {
    let Some(tee) = tee::all().get(index) else {
        return false;
    };
    // Another core has the thread for at most that long, or for a restart.
    let mut thread = loop {
        if let Some(thread) = take(tee, &tee.threads[..1]) {
            break thread;
        }
        core::hint::spin_loop();
    };
    let saved = thread.saved();
    saved.x[..8].copy_from_slice(&[payload::INTERRUPT.into(), number.into(), 0, 0, 0, 0, 0, 0]);
    allowance.charge(false);
    let stop = loop {
        // A handler that yields has nobody to yield to.
        match run_masked(tee, saved, allowance) {
            Stop::Interrupted if !allowance.is_spent() => {}
            stop => break stop,
        }
    };
    if stop == Stop::Interrupted {
        kill(
            tee,
            saved,
            format_args!("it did not finish with interrupt {number}"),
        );
    }
    stop == Stop::Returned
}

fn resume(token: Token, vcpu: &Vcpu) -> Option<(&'static Tee, Running<'static>)> {
    let (tee, number) = token.place()?;
    let tee = tee::all().get(tee)?;
    let mut thread = tee.threads.get(number)?.resume(token)?;
    if token.wants_reply() {
        pass_arguments(vcpu, &mut thread);
    }
    Some((tee, thread))
}

#[inline(always)]
fn pass_arguments(vcpu: &Vcpu, thread: &mut Running<'_>) {
    for (theirs, ours) in thread.saved().x[..8].iter_mut().zip(&vcpu.x) {
        *theirs = ours.get();
    }
}

/// Runs the thread, and tells the guest how it stopped.
#[inline(always)]
fn finish(vcpu: &Vcpu, tee: &Tee, mut thread: Running<'_>, is_yielding: bool) -> Outcome {
    let is_interruptible = vcpu.pstate.get() & IRQ_MASKED == 0;
    let stop = run(tee, thread.saved(), is_interruptible);
    let [_, first, second, third, fourth, ..] = thread.saved().x;
    match stop {
        Stop::Returned => answer(vcpu, [first, second, third, fourth]),
        Stop::Dead if tee.is_optee() => answer(vcpu, [optee::NOT_AVAILABLE, 0, 0, 0]),
        Stop::Dead => fail(vcpu, DEAD),
        Stop::Suspended => answer(
            vcpu,
            [first, second, third, thread.pause(tee.index, true).0.into()],
        ),
        Stop::Interrupted => {
            let token = thread.pause(tee.index, false).0.into();
            if is_yielding {
                // Linux then lets other tasks run, which it would not between two instructions.
                answer(vcpu, [optee::FOREIGN_INTERRUPT, 0, 0, token])
            } else if is_interruptible {
                answer(vcpu, [RESUME.into(), token, 0, 0]);
                Outcome::Again
            } else {
                answer(vcpu, [register_value(INTERRUPTED), token, 0, 0])
            }
        }
    }
}

#[inline(always)]
fn answer(vcpu: &Vcpu, results: [u64; 4]) -> Outcome {
    vcpu.set_results(results);
    Outcome::Done
}

fn fail(vcpu: &Vcpu, error: CallError) -> Outcome {
    answer(vcpu, [register_value(error), 0, 0, 0])
}
