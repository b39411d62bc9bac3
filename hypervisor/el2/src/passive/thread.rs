//! A TEE's thread: a virtual CPU that any core may run, one at a time.
//!
//! A free thread's next call overwrites its first registers, so a thread that was freed in the
//! middle of a call would go on with values of the guest's choosing. Only two things free one:
//! its call's return, in [`Running::run`], and [`Running::wipe`].

use core::cell::UnsafeCell;
use core::mem::ManuallyDrop;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use heapless::Vec;
use ravelin_abi::tee::MAX_THREADS;

use super::token::{Pause, Token};

const FREE: u32 = 0;
const RUNNING: u32 = 1;
/// Its call will never finish, and only a wipe makes it usable again.
const ABANDONED: u32 = 2;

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

/// Why a thread gives its core back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Returned,
    Suspended,
    Interrupted,
    Dead,
}

/// What is left of a thread after each kind of [`Stop`].
pub enum Stopped<'a> {
    /// The call's results. The thread is free.
    Returned([u64; 4]),
    Suspended(Running<'a>),
    Interrupted(Running<'a>),
    Dead,
}

/// Zeros are a free thread that has never run.
#[repr(C)]
pub struct Thread {
    saved: UnsafeCell<Saved>,
    /// [`FREE`], [`RUNNING`], [`ABANDONED`], or the token that resumes it.
    state: AtomicU32,
    /// It outlives a wipe, so that no token from before a restart comes round again soon.
    pauses: AtomicU32,
}

// SAFETY: `saved` is reached only through the one `Running` that `state` lets exist.
unsafe impl Sync for Thread {}

/// The right to run a thread. Dropping it abandons the thread's call, and does not free the thread.
#[must_use]
pub struct Running<'a>(&'a Thread);

/// A thread with nothing of its last call left. Dropping it frees the thread.
pub struct Wiped<'a>(&'a Thread);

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

    /// Takes it if this is the token of its present pause.
    pub fn resume(&self, token: Token) -> Option<Running<'_>> {
        self.take(token.bits())
    }

    /// Takes it whatever it was waiting for, unless a core is running it.
    pub fn seize(&self) -> Option<Running<'_>> {
        Some(self.state.load(Relaxed))
            .filter(|&state| state != RUNNING)
            .and_then(|state| self.take(state))
    }

    /// Whether it has a call that may still go on.
    pub fn is_busy(&self) -> bool {
        !matches!(self.state.load(Relaxed), FREE | ABANDONED)
    }

    pub fn is_abandoned(&self) -> bool {
        self.state.load(Relaxed) == ABANDONED
    }

    /// Zeros its registers even if a core holds it.
    ///
    /// # Safety
    /// Its TEE is dead for good, and a core that still holds it will not use it again.
    pub unsafe fn erase(&self) {
        // SAFETY: `Saved` is all integers, and the caller promises that nothing else uses it.
        unsafe { self.saved.get().write_bytes(0, 1) };
    }
}

impl<'a> Running<'a> {
    #[inline]
    pub fn saved(&mut self) -> &mut Saved {
        // SAFETY: this is the thread's only `Running`.
        unsafe { &mut *self.0.saved.get() }
    }

    pub fn is(&self, thread: &Thread) -> bool {
        core::ptr::eq(self.0, thread)
    }

    /// Lets `run` run the thread, and frees it if its call returned.
    #[inline(always)]
    pub fn run(mut self, run: impl FnOnce(&mut Saved) -> Stop) -> Stopped<'a> {
        match run(self.saved()) {
            Stop::Returned => {
                let [_, first, second, third, fourth, ..] = self.saved().x;
                self.leave(FREE);
                Stopped::Returned([first, second, third, fourth])
            }
            Stop::Suspended => Stopped::Suspended(self),
            Stop::Interrupted => Stopped::Interrupted(self),
            Stop::Dead => Stopped::Dead,
        }
    }

    /// Makes it a thread that has never run.
    pub fn wipe(mut self) -> Wiped<'a> {
        // SAFETY: `Saved` is all integers.
        unsafe { core::ptr::from_mut(self.saved()).write_bytes(0, 1) };
        Wiped(ManuallyDrop::new(self).0)
    }

    /// Keeps the thread for whoever brings the token.
    pub fn pause(mut self, tee: usize, pause: Pause) -> Token {
        let number = self.saved().identity as u8;
        let serial = self.0.pauses.fetch_add(1, Relaxed);
        let token = Token::new(tee, number.into(), serial, pause);
        self.leave(token.bits());
        token
    }

    #[inline]
    fn leave(self, state: u32) {
        ManuallyDrop::new(self).0.state.store(state, Release);
    }
}

impl Drop for Running<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.state.store(ABANDONED, Release);
    }
}

impl Drop for Wiped<'_> {
    fn drop(&mut self) {
        self.0.state.store(FREE, Release);
    }
}

/// Wipes and holds all of a TEE's threads, unless a core is running one. It may have wiped some by
/// then, so the TEE must be dead.
pub fn wipe_all(threads: &[Thread]) -> Option<Vec<Wiped<'_>, MAX_THREADS>> {
    let wipe = |thread| Thread::seize(thread).map(Running::wipe);
    threads.iter().map(wipe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thread() -> Thread {
        // SAFETY: zero is a valid value of every field.
        unsafe { core::mem::zeroed() }
    }

    #[test]
    fn a_paused_thread_resumes_once_and_only_with_its_latest_token() {
        let thread = thread();
        let mut running = thread.begin().unwrap();
        running.saved().identity = 31;
        assert!(thread.begin().is_none() && thread.seize().is_none());
        let first = running.pause(15, Pause::Rpc);
        assert!((first.tee(), first.thread()) == (15, 31) && first.is(Pause::Rpc));
        let second = thread.resume(first).unwrap().pause(15, Pause::Rpc);
        assert!(thread.resume(first).is_none() && thread.begin().is_none());
        thread.resume(second).unwrap().run(|_| Stop::Returned);
        assert!(thread.resume(second).is_none() && thread.begin().is_some());
    }

    #[test]
    fn no_state_of_a_thread_passes_for_a_token() {
        assert!([FREE, RUNNING, ABANDONED].map(|it| Token::parse(it.into())) == [None; 3]);
    }

    #[test]
    fn a_call_that_did_not_return_keeps_its_thread_until_a_wipe() {
        for stop in [Stop::Interrupted, Stop::Suspended, Stop::Dead] {
            let thread = thread();
            let mut running = thread.begin().unwrap();
            running.saved().pc = 4;
            running.run(|_| stop);
            assert!(thread.begin().is_none() && !thread.is_busy());
            thread.seize().unwrap().wipe();
            assert_eq!(thread.begin().unwrap().saved().pc, 0);
        }
    }

    #[test]
    fn a_restart_that_meets_a_running_thread_frees_no_call() {
        let threads = [thread(), thread()];
        let mut paused = threads[0].begin().unwrap();
        paused.saved().pc = 4;
        let token = paused.pause(0, Pause::Interrupted);
        let _running = threads[1].begin().unwrap();
        assert!(wipe_all(&threads).is_none() && threads[0].resume(token).is_none());
        assert_eq!(threads[0].begin().unwrap().saved().pc, 0);
    }
}
