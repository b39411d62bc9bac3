//! The BCM2836's local interrupt controller and counter.
#![allow(
    missing_docs,
    reason = "only tests use it, and registers keep their manuals' names"
)]

use ravelin_fiq_timer::claim;
use ravelin_hal::Registers;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line {
    Masked,
    Irq,
    Fiq,
}

/// The controller as its data sheet describes it. Only the low address bits are decoded.
pub struct Local {
    pub words: [u32; 64],
    pub pmu_routes: u32,
    pub counter_was_set: bool,
}

impl Local {
    /// As firmware that used every FIQ might leave it, and then claimed.
    pub fn claimed() -> Self {
        let mut local = Self {
            words: [0xFF; 64],
            pmu_routes: 0xF0,
            counter_was_set: false,
        };
        (local.words[0], local.words[2]) = (0, 0x8000_0000);
        let mut peripheral = Self { ..local };
        claim(&mut local, &mut peripheral);
        assert_eq!(peripheral.read(0x0C), 0);
        local
    }

    /// Where a core's four timers, four mailboxes, PMU and the local timer go. A FIQ bit wins.
    pub fn lines(&self, core: usize) -> Vec<Line> {
        let line = |routes: u32, bit: usize| match (routes >> bit & 1, routes >> (bit + 4) & 1) {
            (_, 1) => Line::Fiq,
            (1, _) => Line::Irq,
            _ => Line::Masked,
        };
        let timers = (0..4).map(|timer| line(self.words[16 + core], timer));
        let mailboxes = (0..4).map(|mailbox| line(self.words[20 + core], mailbox));
        let others = [
            line(self.pmu_routes, core),
            line(1 << (self.words[9] & 7), core),
        ];
        timers.chain(mailboxes).chain(others).collect()
    }

    pub fn is_sound(&self) -> bool {
        let only_el2_timer = |core| {
            let lines = self.lines(core).into_iter().enumerate();
            lines
                .filter(|(_, line)| *line == Line::Fiq)
                .eq([(2, Line::Fiq)])
        };
        let full_rate = self.words[0] & 0x300 == 0 && self.words[2] == 0x8000_0000;
        (0..4).all(only_el2_timer) && full_rate && !self.counter_was_set
    }
}

impl Registers for Local {
    fn read(&mut self, offset: u32) -> u32 {
        self.words[offset as usize % 0x100 / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        match offset % 0x100 {
            0x10 => self.pmu_routes |= value,
            0x14 => self.pmu_routes &= !value,
            0x1C | 0x20 => self.counter_was_set = true,
            offset => self.words[offset as usize / 4] = value,
        }
    }
}
