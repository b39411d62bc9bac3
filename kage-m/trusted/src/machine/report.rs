//! Reports a violation on the console, then halts or resets.

use cortex_m::peripheral::SCB;
use ravelin_kage_abi::{Symbol, status};

use super::context::{Context, copy_in};
use super::faults::MEMORY_FAULT;
use super::{Kernel, interrupts, kernel, program, system, tick};
use crate::Violation;

/// How many return addresses a report shows.
const DEEPEST_TRACE: usize = 8;

/// How often a byte is offered to the console: about a hundred times as long as one takes.
const SEND_ATTEMPTS: u32 = 50_000;

unsafe extern "C" {
    fn __kage_enter_hook(task: u32, name: *const u8, hook: u32, stacks: *const u8) -> !;
    static __kage_stack_top: u32;
}

/// Where a violation happened. What is not known is zero.
#[derive(Default)]
pub struct Place {
    pub pc: u32,
    pub link: u32,
    pub shadow_pointer: u32,
}

/// Prints without `core::fmt`, which would be a third of the kernel.
struct Console<'a>(&'a Kernel);

impl Console<'_> {
    fn bytes(&self, bytes: impl IntoIterator<Item = u8>) -> &Self {
        if let Some(board) = self.0.board {
            // A program that is granted the console could stall it, and so put off the reset.
            bytes
                .into_iter()
                .for_each(|byte| _ = (0..SEND_ATTEMPTS).any(|_| (board.try_put)(byte)));
        }
        self
    }

    fn text(&self, text: &str) -> &Self {
        self.bytes(text.bytes())
    }

    /// Untrusted text cannot start a line or steer the terminal.
    fn name(&self, name: impl Iterator<Item = u8>) -> &Self {
        let printable = |byte: u8| {
            if (b' '..=b'~').contains(&byte) {
                byte
            } else {
                b'?'
            }
        };
        self.bytes(name.take_while(|byte| *byte != 0).map(printable))
    }

    fn hexadecimal(&self, value: u32, least_digits: u32) -> &Self {
        let count = (value.checked_ilog2().unwrap_or(0) / 4 + 1).max(least_digits);
        let digit = |place: u32| b"0123456789abcdef"[(value >> (4 * place)) as usize % 16];
        self.text("0x").bytes((0..count).rev().map(digit))
    }

    fn address(&self, address: u32) -> &Self {
        self.hexadecimal(address, 8);
        let table = program().symbols;
        let entries = (table.start..table.end).step_by(size_of::<Symbol>());
        let symbols = entries.map_while(|entry| copy_in::<Symbol>(entry).ok());
        let symbol = symbols
            .take_while(|symbol| symbol.address <= address)
            .last();
        if let Some(symbol) = symbol.filter(|_| program().code.holds(address, 1)) {
            let name = (table.start + symbol.name..).map_while(|at| copy_in(at).ok());
            self.text(" <")
                .name(name)
                .text("+")
                .hexadecimal((address & !1) - symbol.address, 1)
                .text(">");
        }
        self
    }
}

/// Tells return addresses from the other registers on a shadow stack.
fn follows_call(word: u32) -> bool {
    let before = word.wrapping_sub(5);
    let halves = copy_in::<[u16; 2]>(before)
        .ok()
        .filter(|_| program().code.holds(before, 4));
    halves.is_some_and(|[first, second]| {
        let is_direct = first & 0xf800 == 0xf000 && second & 0xd000 == 0xd000;
        is_direct || second & 0xff87 == 0x4780
    })
}

pub fn flush(kernel: &Kernel) {
    kernel.board.inspect(|board| (board.flush)());
}

fn stop(kernel: &Kernel) -> ! {
    let resets = program().reset_on_violation != 0;
    Console(kernel).text(if resets {
        "kage: resetting\n"
    } else {
        "kage: halted\n"
    });
    flush(kernel);
    if resets {
        SCB::sys_reset()
    } else {
        system::halt(status::VIOLATION.into())
    }
}

/// Reports what the code on `context`'s stacks did.
#[cold]
pub fn violation(
    kernel: &Kernel,
    context: &Context,
    violation: Violation,
    address: u32,
    place: Place,
) -> ! {
    let Place {
        pc,
        link,
        shadow_pointer,
    } = place;
    let console = Console(kernel);
    let task = kernel.context(kernel.scheduler.current());
    console
        .text("\nkage: violation: task=")
        .name(task.name.into_iter());
    if !core::ptr::eq(task, context) {
        console.text(" (in an interrupt handler)");
    }
    console
        .text(" kind=")
        .text(violation.name())
        .text(" address=")
        .address(address);
    if pc != 0 {
        console.text(" pc=").address(pc);
    }
    // A function that calls no other leaves its caller here, and not on the shadow stack.
    if program().code.holds(link, 1) {
        console.text(" lr=").address(link & !1);
    }
    console.text("\n");
    if context.shadow.holds(shadow_pointer, 0) && shadow_pointer.is_multiple_of(4) {
        let slots = (shadow_pointer..context.shadow.end).step_by(4);
        // SAFETY: `shadow_pointer` was just checked to be aligned and inside this shadow stack, and
        // the slots end where the stack does.
        let words = slots.map(|slot| unsafe { (slot as *const u32).read() });
        // The first address in the kernel is where a handler was entered.
        let callers = words.filter(|word| follows_call(*word));
        let callers = callers.take_while(|caller| *caller > core::ptr::from_ref(program()) as u32);
        for caller in callers.take(DEEPEST_TRACE) {
            console
                .text("kage:   called from ")
                .address(caller & !1)
                .text("\n");
        }
    }
    if violation == Violation::ForeignStack {
        console.text(
            "kage: to write another task's stack on purpose, set `shared = true` under [stacks]\n",
        );
    }
    // The MPU is off in the exceptions before the memory fault, so untrusted code cannot run there.
    let hook = program().overflow_hook;
    let may_run_hook =
        hook != 0 && program().reset_on_violation == 0 && system::exception() >= MEMORY_FAULT;
    if violation == Violation::StackOverflow && core::ptr::eq(task, context) && may_run_hook {
        // The hook's calls unmask interrupts, and a tick would find the same overflow again.
        tick::stop();
        interrupts::disable_all();
        let stacks = core::ptr::from_ref(&kernel.handlers).cast();
        // SAFETY: the hook is hardened and scanned, and nothing that it interrupted ever resumes.
        unsafe { __kage_enter_hook(kernel.current, task.name.as_ptr(), hook, stacks) }
    }
    stop(kernel)
}

#[cold]
pub fn refused_call(kernel: &Kernel, kind: Violation, value: u32) -> ! {
    let pushed = (&raw const __kage_stack_top as u32 - 16) as *const [u32; 4];
    // SAFETY: the gate pushed these four registers on the kernel's stack.
    let [_, shadow_pointer, _, caller] = unsafe { pushed.read_volatile() };
    let context = match system::in_handler() {
        true => &kernel.handlers,
        false => kernel.context(kernel.scheduler.current()),
    };
    let place = Place {
        pc: caller & !1,
        link: 0,
        shadow_pointer,
    };
    violation(kernel, context, kind, value, place)
}

pub fn fatal(kernel: &Kernel, message: &str) -> ! {
    Console(kernel).text("\nkage: ").text(message).text("\n");
    stop(kernel)
}

/// For the board's panic handler.
pub fn panic() -> ! {
    // SAFETY: `fatal` does not return, so the code that panicked never uses its own reference again.
    fatal(unsafe { kernel() }, "the trusted kernel panicked")
}
