//! What a system call acts on.

use core::sync::atomic::AtomicBool;

use ravelin_optee_abi::ta::Identity;
use ravelin_optee_abi::{Result, Uuid, socket, system};

use crate::kernel::arguments::Request;
use crate::kernel::context::Context;
use crate::kernel::ta::Ta;
use crate::machine::Machine;

/// A TA that is running, and on whose behalf.
pub struct Call<'a, M: Machine> {
    pub context: Context<'a, M>,
    pub ta: &'a mut Ta<M>,
    pub peers: &'a mut dyn Peers,
    pub session: &'a SessionState,
    /// When the call counts as cancelled.
    pub deadline: Option<u64>,
}

/// What a TA can learn of the session that it serves.
pub struct SessionState {
    pub id: u32,
    pub client: Identity,
    pub is_cancelled: AtomicBool,
    pub masks_cancellation: AtomicBool,
}

/// A service of the kernel's that only TAs can open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    System,
    Sockets,
}

impl Service {
    pub fn named(uuid: Uuid) -> Option<Self> {
        match uuid {
            system::UUID => Some(Self::System),
            socket::UUID => Some(Self::Sockets),
            _ => None,
        }
    }
}

/// The sessions that a TA has opened, by their handles. Using one runs another TA, so the layer
/// above the system calls provides this.
pub trait Peers {
    /// Checks that there is room for one more.
    fn check_room(&mut self) -> Result;
    /// Opens a session with one of the kernel's services.
    fn open_service(&mut self, service: Service) -> u32;
    /// Opens a session with a TA.
    fn open(&mut self, uuid: Uuid, client: Identity, request: &mut Request) -> Result<u32>;
    /// `None` if the session is with a TA.
    fn service(&mut self, handle: u64) -> Result<Option<Service>>;
    /// Invokes a command of a TA.
    fn invoke(&mut self, handle: u64, command: u32, request: &mut Request) -> Result;
    fn close(&mut self, handle: u64) -> Result;
}
