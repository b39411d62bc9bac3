//! What a thread keeps for the call that it serves.

use alloc::sync::Arc;
use core::cell::Cell;
use core::ops::DerefMut;

use ravelin_optee_abi::rpc::{CMD_NOTIFICATION, NOTIFICATION_SEND, NOTIFICATION_WAIT};

use super::guest::Ram;
use super::rpc::{Channel, input};
use super::sleep_lock::{WaitGraph, Waiter};
use super::spin_lock::SpinLock;
use crate::machine::Machine;

/// The state of one of the hypervisor's threads.
pub struct Thread<M> {
    pub(super) rpc: Channel<M>,
    /// How many TAs are running on it, each called by the one before.
    pub(super) depth: Cell<u32>,
    wait_graph: Arc<SpinLock<WaitGraph, M>>,
}

impl<M: Machine> Thread<M> {
    pub(super) fn new(ram: Ram<M>, wait_graph: Arc<SpinLock<WaitGraph, M>>) -> Self {
        Self {
            rpc: Channel::new(ram),
            depth: Cell::new(0),
            wait_graph,
        }
    }
}

impl<M: Machine> Waiter for Thread<M> {
    fn id(&self) -> u32 {
        M::thread_id()
    }

    fn wait_graph(&self) -> impl DerefMut<Target = WaitGraph> {
        self.wait_graph.lock()
    }

    fn await_notification(&self) {
        let wait = input(NOTIFICATION_WAIT, self.id().into(), 0);
        self.rpc.request_or_yield(CMD_NOTIFICATION, wait);
    }

    fn notify(&self, thread: u32) {
        let send = input(NOTIFICATION_SEND, thread.into(), 0);
        self.rpc.request_or_yield(CMD_NOTIFICATION, send);
    }
}
