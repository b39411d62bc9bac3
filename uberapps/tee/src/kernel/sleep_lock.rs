//! The lock for long work. A waiter sleeps in Linux until the holder notifies it, and a wait that
//! would deadlock fails instead.

use core::ops::{Deref, DerefMut};
#[cfg(not(test))]
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use ravelin_abi::tee::MAX_THREADS;
use ravelin_optee_abi::{Error, Result};
use spin::mutex::{SpinMutex, SpinMutexGuard};

#[cfg(test)]
use self::tests::AtomicU32;

const NOBODY: u32 = u32::MAX;

/// For each thread, the thread that it sleeps for. All locks share one, to find deadlocks.
pub struct WaitGraph([u32; MAX_THREADS]);

impl Default for WaitGraph {
    fn default() -> Self {
        Self([NOBODY; _])
    }
}

impl WaitGraph {
    /// Whether the thread `from` is `to`, or waits for it through any others.
    fn leads(&self, from: u32, to: u32) -> bool {
        let chain = core::iter::successors(Some(from), |&id| self.0.get(id as usize).copied());
        chain.take(MAX_THREADS).any(|id| id == to)
    }
}

/// A thread that takes locks.
pub trait Waiter {
    fn id(&self) -> u32;
    fn wait_graph(&self) -> impl DerefMut<Target = WaitGraph>;
    /// Sleeps until it is notified, or returns at once if that came first. It may wake early.
    fn await_notification(&self);
    fn notify(&self, thread: u32);
}

pub struct SleepLock<T> {
    state: State,
    /// Only the holder locks this, so it is never contended.
    value: SpinMutex<T>,
}

struct State {
    holder: AtomicU32,
    /// One bit for each thread.
    waiters: AtomicU32,
}

pub struct Guard<'a, T, W: Waiter> {
    // Fields drop in order, so the value is free before the next holder comes.
    value: SpinMutexGuard<'a, T>,
    _hold: Hold<'a, W>,
}

struct Hold<'a, W: Waiter> {
    state: &'a State,
    thread: &'a W,
}

impl<T> SleepLock<T> {
    pub fn new(value: T) -> Self {
        Self {
            state: State {
                holder: AtomicU32::new(NOBODY),
                waiters: AtomicU32::new(0),
            },
            value: SpinMutex::new(value),
        }
    }

    /// Takes the lock, or gives `BUSY` if its holder is this thread or is waiting for it.
    #[inline]
    pub fn lock<'a, W: Waiter>(&'a self, thread: &'a W) -> Result<Guard<'a, T, W>> {
        let state = &self.state;
        if state.take(thread.id()).is_err() {
            state.wait(thread)?;
        }
        Ok(Guard {
            value: self.value.try_lock().expect("there is one holder"),
            _hold: Hold { state, thread },
        })
    }
}

impl State {
    /// The error is the thread that holds the lock.
    fn take(&self, id: u32) -> core::result::Result<u32, u32> {
        self.holder.compare_exchange(NOBODY, id, SeqCst, SeqCst)
    }

    #[cold]
    fn wait(&self, thread: &impl Waiter) -> Result {
        let id = thread.id();
        loop {
            let mut graph = thread.wait_graph();
            graph.0[id as usize] = NOBODY;
            // Set first, so that a holder that is seen here is sure to see the bit.
            self.waiters.fetch_or(1 << id, SeqCst);
            let result = match self.take(id) {
                Ok(_) => Ok(()),
                Err(holder) if graph.leads(holder, id) => Err(Error::BUSY),
                Err(holder) => {
                    graph.0[id as usize] = holder;
                    drop(graph);
                    thread.await_notification();
                    continue;
                }
            };
            self.waiters.fetch_and(!(1 << id), SeqCst);
            return result;
        }
    }

    #[cold]
    fn wake(&self, thread: &impl Waiter) {
        let mut graph = thread.wait_graph();
        let waiters = self.waiters.swap(0, SeqCst);
        let ids = (0..u32::BITS).filter(|id| waiters >> id & 1 != 0);
        ids.clone().for_each(|id| graph.0[id as usize] = NOBODY);
        drop(graph);
        ids.for_each(|id| thread.notify(id));
    }
}

impl<W: Waiter> Drop for Hold<'_, W> {
    fn drop(&mut self) {
        self.state.holder.store(NOBODY, SeqCst);
        if self.state.waiters.load(SeqCst) != 0 {
            self.state.wake(self.thread);
        }
    }
}

impl<T, W: Waiter> Deref for Guard<'_, T, W> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T, W: Waiter> DerefMut for Guard<'_, T, W> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

#[cfg(test)]
mod tests;
