//! [`Arch`] for an Armv7-A core in monitor mode. All of the kernel's assembly, register accesses
//! and unsafe code are here.
//!
//! A board supplies a [`Platform`], a linker script, and two functions that the assembly jumps to:
//!
//! | Function | Arguments | Must call |
//! |---|---|---|
//! | `kernel_main` | r0 and r1 as the loader left them | [`run`] |
//! | `kernel_abort` | The address of the kernel's instruction that aborted | [`fatal`] |

mod cache;
mod fpu;
mod gic;
mod guest;
mod mmu;
mod registers;

use core::arch::global_asm;
use core::mem::offset_of;
use core::{ptr, slice};

use aarch32_cpu::asm::{dsb, wfi};
use aarch32_cpu::register::{Dfar, SysRegRead, SysRegWrite, Tpidrurw};
use gic::GicRegisters;
use guest::{GuestRegisters, ModeRegisters};
use mmu::{AddressSpace, KernelTables};
use ravelin_cap_ipc::Ipc;
use ravelin_tz_platform::config::{Boot, MAX_PARTITIONS, MAX_PORTS, Partition};
use ravelin_tz_platform::{Platform, Range};
use registers::{Dfsr, Isr, Nsacr, Scr};

use crate::arch::{Arch, Trap, Window};
use crate::buffer::Buffer;
use crate::frame::Frame;
use crate::kernel::Kernel;
use crate::log::{Log, hexadecimal};

/// FIQs and external aborts go to the monitor, and the non-secure world cannot mask them.
const SCR_SECURE: u32 = Scr::FIQ_TO_MONITOR::SET.value | Scr::EXTERNAL_ABORT_TO_MONITOR::SET.value;

global_asm!(
    include_str!("entry.S"),
    include_str!("fpu.S"),
    include_str!("guest.S"),
    include_str!("memory.S"),
    SCR_SECURE = const SCR_SECURE,
    SCR_GUEST = const SCR_SECURE | Scr::NON_SECURE::SET.value,
    FRAME_PC = const offset_of!(Frame, pc),
    FRAME_KERNEL_SP = const offset_of!(Frame, kernel_sp),
    FRAME_SCTLR = const offset_of!(Frame, sctlr),
    CALL = const Trap::Call as u32,
    INTERRUPT = const Trap::Interrupt as u32,
    UNDEFINED = const Trap::Undefined as u32,
    PREFETCH_ABORT = const Trap::PrefetchAbort as u32,
    DATA_ABORT = const Trap::DataAbort as u32,
);

// SAFETY: entry.S defines these with these signatures. The last one touches no memory.
unsafe extern "C" {
    fn enter_task(frame: *mut Frame) -> Trap;
    fn enter_guest(frame: *mut Frame) -> Trap;
    safe fn absorb_asynchronous_abort();
}

/// What is too large for the stack. It starts as zeros, so it takes no room in the image.
struct Storage {
    spaces: [AddressSpace; MAX_PARTITIONS],
    tables: KernelTables,
    ipc: Ipc<MAX_PARTITIONS, MAX_PORTS>,
}

/// Runs the system.
///
/// # Safety
/// 1. It is called once, from `kernel_main`.
/// 2. `board` describes the machine that this runs on.
/// 3. `boot` is from the loader: its configuration and programs are in secure memory, and no
///    partition's memory or device overlaps another's or the kernel's.
pub unsafe fn run(boot: &'static Boot, mut board: impl Platform) -> ! {
    static mut STORAGE: Storage = Storage {
        spaces: [AddressSpace::EMPTY; MAX_PARTITIONS],
        tables: KernelTables::EMPTY,
        ipc: Ipc::new(),
    };
    let storage = &raw mut STORAGE;
    // SAFETY: only this function can name it, and by (1) it runs once.
    let storage = unsafe { &mut *storage };
    board.initialise();
    let layout = board.layout();
    // SAFETY: the loader left the MMU off, `initialise` has emptied the caches, and by (2) the
    // layout is right. The tables map the controller.
    let gic = unsafe {
        storage.tables.enable(layout);
        GicRegisters::initialise(layout)
    };
    // SAFETY: it opens the FPU to guests, and the kernel keeps nothing there.
    unsafe { Nsacr::Register::write_raw((Nsacr::CP10::SET + Nsacr::CP11::SET).value) };
    // Saving also shuts tasks out of the FPU and the counters.
    guest::save_mode_registers(&mut ModeRegisters::default());

    let spaces = &mut storage.spaces;
    let mut kernel = Kernel::new(Armv7 { spaces, gic, board }, &mut storage.ipc, boot);
    kernel.boot();
    kernel.run()
}

/// Reports a bug in the kernel, with an address or a line number, and resets the board.
pub fn fatal(board: &mut impl Platform, what: &str, place: u32) -> ! {
    board.stop_timers();
    Log::end_line(board);
    let mut log = Log::new();
    log.line(&[b"fatal: ", what.as_bytes(), b" at ", &hexadecimal(place)]);
    log.flush(board);
    board.request_reset();
    wait_for_reset()
}

fn wait_for_reset() -> ! {
    loop {
        core::hint::spin_loop();
    }
}

/// Only [`Kernel`] gets one. The safety comments below rely on its keeping the rules that
/// [`Arch`] states, which the fake machine checks at every call.
#[repr(C)]
struct Armv7<P> {
    spaces: &'static mut [AddressSpace; MAX_PARTITIONS],
    gic: GicRegisters,
    board: P,
}

#[inline(always)]
fn pointer(address: u32) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

impl<P: Platform> Arch for Armv7<P> {
    type Board = P;
    type Gic = GicRegisters;
    type GuestRegisters = GuestRegisters;
    type FpuRegisters = fpu::FpuRegisters;
    type Bytes = &'static [u8];
    type Storage<T: 'static> = &'static mut T;

    #[inline(always)]
    fn board(&mut self) -> &mut P {
        &mut self.board
    }

    #[inline(always)]
    fn gic(&mut self) -> &mut GicRegisters {
        &mut self.gic
    }

    #[inline(always)]
    fn run(&mut self, frame: &mut Frame, is_guest: bool) -> Trap {
        // SAFETY: a guest runs non-secure and a task's frame is always in user mode, so neither can
        // reach the kernel's memory. Every way back restores the callee-saved registers.
        unsafe {
            match is_guest {
                true => enter_guest(frame),
                false => enter_task(frame),
            }
        }
    }

    #[inline(always)]
    fn take_asynchronous_abort(&mut self) -> bool {
        dsb();
        let is_pending = Isr::ABORT.is_set(Isr::Register::read_raw());
        if is_pending {
            absorb_asynchronous_abort();
        }
        is_pending
    }

    fn fault_address(&self) -> Option<u32> {
        // An asynchronous external abort and an asynchronous parity error.
        let is_asynchronous = [0b0110, 0b1000].into_iter().any(|status| {
            let code = Dfsr::STATUS_HIGH::SET + Dfsr::STATUS.val(status);
            code.matches_all(Dfsr::Register::read_raw())
        });
        (!is_asynchronous).then(|| Dfar::read().0)
    }

    fn wait_for_interrupt(&mut self) {
        dsb();
        wfi();
    }

    fn halt(&mut self) {
        wait_for_reset()
    }

    fn save_mode_registers(&mut self, guest: &mut GuestRegisters) {
        guest::save_mode_registers(&mut guest.modes);
    }

    fn load_mode_registers(&mut self, guest: &GuestRegisters) {
        guest::load_mode_registers(&guest.modes);
    }

    fn save_system_registers(&mut self, guest: &mut GuestRegisters) {
        guest::save_system_registers(&mut guest.system);
    }

    fn load_system_registers(&mut self, guest: &GuestRegisters) {
        guest::load_system_registers(&guest.system);
    }

    fn save_fpu(&mut self, registers: &mut fpu::FpuRegisters) {
        fpu::save_fpu(registers);
    }

    fn load_fpu(&mut self, registers: &fpu::FpuRegisters) {
        fpu::load_fpu(registers);
    }

    fn allow_task_fpu(&mut self, allow: bool) {
        match allow {
            true => fpu::open_fpu(),
            false => fpu::close_fpu(),
        }
    }

    #[inline(always)]
    fn swap_thread_register(&mut self, value: u32) -> u32 {
        let old = Tpidrurw::read().0;
        // SAFETY: the kernel keeps nothing in this register.
        unsafe { Tpidrurw::write(Tpidrurw(value)) };
        old
    }

    fn map_program(&mut self, task: usize, config: &Partition) {
        self.spaces[task].map_program(config);
    }

    #[inline(always)]
    fn activate(&mut self, task: usize) {
        // SAFETY: the spaces are static, each has its own index and so its own ASID, and the kernel
        // keeps the result of `read` only within one call.
        unsafe { self.spaces[task].activate(task as u32 + 1) };
    }

    fn window_address(slot: usize) -> u32 {
        mmu::window_address(slot)
    }

    fn fill_window(&mut self, task: usize, slot: usize, window: Window) {
        self.spaces[task].fill_window(slot, window);
    }

    fn open_window(&mut self, task: usize, slot: usize, non_secure: bool) {
        self.spaces[task].open_window(slot, non_secure);
    }

    fn close_window(&mut self, task: usize, slot: usize) {
        self.spaces[task].close_window(slot);
    }

    fn invalidate_translations(&mut self) {
        mmu::invalidate_translations();
    }

    #[inline(always)]
    fn allow_guest_memory(&mut self, allow: bool) {
        mmu::allow_guest_memory(allow);
    }

    #[inline(always)]
    fn read(&mut self, buffer: Buffer) -> &'static [u8] {
        if buffer.size() == 0 {
            return &[];
        }
        // SAFETY: a buffer that is not empty lies in the current partition's own memory, which is
        // mapped and holds no Rust object. The kernel only copies from the slice, and writes to
        // that memory only after it has done so.
        unsafe { slice::from_raw_parts(pointer(buffer.address()), buffer.size()) }
    }

    #[inline(always)]
    fn write(&mut self, buffer: Buffer, bytes: &[u8]) {
        let size = bytes.len().min(buffer.size());
        // SAFETY: either `size` is 0, or the buffer lies in the current partition's writable memory,
        // which is mapped. `bytes` are in the kernel's or the loader's, so they do not overlap it.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), pointer(buffer.address()), size) };
    }

    fn load_page(&mut self, page: Buffer, offset: u32, source: Range) {
        assert!(Range::new(0, page.size() as u32).holds(offset, source.size));
        let start = pointer(page.address());
        // SAFETY: the page is in the partition's own memory, through a writable mapping of the
        // kernel's, and the copy ends inside it. The source is in the image, in secure memory.
        unsafe {
            start.write_bytes(0, page.size());
            let target = start.add(offset as usize);
            ptr::copy_nonoverlapping(pointer(source.start), target, source.size as usize);
        }
        cache::publish_code(page.address(), page.size() as u32);
    }
}
