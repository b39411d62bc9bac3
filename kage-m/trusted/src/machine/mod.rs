//! The part of the kernel that touches the processor.

mod calls;
mod context;
mod creation;
mod faults;
mod interrupts;
mod report;
mod stores;
mod system;
mod tick;

use core::cell::UnsafeCell;

use context::Context;
pub use context::copy_in;
use cortex_m::peripheral::NVIC;
use interrupts::Line;
use ravelin_kage_abi::calls::limits::TASKS;
use ravelin_kage_abi::calls::{hook, priority, stack};
use ravelin_kage_abi::{INTERRUPTS, Program, Span, Window, status, trap};
pub use report::panic;
pub use system::halt;

use crate::Violation;
use crate::mpu::{Region, WINDOW_SLOTS};
use crate::scheduler::{Scheduler, TaskId};
use crate::stacks::ShadowShare;

core::arch::global_asm!(
    include_str!("exceptions.S"),
    kernel = sym KERNEL,
    current = const core::mem::offset_of!(Kernel, current),
    handlers = const core::mem::offset_of!(Kernel, handlers),
    regions = const core::mem::offset_of!(Context, regions),
    stack = const core::mem::offset_of!(Context, stack),
    shadow = const core::mem::offset_of!(Context, shadow),
    filled = const core::mem::offset_of!(Context, filled),
    fill = const stack::FILL,
    interrupts = const INTERRUPTS,
    most_urgent = const priority::MOST_URGENT << priority::SHIFT,
    violation_status = const status::VIOLATION,
    task_returned = const trap::TASK_RETURNED,
    switch = sym switch,
    tick = sym count_tick,
    fault = sym faults::handle,
);

core::arch::global_asm!(
    include_str!("jumps.S"),
    kernel = sym KERNEL,
    current = const core::mem::offset_of!(Kernel, current),
    jumps = const core::mem::offset_of!(Context, jumps),
    bad_jump = const trap::BAD_JUMP,
    jump_in_handler = const trap::JUMP_IN_HANDLER,
);

/// What the kernel needs from a board.
pub struct Board {
    /// The processor's clock, in hertz.
    pub clock: fn() -> u32,
    /// Checks and performs a store of a word that the MPU or the bus kept out. The error is
    /// [`Violation::Store`] if no granted register lies at that aligned address.
    pub store: fn(u32, u32) -> Result<(), Violation>,
    /// Sends a byte to the console if it has room, and says whether it had.
    pub try_put: fn(u8) -> bool,
    /// Waits until the console has sent everything.
    pub flush: fn(),
    /// An interrupt line with no device, on which the hooks for ticks and switches run.
    pub tick_hook_line: u32,
}

/// Everything that the kernel keeps. It lies in protected RAM.
#[repr(C)]
pub struct Kernel {
    /// The address of the running task's context.
    current: u32,
    board: Option<&'static Board>,
    /// The line of the tick hook, if the program has one.
    tick_hook: Option<Line>,
    /// The same line, if the program traces or times its context switches.
    switch_hook: Option<Line>,
    /// The events that the hook has yet to hear of.
    hooks_due: u32,
    /// Ticks a second, once the scheduler runs.
    tick_rate: u32,
    /// Whether the program has a `SysTick_Handler`, and so may start the tick before the scheduler.
    shares_tick: bool,
    /// Whether a tick asked for a switch, which waits until the tick hook has run.
    switch_after_hook: bool,
    /// The base of the window of peripherals in each slot, and the slot to fill next.
    windows: [u32; WINDOW_SLOTS as usize],
    next_window: u32,
    /// The RAM for the tasks' stacks, and for their shadow stacks.
    stack_area: Span,
    shadow_area: Span,
    shadow_share: ShadowShare,
    scheduler: Scheduler,
    /// The stacks and regions that interrupt handlers share.
    handlers: Context,
    contexts: [Context; TASKS],
}

#[repr(transparent)]
struct KernelCell(UnsafeCell<Kernel>);

// SAFETY: there is one core, and the cell is opened only by `kernel`, whose callers cannot preempt
// each other.
unsafe impl Sync for KernelCell {}

static KERNEL: KernelCell = KernelCell(UnsafeCell::new(Kernel {
    current: 0,
    board: None,
    tick_hook: None,
    switch_hook: None,
    hooks_due: 0,
    tick_rate: 0,
    shares_tick: false,
    switch_after_hook: false,
    windows: [0; WINDOW_SLOTS as usize],
    next_window: 0,
    stack_area: Span::new(0, 0),
    shadow_area: Span::new(0, 0),
    shadow_share: ShadowShare::NONE,
    scheduler: Scheduler::new(),
    handlers: Context::EMPTY,
    contexts: [Context::EMPTY; TASKS],
}));

unsafe extern "C" {
    safe static __kage_program: Program;
    static __kage_shadows_start: u8;
    static __kage_shadows_end: u8;
    fn __kage_enter_main(entry: u32, stack: u32, shadow: u32, handler_stack: u32) -> !;
}

/// The program's layout and policy.
pub fn program() -> &'static Program {
    &__kage_program
}

/// The kernel's state.
///
/// # Safety
/// 1. It is called at most once for each entry to the kernel.
/// 2. While the result is in use, no other caller can preempt this one, unless that caller is a
///    fault which never returns. This holds with interrupts masked, and in the tick and faults.
unsafe fn kernel() -> &'static mut Kernel {
    // SAFETY: by the two conditions, no other reference to the state is used while this one is.
    unsafe { &mut *KERNEL.0.get() }
}

/// A refused call: what was wrong, and the offending value.
pub type Refusal = (Violation, u32);

/// Who may make a call. The scanner enforces `kernel`; the gate enforces the rest.
#[doc(hidden)]
pub mod sets {
    pub use super::system::in_handler as handler;

    pub fn task() -> bool {
        !handler()
    }

    pub fn any() -> bool {
        true
    }

    pub use any as kernel;
}

/// Defines entries of the secure API, named `kage_SET_NAME`. Each masks interrupts and moves to
/// the kernel's stack, so untrusted code never sees or changes a trusted frame. Arguments are
/// plain numbers until the body has checked them.
#[macro_export]
macro_rules! gates {
    ($($(#[$doc:meta])* $set:ident fn $name:ident($kernel:tt $(, $argument:ident)*) $body:block)*) => {$(
        $(#[$doc])*
        mod $name {
            #[allow(unused_imports, reason = "not every body needs its surroundings")]
            use super::*;

            extern "C" fn checked($($argument: u32),*) -> u64 {
                let allowed = $crate::machine::sets::$set();
                // SAFETY: only the gate below calls this, with interrupts masked.
                unsafe { $crate::machine::serve(allowed, |kernel| body(kernel $(, $argument)*)) }
            }

            #[inline(always)]
            fn body($kernel: &mut $crate::machine::Kernel $(, $argument: u32)*) -> Result<u64, $crate::machine::Refusal> $body

            core::arch::global_asm!(
                ".section .text.gates, \"ax\"",
                concat!(".global kage_", stringify!($set), "_", stringify!($name)),
                ".thumb_func",
                concat!("kage_", stringify!($set), "_", stringify!($name), ":"),
                "cpsid i",
                "mov ip, sp",
                "ldr sp, =__kage_stack_top",
                "push {{r8, r9, ip, lr}}",
                "bl {checked}",
                "ldrd ip, lr, [sp, #8]",
                "mov sp, ip",
                "cpsie i",
                "isb",
                "bx lr",
                ".ltorg",
                checked = sym checked,
            );
        }
    )*};
}

/// Runs the body of a gate.
///
/// # Safety
/// Interrupts are masked, and the caller holds no reference to the kernel's state.
#[doc(hidden)]
#[inline(always)]
pub unsafe fn serve(allowed: bool, body: impl FnOnce(&mut Kernel) -> Result<u64, Refusal>) -> u64 {
    // SAFETY: interrupts are masked, and this is the gate's one reference to the state.
    let kernel = unsafe { kernel() };
    let result = if allowed {
        body(kernel)
    } else {
        Err((Violation::WrongContext, 0))
    };
    let value =
        result.unwrap_or_else(|(violation, value)| report::refused_call(kernel, violation, value));
    kernel.pend_switch();
    value
}

impl Kernel {
    #[inline(always)]
    fn pend_switch(&mut self) {
        if self.scheduler.switch_due {
            self.scheduler.switch_due = false;
            system::pend_switch();
        }
    }

    /// Hooks are untrusted, so they run as an interrupt handler once the kernel has returned.
    #[cold]
    fn run_hook(&mut self, line: Line, event: u32) {
        self.hooks_due |= event;
        NVIC::pend(line);
        system::synchronise();
    }

    fn context(&self, task: TaskId) -> &Context {
        &self.contexts[task.index()]
    }

    /// A task's handle is the address of its context.
    fn handle(&self, task: TaskId) -> u32 {
        core::ptr::from_ref(self.context(task)) as u32
    }

    fn map_window(&mut self, window: &Window) {
        let slot = self.next_window % WINDOW_SLOTS;
        (self.windows[slot as usize], self.next_window) = (window.base, slot + 1);
        defmt::trace!("kernel: mapping the peripherals at {=u32:#x}", window.base);
        system::load(Region::window(slot, window));
    }

    /// Exception entry pushes with privilege, so it can overflow a stack without a fault.
    #[inline(always)]
    fn check_task_stack(&self, stack_pointer: u32) {
        let context = self.context(self.scheduler.current());
        if !(context.stack.start..context.stack.end).contains(&stack_pointer) {
            report::violation(
                self,
                context,
                Violation::StackOverflow,
                stack_pointer,
                Default::default(),
            );
        }
    }
}

/// Sets up protection and runs the program's entry point.
///
/// # Safety
/// 1. It is called once, from the reset handler, with interrupts masked.
/// 2. The image's signature has been verified, so that [`program`] describes scanned code.
pub unsafe fn boot(board: &'static Board) -> ! {
    // SAFETY: interrupts are masked, and nothing has used the state yet.
    let kernel = unsafe { kernel() };
    kernel.board = Some(board);
    let Some(()) = kernel.prepare(program()) else {
        report::fatal(kernel, "the program's stacks do not fit its memory layout");
    };
    let main = kernel.context(TaskId::MAIN);
    defmt::info!(
        "kernel: code ends at {=u32:#x}, data starts at {=u32:#x}, {=u32} bytes of shadow stack",
        program().code.end,
        program().data.start,
        kernel.shadow_area.size()
    );
    // SAFETY: the stacks were just made, the MPU is on, and the entry is in the signed image.
    unsafe {
        __kage_enter_main(
            program().entry,
            main.stack.end,
            main.shadow.end,
            kernel.handlers.stack.end,
        )
    }
}

impl Kernel {
    fn prepare(&mut self, program: &Program) -> Option<()> {
        self.prepare_stacks(Span {
            start: &raw const __kage_shadows_start as u32,
            end: &raw const __kage_shadows_end as u32,
        })?;
        self.current = self.handle(TaskId::MAIN);

        let writable = if program.shared_stacks != 0 {
            program.ram
        } else {
            program.data
        };
        let fixed = [
            Region::background(),
            Region::code(program.code)?,
            Region::data(writable)?,
        ];
        system::protect(
            program.code.start,
            fixed.into_iter().chain(self.context(TaskId::MAIN).regions),
        );
        interrupts::prepare();
        Some(())
    }
}

/// Picks the next task, and returns the address of its context. PendSV calls it, masked.
extern "C" fn switch(stack_pointer: u32) -> u32 {
    // SAFETY: only PendSV's entry calls this, with interrupts masked.
    let kernel = unsafe { kernel() };
    kernel.check_task_stack(stack_pointer);
    match kernel.scheduler.switch() {
        Ok(task) => kernel.current = kernel.handle(task),
        Err(violation) => report::violation(
            kernel,
            kernel.context(kernel.scheduler.current()),
            violation,
            0,
            Default::default(),
        ),
    }
    if let Some(line) = kernel.switch_hook {
        kernel.run_hook(line, hook::SWITCH);
    }
    kernel.current
}

extern "C" fn count_tick(task_stack_pointer: u32) {
    // SAFETY: SysTick is more urgent than PendSV and all untrusted code, and gates mask it.
    let kernel = unsafe { kernel() };
    kernel.check_task_stack(task_stack_pointer);
    if kernel.scheduler.started() {
        kernel.scheduler.tick();
    }
    match kernel.tick_hook {
        // The hook may wake a task, so the switch waits for it. Two switches for one tick would
        // give a task its turn and take it away before it had run.
        Some(line) => {
            kernel.switch_after_hook |= core::mem::take(&mut kernel.scheduler.switch_due);
            kernel.run_hook(line, hook::TICK);
        }
        None => kernel.pend_switch(),
    }
}
