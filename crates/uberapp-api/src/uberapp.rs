//! What the core asks of an uberapp.

use ravelin_abi::call::CallError;
use ravelin_hal::{GuestAddress, GuestMemory};

use crate::{Call, Error, Hypervisor, Reply, Setup, SystemRegister};

/// An extension of the hypervisor. Only `name` is required.
#[allow(unused_variables)]
pub trait Uberapp: Sync {
    /// Its name in the log and in `ravelin status`: at most 16 bytes.
    fn name(&self) -> &'static str;

    /// Runs once, on the boot core, before the guest. An error stops the boot.
    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        Ok(())
    }

    /// Answers a function that it claimed with [`Setup::answer_calls`].
    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        Err(CallError::NOT_SUPPORTED)
    }

    /// Answers a TEE's call that the core does not. Uberapps are asked in turn until one supports it.
    fn tee_call(&self, hypervisor: &dyn Hypervisor, tee: &dyn Tee, call: &Call) -> Reply {
        Err(CallError::NOT_SUPPORTED)
    }

    /// Runs on every core at each tick of the hypervisor's timer.
    fn tick(&self, hypervisor: &dyn Hypervisor) {}

    /// Hears of a FIQ that was not the hypervisor's timer. It comes again until it is silenced.
    fn stray_fiq(&self, hypervisor: &dyn Hypervisor) {}

    /// Supplies the word that the guest reads from a register that it traps.
    fn read_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress) -> u32 {
        0
    }

    /// Takes the guest's write to a register that it traps. The device sees only what this forwards.
    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {}

    /// Carries out the guest's aligned read (`None`) or write of one or two bytes of a register that
    /// it traps. Without a result, the guest aborts.
    fn narrow_access(
        &self,
        hypervisor: &dyn Hypervisor,
        address: GuestAddress,
        bytes: u64,
        value: Option<u32>,
    ) -> Option<u32> {
        None
    }

    /// Carries out a TEE's read (`None`) or write of `bytes` bytes, where that TEE has nothing mapped.
    /// Uberapps are asked in turn until one gives a result.
    fn tee_access(
        &self,
        hypervisor: &dyn Hypervisor,
        tee: &dyn Tee,
        address: GuestAddress,
        bytes: u64,
        value: Option<u64>,
    ) -> Option<u64> {
        None
    }

    /// Hears that a TEE has been restarted.
    fn tee_restarted(&self, hypervisor: &dyn Hypervisor, tee: &dyn Tee) {}

    /// Decides what a system register that it traps is set to. `None` drops the write.
    fn write_system_register(
        &self,
        hypervisor: &dyn Hypervisor,
        register: SystemRegister,
        value: u64,
    ) -> Option<u64> {
        Some(value)
    }

    /// Whether a device transfer that it let start may still touch any of this range.
    fn transfer_covers(&self, start: GuestAddress, length: u64) -> bool {
        false
    }

    /// Hears of every refusal, the core's included. The refuser may still hold its own lock.
    fn refused(&self, hypervisor: &dyn Hypervisor, refusal: &Refusal) {}

    /// Wipes its secrets: the board is about to reset. Any lock may be held, so it waits for none.
    fn before_reset(&self, hypervisor: &dyn Hypervisor) {}
}

/// A TEE that is calling. Its [`GuestMemory`] is what that TEE can reach.
pub trait Tee: GuestMemory {
    /// Its place among the image's TEEs.
    fn index(&self) -> usize;

    /// Its name in board.toml.
    fn name(&self) -> &str;

    /// The SHA-512 of its part of the image.
    fn measurement(&self) -> &[u8; 64];

    /// Whether it is the one that speaks OP-TEE's ABI.
    fn speaks_optee(&self) -> bool;
}

/// Something that the guest tried and was not allowed.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Refusal {
    /// The refusing uberapp's name, or `core`.
    pub source: &'static str,
    /// What was refused.
    pub reason: &'static str,
    /// The address that the guest accessed.
    pub address: GuestAddress,
    /// The value that it wrote, or a detail that the reason names.
    pub value: u64,
}

impl Refusal {
    /// A refusal with these fields.
    pub fn new(
        source: &'static str,
        reason: &'static str,
        address: GuestAddress,
        value: u64,
    ) -> Self {
        Self {
            source,
            reason,
            address,
            value,
        }
    }
}
