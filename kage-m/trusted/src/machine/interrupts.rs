//! Interrupt priorities, and the checked calls on the NVIC.
//!
//! Faults and SVC have priority 0 and the tick has 1. Untrusted handlers get 2 to 15.

use super::system::{self, NVIC_IPR, NVIC_ISER, SHPR3};
use super::{Refusal, program};
use crate::program::INTERRUPTS;
use crate::{Violation, gates};

/// The most urgent priority of an untrusted handler.
pub const MOST_URGENT: u32 = 2;
const LEAST_URGENT: u32 = 15;
const TICK_PRIORITY: u32 = 1;
/// Only the upper four bits of a priority exist.
pub const PRIORITY_SHIFT: u32 = 4;

/// `enum kage_nvic_change`: which of the NVIC's banks of bits to write.
mod bank {
    pub const ENABLE: u32 = 0;
    pub const DISABLE: u32 = 1;
    pub const COUNT: u32 = 4;
    pub const SIZE: u32 = 0x80;
}

pub fn prepare() {
    SHPR3.write((TICK_PRIORITY << 24 | LEAST_URGENT << 16) << PRIORITY_SHIFT);
    (0..INTERRUPTS as u32).for_each(|line| set_priority(line, LEAST_URGENT));
}

pub fn enable(line: u32) {
    write_bit(bank::ENABLE, line);
}

pub fn disable_all() {
    (0..INTERRUPTS as u32).for_each(|line| write_bit(bank::DISABLE, line));
}

fn write_bit(bank: u32, line: u32) {
    NVIC_ISER
        .at(bank * bank::SIZE + line / 32 * 4)
        .write(1 << (line % 32));
    system::synchronise();
}

fn set_priority(line: u32, priority: u32) {
    let shift = line % 4 * 8;
    NVIC_IPR
        .at(line & !3)
        .update(0xff << shift, priority << PRIORITY_SHIFT << shift);
    system::synchronise();
}

fn handler(line: u32) -> Result<u32, Refusal> {
    program()
        .handlers
        .get(line as usize)
        .copied()
        .ok_or((Violation::BadArgument, line))
}

gates! {
    any fn nvic(_, change, line) {
        let unhandled = handler(line)? == 0;
        if change >= bank::COUNT || unhandled && change == bank::ENABLE {
            return Err((Violation::BadArgument, line));
        }
        write_bit(change, line);
        Ok(0)
    }

    any fn nvic_priority(_, line, priority) {
        handler(line)?;
        if !(MOST_URGENT..=LEAST_URGENT).contains(&priority) {
            return Err((Violation::BadPriority, priority));
        }
        set_priority(line, priority);
        Ok(0)
    }
}
