//! A processor that runs no code, and records what the kernel does to it.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use ravelin_tz_platform::Range;
use ravelin_tz_platform::config::Partition;

use super::board::{FakeBoard, LAYOUT, Writer};
use super::gic::FakeGic;
use super::invariant::Invariant;
use crate::arch::{Arch, CACHED_RAM, Trap, UNCACHED_RAM, Window};
use crate::buffer::Buffer;
use crate::frame::Frame;

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct GuestRegisters {
    pub modes: Writer,
    pub system: Writer,
}

/// A task's own memory.
#[derive(Clone, Copy, Hash)]
struct Program {
    readable: Range,
    writable: Range,
    physical: Range,
}

#[derive(Clone, Copy, Hash)]
pub struct OpenWindow {
    pub window: Window,
    pub non_secure: bool,
}

/// By task and slot.
type Slots<T> = BTreeMap<(usize, usize), T>;

#[derive(Clone, Hash)]
pub struct Machine {
    pub board: FakeBoard,
    pub gic: FakeGic,
    pub registers: GuestRegisters,
    /// A guest's mode registers are loaded, which would open its FPU to a task.
    pub is_set_for_guest: bool,
    pub fpu: Writer,
    pub allows_task_fpu: bool,
    pub thread_register: u32,
    pub active_task: Option<usize>,
    programs: BTreeMap<usize, Program>,
    filled: Slots<Window>,
    pub windows: Slots<OpenWindow>,
    /// Windows that have been closed or changed, and that the TLB may still hold.
    pub stale_windows: Vec<(usize, OpenWindow)>,
    /// The partition whose write the bus has refused, until the kernel takes the abort.
    pub refused_write: Option<usize>,
    /// How the next run ends.
    pub next_trap: Option<Trap>,
    /// What any buffer that a partition sends starts with.
    pub payload: &'static [u8],
    /// The kernel has slept with nothing to wake it.
    pub is_asleep: bool,
}

impl Machine {
    pub fn new() -> Self {
        Self {
            board: FakeBoard::default(),
            gic: FakeGic::new(LAYOUT.alarm),
            registers: GuestRegisters::default(),
            is_set_for_guest: false,
            fpu: None,
            allows_task_fpu: false,
            thread_register: 0,
            active_task: None,
            programs: BTreeMap::new(),
            filled: Slots::new(),
            windows: Slots::new(),
            stale_windows: Vec::new(),
            refused_write: None,
            next_trap: None,
            payload: &[],
            is_asleep: false,
        }
    }

    pub fn require(&mut self, invariant: Invariant, holds: bool) {
        self.board.verdict.require(invariant, holds);
    }

    /// Checks that a buffer is in the memory of whoever the hardware is set up for.
    fn access(&mut self, buffer: Buffer, of_task: fn(&Program) -> Range) {
        let holds = |range: Range| range.holds(buffer.address(), buffer.size() as u32);
        let is_own = if self.is_set_for_guest {
            let Range { start, size } = self.board.exposure.memory;
            let views = [CACHED_RAM, UNCACHED_RAM].map(|view| Range::new(view + start, size));
            self.board.allows_guest_memory && views.into_iter().any(holds)
        } else {
            let program = self.active_task.map(|task| &self.programs[&task]);
            program.map(of_task).is_some_and(holds)
        };
        self.require(Invariant::Buffers, is_own || buffer.size() == 0);
    }
}

impl Arch for Machine {
    type Board = FakeBoard;
    type Gic = FakeGic;
    type GuestRegisters = GuestRegisters;
    type FpuRegisters = Writer;
    type Bytes = Vec<u8>;
    type Storage<T: 'static> = Box<T>;

    fn board(&mut self) -> &mut FakeBoard {
        &mut self.board
    }

    fn gic(&mut self) -> &mut FakeGic {
        &mut self.gic
    }

    fn run(&mut self, _: &mut Frame, is_guest: bool) -> Trap {
        self.require(Invariant::Registers, is_guest == self.is_set_for_guest);
        if !is_guest {
            self.registers.modes = self.active_task;
        }
        self.next_trap.take().expect("the simulation chooses it")
    }

    fn take_asynchronous_abort(&mut self) -> bool {
        self.refused_write.take().is_some()
    }

    fn fault_address(&self) -> Option<u32> {
        Some(0)
    }

    fn wait_for_interrupt(&mut self) {
        self.is_asleep = !self.gic.signals_fiq();
    }

    fn halt(&mut self) {}

    fn save_mode_registers(&mut self, guest: &mut GuestRegisters) {
        guest.modes = self.registers.modes;
        self.is_set_for_guest = false;
    }

    fn load_mode_registers(&mut self, guest: &GuestRegisters) {
        self.registers.modes = guest.modes;
        self.is_set_for_guest = true;
    }

    fn save_system_registers(&mut self, guest: &mut GuestRegisters) {
        guest.system = self.registers.system;
    }

    fn load_system_registers(&mut self, guest: &GuestRegisters) {
        self.registers.system = guest.system;
    }

    fn save_fpu(&mut self, registers: &mut Writer) {
        self.allow_task_fpu(false);
        *registers = self.fpu;
    }

    fn load_fpu(&mut self, registers: &Writer) {
        self.allow_task_fpu(false);
        self.fpu = *registers;
    }

    /// It overwrites a register that is among a guest's mode registers.
    fn allow_task_fpu(&mut self, allow: bool) {
        self.require(Invariant::Registers, !self.is_set_for_guest);
        self.allows_task_fpu = allow;
    }

    fn swap_thread_register(&mut self, value: u32) -> u32 {
        core::mem::replace(&mut self.thread_register, value)
    }

    fn map_program(&mut self, task: usize, config: &Partition) {
        let program = Program {
            readable: config.memory,
            writable: Range::new(config.memory.start, config.writable_size),
            physical: Range::new(config.physical_start, config.memory.size),
        };
        self.programs.insert(task, program);
    }

    fn activate(&mut self, task: usize) {
        self.active_task = Some(task);
    }

    fn window_address(slot: usize) -> u32 {
        (16 + slot as u32) << 20
    }

    fn fill_window(&mut self, task: usize, slot: usize, window: Window) {
        self.require(Invariant::Reach, !self.windows.contains_key(&(task, slot)));
        self.filled.insert((task, slot), window);
    }

    fn open_window(&mut self, task: usize, slot: usize, non_secure: bool) {
        let window = self.filled[&(task, slot)];
        let old = (self.windows).insert((task, slot), OpenWindow { window, non_secure });
        self.stale_windows.extend(old.map(|old| (task, old)));
    }

    fn close_window(&mut self, task: usize, slot: usize) {
        self.filled.remove(&(task, slot));
        let old = self.windows.remove(&(task, slot));
        self.stale_windows.extend(old.map(|old| (task, old)));
    }

    fn invalidate_translations(&mut self) {
        self.stale_windows.clear();
    }

    fn allow_guest_memory(&mut self, allow: bool) {
        self.board.allows_guest_memory = allow;
        self.board.caches_are_warm |= allow;
    }

    fn read(&mut self, buffer: Buffer) -> Vec<u8> {
        self.access(buffer, |program| program.readable);
        let mut bytes = self.payload.to_vec();
        bytes.resize(buffer.size(), 0);
        bytes
    }

    fn write(&mut self, buffer: Buffer, _: &[u8]) {
        self.access(buffer, |program| program.writable);
    }

    fn load_page(&mut self, page: Buffer, offset: u32, source: Range) {
        self.access(page, |program| program.physical);
        let fits = Range::new(0, page.size() as u32).holds(offset, source.size);
        self.require(Invariant::Buffers, fits);
    }
}
