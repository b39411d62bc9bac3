//! The part of the kernel that touches the processor.

mod calls;
mod context;
mod faults;
mod interrupts;
mod report;
mod system;

use core::cell::UnsafeCell;

use context::Context;
pub use context::copy_in;
pub use report::panic;
pub use system::{Register, halt};

use crate::Violation;
use crate::mpu::{Region, WINDOW_SLOTS};
use crate::program::{Program, RAM, Span, TICK_HOOK_INTERRUPT, Window};
use crate::scheduler::{Scheduler, TASKS, TaskId};

core::arch::global_asm!(
    include_str!("exceptions.S"),
    kernel = sym KERNEL,
    current = const core::mem::offset_of!(Kernel, current),
    handlers = const core::mem::offset_of!(Kernel, handlers),
    regions = const core::mem::offset_of!(Context, regions),
    stack = const core::mem::offset_of!(Context, stack),
    shadow = const core::mem::offset_of!(Context, shadow),
    interrupts = const crate::program::INTERRUPTS,
    most_urgent = const interrupts::MOST_URGENT << interrupts::PRIORITY_SHIFT,
    violation_status = const crate::program::VIOLATION_STATUS,
    switch = sym switch,
    tick = sym tick,
    fault = sym faults::handle,
);

/// The handlers' shadow stack, which also holds the states that nested interrupts save.
const HANDLERS_SHADOW: u32 = 2560;

/// What the kernel needs from a board.
pub struct Board {
    /// The processor's clock, in hertz.
    pub clock: u32,
    /// Sends a byte to the console if it has room, and says whether it had.
    pub try_put: fn(u8) -> bool,
    /// Waits until the console has sent everything.
    pub flush: fn(),
}

/// Everything that the kernel keeps. It lies in protected RAM.
#[repr(C)]
pub struct Kernel {
    /// The address of the running task's context.
    current: u32,
    board: Option<&'static Board>,
    tick_hook: bool,
    /// The base of the window of peripherals in each slot, and the slot to fill next.
    windows: [u32; WINDOW_SLOTS as usize],
    next_window: u32,
    free_stacks: Span,
    free_shadows: Span,
    scheduler: Scheduler,
    /// The stacks and regions that interrupt handlers share.
    handlers: Context,
    contexts: [Context; TASKS],
}

#[repr(transparent)]
struct Shared(UnsafeCell<Kernel>);

// SAFETY: there is one core, and `kernel` states how its users exclude each other.
unsafe impl Sync for Shared {}

static KERNEL: Shared = Shared(UnsafeCell::new(Kernel {
    current: 0,
    board: None,
    tick_hook: false,
    windows: [0; WINDOW_SLOTS as usize],
    next_window: 0,
    free_stacks: Span::new(0, 0),
    free_shadows: Span::new(0, 0),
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
/// Call it once per entry to the kernel, where nothing else that calls it can preempt: in a gate,
/// with interrupts masked, or in a trusted exception. A fault may, if it never returns.
unsafe fn kernel() -> &'static mut Kernel {
    // SAFETY: by the caller's promise, no other reference is in use.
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
/// Only a gate may call it.
#[doc(hidden)]
#[inline(always)]
pub unsafe fn serve(allowed: bool, body: impl FnOnce(&mut Kernel) -> Result<u64, Refusal>) -> u64 {
    // SAFETY: the gate has masked interrupts.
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
/// Call it once, from the reset handler, with interrupts masked and the image verified.
pub unsafe fn boot(board: &'static Board) -> ! {
    // SAFETY: interrupts are masked.
    let kernel = unsafe { kernel() };
    kernel.board = Some(board);
    let Some(()) = kernel.prepare(program()) else {
        report::fatal(kernel, "the program's stacks do not fit its memory layout");
    };
    let main = kernel.context(TaskId::MAIN);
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
        self.free_stacks = Span {
            start: RAM.start,
            end: program.data.start,
        };
        self.free_shadows = Span {
            start: &raw const __kage_shadows_start as u32,
            end: &raw const __kage_shadows_end as u32,
        };
        // Lowest of all, so that its overflow meets no memory.
        self.handlers = self.new_context(program.handler_stack, b"")?;
        self.handlers
            .take_shadow(&mut self.free_shadows, HANDLERS_SHADOW);
        self.contexts[TaskId::MAIN.index()] = self.new_context(program.main_stack, b"main")?;
        let mut lent = self.free_shadows;
        self.contexts[TaskId::MAIN.index()].take_shadow(&mut lent, self.free_shadows.size());
        self.current = self.handle(TaskId::MAIN);

        let writable = if program.shared_stacks != 0 {
            RAM.start
        } else {
            program.data.start
        };
        let fixed = [
            Region::BACKGROUND,
            Region::code(program.code)?,
            Region::data(writable)?,
        ];
        system::protect(fixed.into_iter().chain(self.context(TaskId::MAIN).regions));
        interrupts::prepare();
        Some(())
    }
}

/// Picks the next task, and returns the address of its context. PendSV calls it, masked.
extern "C" fn switch(stack_pointer: u32) -> u32 {
    // SAFETY: PendSV has masked interrupts.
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
    kernel.current
}

extern "C" fn tick(task_stack_pointer: u32) {
    // SAFETY: SysTick is more urgent than PendSV and all untrusted code, and gates mask it.
    let kernel = unsafe { kernel() };
    kernel.check_task_stack(task_stack_pointer);
    kernel.scheduler.tick();
    kernel.pend_switch();
    if kernel.tick_hook {
        system::STIR.write(TICK_HOOK_INTERRUPT as u32);
    }
}
