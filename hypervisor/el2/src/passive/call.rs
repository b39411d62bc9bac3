//! The guest's side of a call into a TEE, by our own convention or by OP-TEE's.
//!
//! It decides which thread a call or a token gets, and touches no register of the processor.

use ravelin_abi::call::{CallError, WIDE};
use ravelin_abi::tee::{self as abi, DEAD, INTERRUPTED, RESUME};

use super::thread::{Running, Saved, Stop, Stopped, Thread};
use super::token::{Pause, Token};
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It goes on, with the results.
    Done,
    /// It takes its interrupts, then runs the calling instruction again.
    Again,
}

/// A TEE, as a call needs it. Tests supply one that runs on the host.
pub trait Callee {
    fn index(&self) -> usize;
    /// Whether it gets the calls of OP-TEE's ABI.
    fn is_optee(&self) -> bool;
    /// Whether it is OP-TEE's own binary, which has tokens of its own.
    fn is_trustzone(&self) -> bool;
    fn is_dead(&self) -> bool;
    fn threads(&self) -> &[Thread];
    /// The threads for calls that can wait. The first thread may be kept for those that cannot.
    fn ordinary_threads(&self) -> &[Thread];
    /// The threads for calls by its index.
    fn direct_threads(&self) -> &[Thread];
    /// Points a thread that has never run at the binary's first instruction.
    fn prepare(&self, thread: &mut Running<'_>);
    /// Points an idle thread of OP-TEE's own binary at its entry for a call.
    fn aim(&self, saved: &mut Saved, is_yielding: bool);
    fn run(&self, saved: &mut Saved, is_interruptible: bool) -> Stop;
}

/// Makes the call in the guest's registers, if it is for a TEE. Each branch fetches the `tees`
/// itself, which makes the shortest path a few instructions shorter.
#[inline(always)]
pub fn call<'a, T: Callee + 'a>(tees: impl Fn() -> &'a [T], vcpu: &Vcpu) -> Option<Outcome> {
    let function = vcpu.x[0].get() as u32 & !WIDE;
    let index = function.wrapping_sub(abi::call(0)) as usize;
    let (tee, thread) = if let Some(tee) = tees().get(index) {
        (tee, begin(tee, tee.direct_threads(), vcpu))
    } else if function == RESUME {
        match resume(tees(), vcpu) {
            Some((tee, thread)) => (tee, Some(thread)),
            None => return Some(fail(vcpu, DEAD)),
        }
    } else {
        return call_optee(tees(), vcpu, function);
    };
    Some(match thread {
        Some(thread) => finish(vcpu, tee, thread, false),
        None if tee.is_dead() => fail(vcpu, DEAD),
        None => fail(vcpu, CallError::BUSY),
    })
}

#[inline(never)]
fn call_optee(tees: &[impl Callee], vcpu: &Vcpu, function: u32) -> Option<Outcome> {
    let is_for_optee = function >> 24 & 0x3f >= optee::FIRST_OWNER;
    let tee = tees.iter().find(|tee| is_for_optee && tee.is_optee())?;
    let (is_yielding, token) = (function & optee::FAST == 0, Token::parse(vcpu.x[3].get()));
    // To return from one of OP-TEE's own RPCs is a new call, whose token it checks itself.
    let is_optees_token = token.is_none() && tee.is_trustzone();
    let thread = if function == optee::RETURN_FROM_RPC && !is_optees_token {
        let thread = token.and_then(|token| return_from_rpc(tee, token, vcpu));
        thread.ok_or(optee::BAD_RESUME)
    } else {
        begin_optee(tee, vcpu, is_yielding).ok_or(optee::OUT_OF_THREADS)
    };
    Some(match thread {
        Ok(thread) => finish(vcpu, tee, thread, is_yielding),
        Err(_) if tee.is_dead() => answer(vcpu, [optee::NOT_AVAILABLE, 0, 0, 0]),
        Err(failure) if is_yielding => answer(vcpu, [failure, 0, 0, 0]),
        Err(_) => Outcome::Again,
    })
}

fn begin_optee<'a>(tee: &'a impl Callee, vcpu: &Vcpu, is_yielding: bool) -> Option<Running<'a>> {
    // Yielding calls may all be waiting for the supplicant, so they leave the first thread free.
    let threads = match is_yielding {
        true => tee.ordinary_threads(),
        false => tee.threads(),
    };
    let mut thread = begin(tee, threads, vcpu)?;
    if tee.is_trustzone() {
        tee.aim(thread.saved(), is_yielding);
    }
    Some(thread)
}

/// Takes a free thread, and gives it the guest's registers.
#[inline(always)]
fn begin<'a>(tee: &impl Callee, threads: &'a [Thread], vcpu: &Vcpu) -> Option<Running<'a>> {
    let mut thread = take(tee, threads)?;
    pass_arguments(vcpu, &mut thread);
    Some(thread)
}

/// Takes a free one of these threads of the TEE's.
#[inline(always)]
pub fn take<'a>(tee: &impl Callee, threads: &'a [Thread]) -> Option<Running<'a>> {
    let mut thread = threads.iter().find_map(Thread::begin)?;
    if thread.saved().identity == 0 {
        tee.prepare(&mut thread);
    }
    Some(thread)
}

fn resume<'a, T: Callee>(tees: &'a [T], vcpu: &Vcpu) -> Option<(&'a T, Running<'a>)> {
    let token = Token::parse(vcpu.x[1].get())?;
    let tee = tees.get(token.tee())?;
    Some((tee, claim(tee, token, Pause::Interrupted)?))
}

fn return_from_rpc<'a>(tee: &'a impl Callee, token: Token, vcpu: &Vcpu) -> Option<Running<'a>> {
    let Some(mut thread) = claim(tee, token, Pause::Rpc) else {
        return claim(tee, token, Pause::ForeignInterrupt);
    };
    pass_arguments(vcpu, &mut thread);
    Some(thread)
}

/// Takes the thread that waits for this token. A token of another TEE's, or for another kind of
/// pause, changes nothing.
fn claim(tee: &impl Callee, token: Token, pause: Pause) -> Option<Running<'_>> {
    if token.tee() != tee.index() || !token.is(pause) {
        return None;
    }
    tee.threads().get(token.thread())?.resume(token)
}

#[inline(always)]
fn pass_arguments(vcpu: &Vcpu, thread: &mut Running<'_>) {
    for (theirs, ours) in thread.saved().x[..8].iter_mut().zip(&vcpu.x) {
        *theirs = ours.get();
    }
}

/// Runs the thread, and tells the guest how it stopped.
#[inline(always)]
fn finish(vcpu: &Vcpu, tee: &impl Callee, thread: Running<'_>, is_yielding: bool) -> Outcome {
    let is_interruptible = vcpu.pstate.get() & IRQ_MASKED == 0;
    let pause = |thread: Running<'_>, why| thread.pause(tee.index(), why).bits().into();
    let stopped = thread.run(
        #[inline(always)]
        |saved| tee.run(saved, is_interruptible),
    );
    match stopped {
        Stopped::Returned(results) => answer(vcpu, results),
        Stopped::Dead if tee.is_optee() => answer(vcpu, [optee::NOT_AVAILABLE, 0, 0, 0]),
        Stopped::Dead => fail(vcpu, DEAD),
        Stopped::Suspended(mut thread) => {
            let [_, first, second, third, ..] = thread.saved().x;
            answer(vcpu, [first, second, third, pause(thread, Pause::Rpc)])
        }
        // Linux then lets other tasks run, which it would not between two instructions.
        Stopped::Interrupted(thread) if is_yielding => {
            let token = pause(thread, Pause::ForeignInterrupt);
            answer(vcpu, [optee::FOREIGN_INTERRUPT, 0, 0, token])
        }
        Stopped::Interrupted(thread) => {
            let token = pause(thread, Pause::Interrupted);
            if is_interruptible {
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

#[cfg(test)]
mod tests;
