//! What the crate needs of a hypervisor.

use core::ops::Range;

use ravelin_hal::{GuestAddress, Permissions};

/// One of the machine's VMs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Vm {
    /// The guest, which starts with all the RAM.
    Guest,
    /// The TEE with this index.
    Tee(usize),
}

/// What a VM has at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Mapping {
    /// Whether it is the guest's RAM, at the guest's own address. Nothing else changes hands.
    pub is_ram: bool,
    /// What the VM may do there. With none, the mapping only keeps its translation tables.
    pub permissions: Permissions,
    /// The size of the aligned page or block that is mapped alike: a power of two.
    pub block_size: u64,
}

/// A change needs a translation table, and none is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct OutOfTables;

/// The VMs' stage-2 tables, and whatever else can touch their memory. Ranges are whole pages.
pub trait Machine {
    /// How many TEEs there are.
    fn tees(&self) -> usize;

    /// The TEE that reaches whatever the guest does, if there is one.
    fn mirror(&self) -> Option<usize>;

    /// The addresses at which a TEE sees its private memory. The crate never changes these.
    fn private(&self, tee: usize) -> Range<u64>;

    /// What a VM has at an address. Any core may ask at any time.
    fn look_up(&self, vm: Vm, address: GuestAddress) -> Option<Mapping>;

    /// Maps RAM at its own address, or with `None` unmaps it. On return the change holds on every
    /// core. After an error nothing has changed. A range that was just mapped needs no more tables.
    fn map(&self, vm: Vm, range: Range<u64>, to: Option<Permissions>) -> Result<(), OutOfTables>;

    /// Waits for each copy that the hypervisor began, on a VM's behalf, under an earlier mapping.
    fn wait_for_copies(&self);

    /// Whether a device's transfer may still touch any of the range.
    fn device_may_access(&self, range: Range<u64>) -> bool;

    /// Whether any of the TEE's threads is running or paused in a call.
    fn has_call_under_way(&self, tee: usize) -> bool;

    /// Whether any of the range keeps its contents across a reset.
    fn survives_reset(&self, range: Range<u64>) -> bool;

    /// Zeros RAM, in the caches and behind them.
    fn zero(&self, range: Range<u64>);
}
