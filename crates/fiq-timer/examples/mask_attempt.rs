//! A guest enables its virtual timer on core 0, and tries to mask the hypervisor's on the way.

use ravelin_fiq_timer::{Refusal, claim, write_local};
use ravelin_hal::Registers;

const CORE_0_TIMERS: u32 = 0x40;
const VIRTUAL_TIMER_IRQ: u32 = 1 << 3;
const EL2_TIMER_FIQ: u32 = 1 << 6;

/// Stands in for a controller.
struct Words([u32; 64]);

impl Registers for Words {
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4] = value;
    }
}

fn main() {
    let mut local = Words([0; 64]);
    claim(&mut local, Words([0; 64]));
    let verdict = write_local(&mut local, CORE_0_TIMERS, VIRTUAL_TIMER_IRQ);
    assert_eq!(verdict, Err(Refusal::Timer));
    assert_eq!(local.read(CORE_0_TIMERS), VIRTUAL_TIMER_IRQ | EL2_TIMER_FIQ);
}
