//! The guest's side of a call into a TEE, by our own convention or by OP-TEE's: which thread a call
//! or a token gets, and what the guest is told when that thread stops.

use ravelin_abi::call::{CallError, WIDE};
use ravelin_abi::tee::{self as abi, DEAD, INTERRUPTED, RESUME};

use super::allowance::Allowance;
use super::run::run;
use super::trustzone;
use crate::hypervisor::Hypervisor;
use crate::platform::Platform;
use crate::pstate::PSTATE;
use crate::tee::Tee;
use crate::thread::{Held, InCall, Pause, Stopped, Token};
use crate::vcpu::{Frame, status};

// The SMC Calling Convention's function identifier.
tock_registers::register_bitfields![u32,
    FUNCTION [
        IS_FAST OFFSET(31) NUMBITS(1) [],
        OWNER OFFSET(24) NUMBITS(6) [],
    ],
];

/// OP-TEE's numbers.
mod optee {
    /// The owners of functions from here up are trusted operating systems.
    pub const FIRST_OWNER: u32 = 50;
    pub const RETURN_FROM_RPC: u32 = 0x3200_0003;
    pub const OUT_OF_THREADS: u64 = 1;
    pub const BAD_RESUME: u64 = 3;
    pub const NOT_AVAILABLE: u64 = 7;
    pub const FOREIGN_INTERRUPT: u64 = 0xffff_0004;
}

/// What the guest does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It goes on, with the results.
    Done,
    /// It takes its interrupts, then runs the calling instruction again.
    Again,
}

/// Makes the call in the guest's registers, if it is for a TEE.
#[inline(always)]
pub fn call<P: Platform>(hypervisor: &Hypervisor<P>, frame: &mut Frame) -> Option<Outcome> {
    let function = frame.x[0] as u32 & !WIDE;
    let index = function.wrapping_sub(abi::call(0)) as usize;
    let (tee, thread) = if let Some(tee) = hypervisor.tees().get(index) {
        match tee.take(tee.direct_threads) {
            Some(thread) => (tee, thread.call(frame.call())),
            None if tee.is_dead() => return Some(fail(frame, DEAD)),
            None => return Some(fail(frame, CallError::BUSY)),
        }
    } else if function == RESUME {
        match resume(hypervisor, frame) {
            Some(resumed) => resumed,
            None => return Some(fail(frame, DEAD)),
        }
    } else {
        return call_optee(hypervisor, frame, function);
    };
    Some(finish(hypervisor, frame, tee, thread, false))
}

#[inline(never)]
fn resume<'a, P: Platform>(
    hypervisor: &'a Hypervisor<P>,
    frame: &Frame,
) -> Option<(&'a Tee<P>, Held<'a, InCall>)> {
    let token = Token::parse(frame.x[1]).filter(|token| token.is(Pause::Interrupted))?;
    let tee = hypervisor.tees().get(token.tee())?;
    let thread = tee.threads.get(token.thread())?;
    Some((tee, thread.resume(token, &frame.call())?))
}

#[inline(never)]
fn call_optee<P: Platform>(
    hypervisor: &Hypervisor<P>,
    frame: &mut Frame,
    function: u32,
) -> Option<Outcome> {
    if FUNCTION::OWNER.read(function) < optee::FIRST_OWNER {
        return None;
    }
    let (tee, token) = (hypervisor.optee()?, Token::parse(frame.x[3]));
    let is_yielding = !FUNCTION::IS_FAST.is_set(function);
    // To return from one of OP-TEE's own RPCs is a new call, whose token it checks itself.
    let is_optees_token = token.is_none() && tee.is_trustzone();
    let thread = if function == optee::RETURN_FROM_RPC && !is_optees_token {
        let thread = token.and_then(|token| return_from_rpc(tee, token, frame));
        thread.ok_or(optee::BAD_RESUME)
    } else {
        begin_optee(tee, frame, is_yielding).ok_or(optee::OUT_OF_THREADS)
    };
    Some(match thread {
        Ok(thread) => finish(hypervisor, frame, tee, thread, is_yielding),
        Err(_) if tee.is_dead() => answer(frame, [optee::NOT_AVAILABLE, 0, 0, 0]),
        Err(failure) if is_yielding => answer(frame, [failure, 0, 0, 0]),
        Err(_) => Outcome::Again,
    })
}

#[inline(always)]
fn begin_optee<'a, P: Platform>(
    tee: &'a Tee<P>,
    frame: &Frame,
    is_yielding: bool,
) -> Option<Held<'a, InCall>> {
    // Yielding calls may all be waiting for the supplicant, so they leave the first thread free.
    let mut thread = tee.take(match is_yielding {
        true => tee.ordinary_threads,
        false => tee.threads,
    })?;
    if tee.is_trustzone() {
        trustzone::aim(tee, &mut thread, is_yielding);
    }
    Some(thread.call(frame.call()))
}

/// Takes the thread that waits for this token. The thread is looked for only among this TEE's, so a
/// token of another TEE's, or one for `RESUME`, changes nothing.
#[inline(always)]
fn return_from_rpc<'a, P: Platform>(
    tee: &'a Tee<P>,
    token: Token,
    frame: &Frame,
) -> Option<Held<'a, InCall>> {
    if token.is(Pause::Interrupted) {
        return None;
    }
    let thread = tee.threads.get(token.thread())?;
    thread.resume(token, &frame.call())
}

/// Runs the thread, and tells the guest how it stopped.
#[inline(always)]
fn finish<P: Platform>(
    hypervisor: &Hypervisor<P>,
    frame: &mut Frame,
    tee: &Tee<P>,
    thread: Held<'_, InCall>,
    is_yielding: bool,
) -> Outcome {
    let is_interruptible = !PSTATE::I.is_set(frame.pstate);
    let stopped = thread.run(
        #[inline(always)]
        |saved| {
            run(
                hypervisor,
                tee,
                saved,
                is_interruptible,
                &mut Allowance::default(),
            )
        },
    );
    match stopped {
        Stopped::Returned(results) => answer(frame, results),
        Stopped::Dead if tee.is_optee() => answer(frame, [optee::NOT_AVAILABLE, 0, 0, 0]),
        Stopped::Dead => fail(frame, DEAD),
        Stopped::Suspended(thread) => {
            let ([first, second, third], token) = thread.pause(tee.index);
            answer(frame, [first, second, third, token.bits().into()])
        }
        // Linux then lets other tasks run, which it would not between two instructions.
        Stopped::Interrupted(thread) if is_yielding => {
            let token = thread.pause_yielding(tee.index).bits().into();
            answer(frame, [optee::FOREIGN_INTERRUPT, 0, 0, token])
        }
        Stopped::Interrupted(thread) => {
            let token = thread.pause(tee.index).bits().into();
            if is_interruptible {
                answer(frame, [RESUME.into(), token, 0, 0]);
                Outcome::Again
            } else {
                answer(frame, [status(INTERRUPTED), token, 0, 0])
            }
        }
    }
}

#[inline(always)]
fn answer(frame: &mut Frame, results: [u64; 4]) -> Outcome {
    frame.set_results(results);
    Outcome::Done
}

#[inline(always)]
fn fail(frame: &mut Frame, error: CallError) -> Outcome {
    answer(frame, [status(error), 0, 0, 0])
}
