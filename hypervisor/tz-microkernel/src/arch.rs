//! All that the kernel needs from a machine.

use core::hash::Hash;
use core::ops::{Deref, DerefMut};

use ravelin_tz_platform::config::Partition;
use ravelin_tz_platform::{Platform, Range};

use crate::buffer::Buffer;
use crate::frame::Frame;
use crate::gic::Gic;

/// Where the kernel sees the guests' gibibyte of RAM, as non-secure and cached.
pub const CACHED_RAM: u32 = 1 << 30;
/// Where it sees the same RAM uncached.
pub const UNCACHED_RAM: u32 = 2 << 30;

/// Why a partition stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, defmt::Format)]
#[repr(u32)]
pub enum Trap {
    /// A task's `svc` or a guest's `smc`.
    Call,
    /// One of the kernel's interrupts.
    Interrupt,
    /// A task's undefined instruction.
    Undefined,
    /// A refused instruction fetch.
    PrefetchAbort,
    /// A refused load or store.
    DataAbort,
}

/// How the processor treats accesses to a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, defmt::Format)]
pub enum MemoryType {
    /// Normal memory, write-back.
    Cached,
    /// Normal memory that bypasses the caches.
    Uncached,
    /// Device registers.
    Device,
}

/// What a task sees through one of its windows, the slots of its address space for shared memory
/// and devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// Whole pages, at their physical addresses.
    pub pages: Range,
    /// How they are accessed.
    pub memory_type: MemoryType,
    /// Whether the task may write to them.
    pub is_writable: bool,
}

/// A processor with TrustZone, on a board. Tasks are named by their partition numbers.
pub trait Arch {
    /// The board.
    type Board: Platform;
    /// The interrupt controller.
    type Gic: Gic;
    /// A guest's registers beyond its [`Frame`]. The default is their state after a reset.
    type GuestRegisters: Clone + Default + Hash;
    /// A partition's floating-point registers. The default is all zeros.
    type FpuRegisters: Clone + Default + Hash;
    /// Bytes of a partition's memory. A bus master can change them, so copy before checking.
    type Bytes: Deref<Target = [u8]>;
    /// Owns state that is too large for the kernel's stack.
    type Storage<T: 'static>: DerefMut<Target = T>;

    /// The board.
    fn board(&mut self) -> &mut Self::Board;

    /// The interrupt controller.
    fn gic(&mut self) -> &mut Self::Gic;

    /// Runs a partition until it traps. A guest's world, or a task's address space, is in place.
    fn run(&mut self, frame: &mut Frame, is_guest: bool) -> Trap;

    /// Waits for the writes in flight, and says whether the bus refused one. It reports that
    /// asynchronously, and the next partition must not take the blame.
    fn take_asynchronous_abort(&mut self) -> bool;

    /// The address that the last data abort was for, as the partition gave it. The processor does
    /// not record that of an asynchronous abort.
    fn fault_address(&self) -> Option<u32>;

    /// Sleeps until an interrupt is signalled, and leaves it pending.
    fn wait_for_interrupt(&mut self);

    /// Waits for the reset that has been requested. Only a fake machine returns.
    fn halt(&mut self);

    /// Saves the registers that a task's traps overwrite, and shuts tasks out of the guest's FPU
    /// and counters.
    fn save_mode_registers(&mut self, guest: &mut Self::GuestRegisters);

    /// Undoes [`save_mode_registers`](Self::save_mode_registers).
    fn load_mode_registers(&mut self, guest: &Self::GuestRegisters);

    /// Saves the registers that only another guest would disturb.
    fn save_system_registers(&mut self, guest: &mut Self::GuestRegisters);

    /// Loads those, and drops the last guest's translations, instructions and predictions.
    fn load_system_registers(&mut self, guest: &Self::GuestRegisters);

    /// Saves the FPU's registers, and shuts tasks out of it. No guest's mode registers are loaded.
    fn save_fpu(&mut self, registers: &mut Self::FpuRegisters);

    /// Loads them, on the same terms.
    fn load_fpu(&mut self, registers: &Self::FpuRegisters);

    /// While this is off, a task's use of the FPU is [`Trap::Undefined`].
    fn allow_task_fpu(&mut self, allow: bool);

    /// Exchanges TPIDRURW, the one system register that a task can write.
    fn swap_thread_register(&mut self, value: u32) -> u32;

    /// Maps a task's stack and program in its address space.
    fn map_program(&mut self, task: usize, config: &Partition);

    /// Switches to a task's address space. The last task's accesses are complete, because
    /// [`take_asynchronous_abort`](Self::take_asynchronous_abort) has been called since it ran.
    fn activate(&mut self, task: usize);

    /// The address of the window in a slot, in every task.
    fn window_address(slot: usize) -> u32;

    /// Sets what a closed window will show.
    fn fill_window(&mut self, task: usize, slot: usize, window: Window);

    /// Opens a window, or changes the world whose cache lines it sees.
    fn open_window(&mut self, task: usize, slot: usize, non_secure: bool);

    /// Closes a window.
    fn close_window(&mut self, task: usize, slot: usize);

    /// Makes changes to windows take effect.
    fn invalidate_translations(&mut self);

    /// While this is off, not even speculation brings guests' memory into the caches.
    fn allow_guest_memory(&mut self, allow: bool);

    /// The bytes in a buffer of the current partition, for as long as it stays current.
    fn read(&mut self, buffer: Buffer) -> Self::Bytes;

    /// Copies as many bytes as fit to a buffer of the current partition.
    fn write(&mut self, buffer: Buffer, bytes: &[u8]);

    /// Zeroes up to a page of the current partition, copies `source` from its program to `offset`
    /// in that, and makes the result visible to instruction fetches.
    fn load_page(&mut self, page: Buffer, offset: u32, source: Range);
}
