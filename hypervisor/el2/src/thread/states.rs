//! A thread's life, with the state of a thread that a core holds in its type.
//!
//! A free thread's next call overwrites its first registers, so a thread that was freed in the
//! middle of a call would go on with values of the guest's choosing. Only two things free one: its
//! call's return, in [`Held::run`], and [`Held::wipe`]. To drop a held thread abandons it.

use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use heapless::Vec;
use ravelin_abi::tee::MAX_THREADS;
use zerocopy::FromZeros;

use super::saved::Saved;
use super::token::{Pause, Token};
use crate::sync::{AtomicU32, UnsafeCell, contents};

const FREE: u32 = 0;
const HELD: u32 = 1;
const ABANDONED: u32 = 2;

/// What any core can see of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It can take a call.
    Free,
    /// A core holds it.
    Held,
    /// Its call waits for this token.
    Paused(Token),
    /// Its call will never finish, and only a wipe makes it usable again.
    Abandoned,
}

/// A thread. Zeros are a free one that has never run.
#[repr(C)]
pub struct Thread {
    saved: UnsafeCell<Saved>,
    /// [`FREE`], [`HELD`], [`ABANDONED`], or the token that resumes it.
    state: AtomicU32,
    /// It outlives a wipe, so that no token from before a restart comes round again soon.
    pauses: AtomicU32,
}

// SAFETY: `saved` is reached only through the one `Held` that `state` lets exist.
unsafe impl Sync for Thread {}

/// It is between calls, so the hypervisor may set any of its registers.
pub(crate) enum Idle {}
/// It is in a call, so it can only run or pause.
pub(crate) enum InCall {}
/// Its call has asked the guest for something, and takes the reply in its registers.
pub(crate) enum Suspended {}
/// It was taken whatever its state, so it can only be wiped.
pub(crate) enum Seized {}

/// The sole right to a thread in the state `S`.
#[must_use]
pub(crate) struct Held<'a, S>(&'a Thread, PhantomData<S>);

/// A thread with nothing of its last call left. Dropping it frees the thread.
pub(crate) struct Wiped<'a>(&'a Thread);

/// Why a thread gives its core back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Returned,
    Suspended,
    Interrupted,
    Dead,
}

/// What is left of a thread after each kind of [`Stop`].
pub(crate) enum Stopped<'a> {
    /// The call's results. The thread is free.
    Returned([u64; 4]),
    Suspended(Held<'a, Suspended>),
    Interrupted(Held<'a, InCall>),
    Dead,
}

impl Default for Thread {
    fn default() -> Self {
        Self {
            saved: UnsafeCell::new(Saved::new_zeroed()),
            state: AtomicU32::new(FREE),
            pauses: AtomicU32::new(0),
        }
    }
}

impl Thread {
    /// What it is doing, which another core may change at once.
    #[inline]
    pub fn status(&self) -> Status {
        let state = self.state.load(Relaxed);
        match (state, Token::parse(state.into())) {
            (_, Some(token)) => Status::Paused(token),
            (FREE, _) => Status::Free,
            (HELD, _) => Status::Held,
            _ => Status::Abandoned,
        }
    }

    /// Whether it has a call that may still go on.
    #[inline]
    pub(crate) fn is_busy(&self) -> bool {
        matches!(self.status(), Status::Held | Status::Paused(_))
    }

    #[inline(always)]
    fn take<S>(&self, from: u32) -> Option<Held<'_, S>> {
        match self.state.compare_exchange(from, HELD, Acquire, Relaxed) {
            Ok(_) => Some(Held(self, PhantomData)),
            Err(_) => None,
        }
    }

    /// Takes it if it is free.
    #[inline(always)]
    pub(crate) fn begin(&self) -> Option<Held<'_, Idle>> {
        self.take(FREE)
    }

    /// Takes it if this is the token of its present pause. The registers of the guest's call reach
    /// it only if it paused to ask for them.
    #[inline]
    pub(crate) fn resume(&self, token: Token, reply: &[u64; 8]) -> Option<Held<'_, InCall>> {
        let mut thread = self.take(token.bits())?;
        if token.is(Pause::Rpc) {
            thread.registers().set_call(*reply);
        }
        Some(thread)
    }

    /// Takes it whatever it was waiting for, unless a core holds it.
    pub(crate) fn seize(&self) -> Option<Held<'_, Seized>> {
        match self.state.load(Relaxed) {
            HELD => None,
            state => self.take(state),
        }
    }

    /// Zeros its registers even if a core holds it.
    ///
    /// # Safety
    /// No core takes it again, and a core that still holds it will not use it again.
    pub(crate) unsafe fn erase(&self) {
        // SAFETY: the caller promises that nothing else uses the registers.
        unsafe { (*contents(&self.saved)).zero() };
    }
}

impl<'a, S> Held<'a, S> {
    #[inline(always)]
    fn registers(&mut self) -> &mut Saved {
        // SAFETY: only `take` makes a `Held` from a thread, and it fails while another exists.
        unsafe { &mut *contents(&self.0.saved) }
    }

    #[inline(always)]
    fn into_thread(self) -> &'a Thread {
        ManuallyDrop::new(self).0
    }

    pub fn pc(&mut self) -> u64 {
        self.registers().pc
    }

    /// Keeps the thread for whoever brings the token.
    fn pause_for(mut self, tee: usize, pause: Pause) -> Token {
        let number = self.registers().identity as u8;
        let serial = self.0.pauses.fetch_add(1, Relaxed);
        let token = Token::new(tee, number.into(), serial, pause);
        self.into_thread().state.store(token.bits(), Release);
        token
    }
}

impl<'a> Held<'a, Idle> {
    #[inline(always)]
    pub fn saved(&mut self) -> &mut Saved {
        self.registers()
    }

    pub fn is(&self, thread: &Thread) -> bool {
        core::ptr::eq(self.0, thread)
    }

    /// Starts a call, with these as its first registers.
    #[inline(always)]
    pub fn call(mut self, call: [u64; 8]) -> Held<'a, InCall> {
        self.registers().set_call(call);
        Held(self.into_thread(), PhantomData)
    }
}

impl<'a> Held<'a, InCall> {
    /// Lets `run` run the thread, and frees it if its call returned.
    #[inline(always)]
    pub fn run(mut self, run: impl FnOnce(&mut Saved) -> Stop) -> Stopped<'a> {
        match run(self.registers()) {
            Stop::Returned => {
                let [_, first, second, third, fourth, ..] = self.registers().x;
                self.into_thread().state.store(FREE, Release);
                Stopped::Returned([first, second, third, fourth])
            }
            Stop::Suspended => Stopped::Suspended(Held(self.into_thread(), PhantomData)),
            Stop::Interrupted => Stopped::Interrupted(self),
            Stop::Dead => Stopped::Dead,
        }
    }

    /// Pauses it until `RESUME`.
    pub fn pause(self, tee: usize) -> Token {
        self.pause_for(tee, Pause::Interrupted)
    }

    /// Pauses one of OP-TEE's yielding calls until `RETURN_FROM_RPC`.
    pub fn pause_yielding(self, tee: usize) -> Token {
        self.pause_for(tee, Pause::ForeignInterrupt)
    }
}

impl Held<'_, Suspended> {
    /// Pauses it until the reply. Returns its request, and the token.
    pub fn pause(mut self, tee: usize) -> ([u64; 3], Token) {
        let [_, first, second, third, ..] = self.registers().x;
        ([first, second, third], self.pause_for(tee, Pause::Rpc))
    }
}

impl<'a> Held<'a, Seized> {
    /// Makes it a thread that has never run.
    pub fn wipe(mut self) -> Wiped<'a> {
        self.registers().zero();
        Wiped(self.into_thread())
    }
}

impl<S> Drop for Held<'_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.state.store(ABANDONED, Release);
    }
}

impl Drop for Wiped<'_> {
    fn drop(&mut self) {
        self.0.state.store(FREE, Release);
    }
}

/// Wipes and holds all of a TEE's threads, unless a core holds one. It may have wiped some by then,
/// so the TEE must be dead.
pub(crate) fn wipe_all(threads: &[Thread]) -> Option<Vec<Wiped<'_>, MAX_THREADS>> {
    let wipe = |thread| Thread::seize(thread).map(Held::wipe);
    threads.iter().map(wipe).collect()
}
