//! The lock for short work with no RPC in it.

use core::marker::PhantomData;

use crate::machine::Machine;

/// Its holder may be a thread that Linux has stopped, so a waiter hands its core back to Linux.
pub type SpinLock<T, M> = spin::mutex::SpinMutex<T, Yield<M>>;

pub struct Yield<M>(PhantomData<fn() -> M>);

impl<M: Machine> spin::RelaxStrategy for Yield<M> {
    fn relax() {
        M::yield_now();
    }
}
