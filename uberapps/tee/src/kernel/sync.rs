//! Locks. A holder may be stopped at any time, so every waiter hands its core back to Linux.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use ravelin_abi::tee::MAX_THREADS;
use ravelin_optee_abi::{Error, Result};

use crate::hypervisor;
use crate::thread::Thread;

/// For short work with no RPC in it.
pub type SpinLock<T> = spin::mutex::SpinMutex<T, GiveWay>;

pub struct GiveWay;

impl spin::RelaxStrategy for GiveWay {
    fn relax() {
        hypervisor::give_way();
    }
}

const NOBODY: u32 = u32::MAX;

/// The thread that each thread sleeps for.
static WAITS_FOR: SpinLock<[u32; MAX_THREADS]> = SpinLock::new([NOBODY; _]);

/// For long work. A waiter sleeps in Linux until the holder notifies it.
pub struct SleepLock<T> {
    holder: AtomicU32,
    /// One bit for each thread.
    waiters: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: only the thread that `holder` names reaches the value.
unsafe impl<T: Send> Sync for SleepLock<T> {}

pub struct Guard<'a, T>(&'a SleepLock<T>);

impl<T> SleepLock<T> {
    pub const fn new(value: T) -> Self {
        Self {
            holder: AtomicU32::new(NOBODY),
            waiters: AtomicU32::new(0),
            value: UnsafeCell::new(value),
        }
    }

    /// Takes the lock, or gives `BUSY` if its holder is waiting for this thread.
    pub fn lock(&self) -> Result<Guard<'_, T>> {
        let thread = Thread::current();
        if self.take(thread.id).is_err() {
            self.wait(thread)?;
        }
        Ok(Guard(self))
    }

    fn take(&self, id: u32) -> core::result::Result<u32, u32> {
        self.holder.compare_exchange(NOBODY, id, SeqCst, SeqCst)
    }

    #[cold]
    fn wait(&self, thread: &Thread) -> Result {
        let bit = 1 << thread.id;
        loop {
            let mut waits_for = WAITS_FOR.lock();
            waits_for[thread.id as usize] = NOBODY;
            // Set first, so that a holder that is seen here is sure to see the bit.
            self.waiters.fetch_or(bit, SeqCst);
            let holder = self.take(thread.id).err();
            let chain = core::iter::successors(holder, |&id| waits_for.get(id as usize).copied());
            let is_deadlock = chain.take(MAX_THREADS).any(|id| id == thread.id);
            let Some(holder) = holder.filter(|_| !is_deadlock) else {
                self.waiters.fetch_and(!bit, SeqCst);
                return if is_deadlock {
                    Err(Error::BUSY)
                } else {
                    Ok(())
                };
            };
            waits_for[thread.id as usize] = holder;
            drop(waits_for);
            thread.await_notification();
        }
    }

    #[cold]
    fn wake(&self) {
        let mut waits_for = WAITS_FOR.lock();
        let waiters = self.waiters.swap(0, SeqCst);
        let ids = (0..u32::BITS).filter(|id| waiters >> id & 1 != 0);
        ids.clone().for_each(|id| waits_for[id as usize] = NOBODY);
        drop(waits_for);
        ids.for_each(|id| Thread::current().notify(id));
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.0.holder.store(NOBODY, SeqCst);
        if self.0.waiters.load(SeqCst) != 0 {
            self.0.wake();
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock.
        unsafe { &mut *self.0.value.get() }
    }
}
