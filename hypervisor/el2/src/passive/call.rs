//! The guest's side of a call into a TEE, by our own convention or by OP-TEE's.

use ravelin_abi::call::{CallError, WIDE};
use ravelin_abi::tee::{self as abi, DEAD, INTERRUPTED, RESUME};

use super::run::{Stop, run};
use super::tee::{self, Tee};
use super::thread::{Running, Token};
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
#[inline]
pub fn call(vcpu: &Vcpu) -> Option<Outcome> {
    let function = vcpu.x[0].get() as u32 & !WIDE;
    let index = function.wrapping_sub(abi::call(0)) as usize;
    let (tee, thread) = if let Some(tee) = tee::all().get(index) {
        (tee, begin(tee, 0, vcpu))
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
        false => (begin(tee, is_yielding.into(), vcpu), optee::OUT_OF_THREADS),
    };
    Some(match thread {
        Some(thread) => finish(vcpu, tee, thread, is_yielding),
        None if is_yielding => answer(vcpu, [failure, 0, 0, 0]),
        None => Outcome::Again,
    })
}

/// Takes a free thread, from number `first` up, and gives it the guest's registers.
#[inline(always)]
fn begin(tee: &'static Tee, first: usize, vcpu: &Vcpu) -> Option<Running<'static>> {
    let mut threads = tee.threads.iter().enumerate().skip(first);
    let (number, mut thread) =
        threads.find_map(|(number, thread)| Some((number, thread.begin()?)))?;
    if thread.saved().identity == 0 {
        tee.prepare(number, thread.saved());
    }
    pass_arguments(vcpu, &mut thread);
    Some(thread)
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
