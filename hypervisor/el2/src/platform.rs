//! All that the core needs of a machine.

use core::fmt;
use core::ops::Range;
use core::sync::atomic::AtomicU32;
use core::time::Duration;

use ravelin_abi::tee::MAX_THREADS;
use ravelin_hal::{GuestAddress, PAGE_SIZE};
use ravelin_stage2::Mmu;
use ravelin_uberapp_api::{Mmio, Reset};

use crate::physical::{Physical, Room};
use crate::syndrome::Syndrome;
use crate::system_registers::GuestRegister;
use crate::thread::{Saved, Thread};
use crate::vcpu::Vcpu;
use crate::vm::Space;

/// A board and its processor.
///
/// A board writes the items down to [`Platform::reset`]. [`armv8_processor!`](crate::armv8_processor)
/// writes the rest.
#[allow(unused_variables)]
pub trait Platform: Sync + Sized + 'static {
    /// Whether the board routes EL2's timer to each core as a FIQ, for a tick. Otherwise the guest
    /// keeps every interrupt, and uberapps get no `tick`.
    const HAS_TICK: bool;
    /// Whether its firmware has PSCI, by which the guest then starts its cores. Otherwise the
    /// hypervisor takes them all in as it boots, with [`Platform::release_core`].
    const HAS_PSCI: bool;
    /// The span of its device registers, which EL2 maps. RAM may lie within it.
    const DEVICES: Range<u64>;
    /// Where the guest finds the doorbell.
    const DOORBELL: GuestAddress;

    /// Prints the text and a line ending on the console. The MMU may be off.
    fn print(&self, text: fmt::Arguments<'_>);

    /// Makes a waiting core jump to this address at EL2.
    fn release_core(&self, core: usize, address: u64) {}

    /// Runs on each core as it starts, and says where it enters the guest. An entry that the guest
    /// has asked for through PSCI takes the result's place.
    fn prepare_core(&self, core: usize, guest: &Guest) -> Entry;

    /// Carries out the guest's read (`None`) or write of a system register that the board traps,
    /// by op1, CRn, CRm and op2.
    fn access_system_register(&self, encoding: [u8; 4], value: Option<u64>) -> Option<u64> {
        None
    }

    /// Makes sure that an interrupt comes within a tick, and that the guest's own wait if a TEE's
    /// run is not interruptible. A board with a tick need do nothing.
    #[inline(always)]
    fn before_tee(&self, is_interruptible: bool) -> u64 {
        0
    }

    /// Undoes [`Platform::before_tee`], given its result.
    #[inline(always)]
    fn after_tee(&self, saved: u64) {}

    /// Hears why the hypervisor must stop, before it does. Any lock may be held, or the MMU be off.
    fn before_fatal(&self, reason: fmt::Arguments<'_>);

    /// Resets the board. After a fatal error, any lock may be held, or the MMU be off.
    fn reset(&self, kind: Reset) -> !;

    /// The TLBs of every VM.
    type Tlb: Mmu + Sync + 'static;
    /// The value of that type.
    const TLB: Self::Tlb;

    /// The number of the core that this runs on.
    fn core(&self) -> usize;

    /// The state of a core, if the board has it.
    fn vcpu(&self, core: usize) -> Option<&Vcpu>;

    /// Stops this core for good.
    fn halt(&self) -> !;

    /// Makes a call to the firmware by `smc`, and returns its register 0.
    fn call_firmware(&self, function: u32, arguments: [u64; 3]) -> u64;

    /// Where the firmware is to start a core: at EL2, with its MMU off.
    fn core_entry(&self) -> u64;

    /// Time since the board's counter started.
    fn now(&self) -> Duration;

    /// That counter's low half, and how far it moves in one tick.
    fn counter_and_period(&self) -> (u32, u32);

    /// Spins until `done`, for at most `limit`. Says whether it got there.
    fn wait_until(&self, limit: Duration, done: impl FnMut() -> bool) -> bool;

    /// Whether this core's tick has come. If so, the next one is set up.
    fn take_tick(&self) -> bool;

    /// The guest's value of a register on this core.
    fn guest_register(&self, register: GuestRegister) -> u64;

    /// Sets that value.
    fn set_guest_register(&self, register: GuestRegister, value: u64);

    /// Chooses whether the guest's writes to its memory controls trap on this core.
    fn trap_memory_controls(&self, trapped: bool);

    /// The program counter of this core's latest exit.
    fn exit_pc(&self) -> u64;

    /// The address of this core's latest abort.
    fn fault_address(&self) -> FaultAddress;

    /// The page to which the guest's own tables lead a read of this address, if any.
    fn translate(&self, virtual_address: u64) -> Option<GuestAddress>;

    /// Reads (`None`) or writes a device's word.
    fn access_device(&self, register: Mmio, value: Option<u32>) -> u32;

    /// Copies from RAM that a VM or a device may use uncached, as much as both sides have.
    fn read(&self, from: Physical, into: &mut [u8]);

    /// Copies to such RAM.
    fn write(&self, to: Physical, from: &[u8]);

    /// Zeros RAM, in the caches and behind them.
    fn zero(&self, memory: Physical);

    /// Copies a program, so that every core can run the copy. The two may overlap.
    fn copy_code(&self, from: Physical, to: Physical);

    /// Writes the hypervisor's values at these addresses back to RAM.
    fn flush(&self, addresses: Range<u64>);

    /// Writes all of the hypervisor's own image back to RAM.
    fn flush_image(&self);

    /// Hands out whole pages of zeroed, uncached memory, for good.
    fn uncached(&self, words: usize) -> Option<&'static [AtomicU32]>;

    /// Makes a TEE's empty state in the room that the loader left for it, if it fits.
    fn new_tee_state(&self, room: Room) -> Option<&'static TeeState<Self::Tlb>>;

    /// Runs a TEE's thread until its next exit.
    fn run_thread(&self, run: ThreadRun<'_>) -> Syndrome;
}

/// A thread that is ready to run. Only the core makes one, so the processor can rely on its fields.
pub struct ThreadRun<'a> {
    /// Its PSTATE is `pstate::EL1`, or what the processor saved at its last exit.
    pub(crate) saved: &'a mut Saved,
    /// A TEE's tables map only its own memory, the guest's RAM and devices.
    pub(crate) vttbr: u64,
    pub(crate) is_interruptible: bool,
}

impl<'a> ThreadRun<'a> {
    /// Its registers, its `VTTBR_EL2`, and whether the guest's interrupts cause an exit.
    pub fn into_parts(self) -> (&'a mut Saved, u64, bool) {
        (self.saved, self.vttbr, self.is_interruptible)
    }
}

/// The state of the core that this runs on.
#[inline]
pub fn this_vcpu(platform: &impl Platform) -> &Vcpu {
    match platform.vcpu(platform.core()) {
        Some(vcpu) => vcpu,
        None => platform.halt(),
    }
}

pub fn vcpus(platform: &impl Platform) -> impl Iterator<Item = &Vcpu> {
    (0..).map_while(|core| platform.vcpu(core))
}

/// Waits until no core can be acting on a trap entry or a mapping that has been replaced.
#[inline(never)]
pub fn wait_for_gates(platform: &impl Platform) {
    vcpus(platform).for_each(|vcpu| vcpu.gate.wait());
}

/// Where a core enters the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The program counter.
    pub pc: u64,
    /// The first registers. The rest are zero.
    pub registers: [u64; 6],
}

impl Entry {
    /// An entry with one argument.
    pub fn new(pc: u64, argument: u64) -> Self {
        let registers = [argument, 0, 0, 0, 0, 0];
        Self { pc, registers }
    }
}

/// The guest, as the loader and the board describe it.
#[non_exhaustive]
pub struct Guest {
    /// Its RAM, with the hypervisor's hole in it.
    pub ram: Range<u64>,
    /// Whether its kernel is 64-bit.
    pub is_64_bit: bool,
    /// Its kernel's first instruction.
    pub entry: u64,
    /// Its device tree or ATAGS.
    pub boot_data: u64,
    pub(crate) cores: usize,
    pub(crate) reserved: Range<u64>,
    pub(crate) aborts_on_protected_access: bool,
}

/// Where a VM's access failed.
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultAddress {
    /// The address that its instruction used.
    pub virtual_address: u64,
    /// The page that stage 2 was asked for. A permission fault sets it only in a table walk.
    pub page: GuestAddress,
}

impl FaultAddress {
    /// The byte that was meant, if it lies in this page.
    pub(crate) fn within(self, page: GuestAddress) -> GuestAddress {
        GuestAddress(page.0 | (self.virtual_address % PAGE_SIZE))
    }
}

/// A TEE's tables and threads. They lie beside its memory, so that an image with no TEE reserves
/// nothing for them.
#[repr(C)]
pub struct TeeState<M> {
    /// Its stage-2 tables.
    pub space: Space<M>,
    /// Its threads, and spare ones.
    pub threads: [Thread; MAX_THREADS],
}
