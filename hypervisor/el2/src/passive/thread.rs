//! A TEE's thread: a virtual CPU that any core may run, one at a time.

use core::cell::UnsafeCell;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ravelin_abi::tee::{MAX_TEES, MAX_THREADS};

const FREE: u32 = 0;
const RUNNING: u32 = 1;

/// The EL1 registers that a switch exchanges, in the order of `switch.S`.
#[repr(C)]
pub struct SystemRegisters {
    pub sctlr: u64,
    pub vbar: u64,
    pub elr: u64,
    pub spsr: u64,
    pub esr: u64,
    pub far: u64,
    others: [u64; 14],
}

/// All of a thread's state. Zeros are a thread that has never run.
#[repr(C, align(16))]
pub struct Saved {
    pub x: [u64; 31],
    pub pc: u64,
    pub pstate: u64,
    /// The `MPIDR_EL1` that it sees.
    pub identity: u64,
    pub system: SystemRegisters,
    /// The 32 vector registers, then `FPSR` and `FPCR`.
    pub floating_point: [u128; 33],
}

/// Names one pause of one thread. It is never a small number, which OP-TEE's own tokens are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub u32);

impl Token {
    const MARK: u32 = 1 << 31;
    const WANTS_REPLY: u32 = 1 << 30;
    const PLACES: u32 = (MAX_TEES * MAX_THREADS) as u32;

    fn new(tee: usize, thread: usize, serial: u32, wants_reply: bool) -> Self {
        let serial = serial.wrapping_mul(Self::PLACES) % Self::WANTS_REPLY;
        let flag = if wants_reply { Self::WANTS_REPLY } else { 0 };
        Self(Self::MARK | flag | serial | (tee * MAX_THREADS + thread) as u32)
    }

    /// Its TEE's index and its thread's, if it is a token at all.
    pub fn place(self) -> Option<(usize, usize)> {
        let place = (self.0 % Self::PLACES) as usize;
        (self.0 & Self::MARK != 0).then_some((place / MAX_THREADS, place % MAX_THREADS))
    }

    /// Whether the thread paused for an RPC, and takes the caller's registers when it resumes.
    pub fn wants_reply(self) -> bool {
        self.0 & Self::WANTS_REPLY != 0
    }
}

#[repr(C)]
pub struct Thread {
    saved: UnsafeCell<Saved>,
    /// [`FREE`], [`RUNNING`], or the token that resumes it.
    state: AtomicU32,
    pauses: AtomicU32,
}

// SAFETY: `saved` is reached only through the one `Running` that `state` lets exist.
unsafe impl Sync for Thread {}

/// The right to run a thread. Dropping it ends the thread's call.
pub struct Running<'a>(&'a Thread);

impl Thread {
    #[inline]
    fn take(&self, from: u32) -> Option<Running<'_>> {
        let taken = self.state.compare_exchange(from, RUNNING, Acquire, Relaxed);
        taken.is_ok().then(|| Running(self))
    }

    #[inline]
    pub fn begin(&self) -> Option<Running<'_>> {
        self.take(FREE)
    }

    pub fn resume(&self, token: Token) -> Option<Running<'_>> {
        token.place().and_then(|_| self.take(token.0))
    }

    /// Takes it whatever it was waiting for, unless a core is running it.
    pub fn seize(&self) -> Option<Running<'_>> {
        Some(self.state.load(Relaxed))
            .filter(|&state| state != RUNNING)
            .and_then(|state| self.take(state))
    }

    pub fn is_busy(&self) -> bool {
        self.state.load(Relaxed) != FREE
    }
}

impl Running<'_> {
    #[inline]
    pub fn saved(&mut self) -> &mut Saved {
        // SAFETY: this is the thread's only `Running`.
        unsafe { &mut *self.0.saved.get() }
    }

    pub fn is(&self, thread: &Thread) -> bool {
        core::ptr::eq(self.0, thread)
    }

    /// Makes it a thread that has never run.
    pub fn wipe(&mut self) {
        // SAFETY: `Saved` is all integers.
        unsafe { core::ptr::from_mut(self.saved()).write_bytes(0, 1) };
    }

    /// Keeps the thread for whoever brings the token.
    pub fn pause(mut self, tee: usize, wants_reply: bool) -> Token {
        let number = self.saved().identity as u8;
        let token = Token::new(
            tee,
            number.into(),
            self.0.pauses.fetch_add(1, Relaxed),
            wants_reply,
        );
        self.0.state.store(token.0, Release);
        core::mem::forget(self);
        token
    }
}

impl Drop for Running<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.state.store(FREE, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paused_thread_resumes_once_and_only_with_its_latest_token() {
        // SAFETY: zero is a valid value of every field.
        let thread: Thread = unsafe { core::mem::zeroed() };
        let mut running = thread.begin().unwrap();
        running.saved().identity = 31;
        assert!(thread.begin().is_none() && thread.seize().is_none());
        assert!(thread.resume(Token(RUNNING)).is_none());
        let first = running.pause(15, true);
        assert_eq!((first.place(), first.wants_reply()), (Some((15, 31)), true));
        let second = thread.resume(first).unwrap().pause(15, true);
        assert!(thread.resume(first).is_none() && thread.begin().is_none());
        drop(thread.resume(second).unwrap());
        assert!(thread.resume(second).is_none() && thread.resume(Token(FREE)).is_none());
    }
}
