//! Interrupt priorities, and the checked calls on the NVIC.
//!
//! Faults and SVC have priority 0 and the tick has 1. Untrusted handlers get 2 to 15.

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;
use cortex_m::peripheral::scb::SystemHandler;
use ravelin_kage_abi::INTERRUPTS;
use ravelin_kage_abi::calls::nvic as change;
use ravelin_kage_abi::calls::priority::{LEAST_URGENT, MOST_URGENT, SHIFT};

use super::{Refusal, program, system};
use crate::{Violation, gates};

const TICK_PRIORITY: u32 = MOST_URGENT - 1;

/// An interrupt line that exists.
#[derive(Clone, Copy)]
pub struct Line(u16);

// SAFETY: a `Line` never changes, and its constructors keep it below `INTERRUPTS`.
unsafe impl InterruptNumber for Line {
    fn number(self) -> u16 {
        self.0
    }
}

impl Line {
    /// Checks a line's number.
    #[inline(always)]
    pub fn new(number: u32) -> Result<Self, Refusal> {
        let exists = number < INTERRUPTS as u32;
        exists
            .then_some(Self(number as u16))
            .ok_or((Violation::BadArgument, number))
    }

    fn all() -> impl Iterator<Item = Self> {
        (0..INTERRUPTS as u16).map(Self)
    }

    /// Enables it, unless the program has no handler for it.
    pub fn enable(self) -> Result<(), Refusal> {
        if program().handlers[usize::from(self.0)] == 0 {
            return Err((Violation::BadArgument, self.0.into()));
        }
        // SAFETY: the kernel's critical sections mask all interrupts, not single lines.
        unsafe { NVIC::unmask(self) };
        Ok(())
    }

    fn set_priority(self, priority: u32) {
        // SAFETY: every caller gives a priority below the tick's, so no handler preempts the kernel.
        unsafe {
            system::core()
                .NVIC
                .set_priority(self, (priority << SHIFT) as u8)
        };
    }
}

/// Sets the priorities of the tick and the context switch, and gives every line the lowest.
pub fn prepare() {
    let mut scb = system::core().SCB;
    // SAFETY: interrupts are masked during boot, so no critical section depends on the old values.
    unsafe {
        scb.set_priority(SystemHandler::SysTick, (TICK_PRIORITY << SHIFT) as u8);
        scb.set_priority(SystemHandler::PendSV, (LEAST_URGENT << SHIFT) as u8);
    }
    Line::all().for_each(|line| line.set_priority(LEAST_URGENT));
    system::synchronise();
}

pub fn disable_all() {
    Line::all().for_each(NVIC::mask);
    system::synchronise();
}

gates! {
    any fn nvic(_, action, number) {
        let line = Line::new(number)?;
        match action {
            change::PEND => NVIC::pend(line),
            change::UNPEND => NVIC::unpend(line),
            change::ENABLE => line.enable()?,
            change::DISABLE => NVIC::mask(line),
            _ => return Err((Violation::BadArgument, action)),
        }
        system::synchronise();
        Ok(0)
    }

    any fn nvic_priority(_, number, priority) {
        let line = Line::new(number)?;
        if !(MOST_URGENT..=LEAST_URGENT).contains(&priority) {
            return Err((Violation::BadPriority, priority));
        }
        line.set_priority(priority);
        system::synchronise();
        Ok(0)
    }
}
