//! The guard, against a model of the BCM2836's local interrupt controller and counter.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ravelin_fiq_timer::{MAILBOXES, Refusal, claim, write_fiq_control, write_local};
use ravelin_hal::Registers;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Line {
    Masked,
    Irq,
    Fiq,
}

/// The controller as its data sheet describes it. Only the low address bits are decoded.
struct Local {
    words: [u32; 64],
    pmu_routes: u32,
    counter_was_set: bool,
}

impl Local {
    /// As firmware that used every FIQ might leave it, and then claimed.
    fn claimed() -> Self {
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
    fn lines(&self, core: usize) -> Vec<Line> {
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

    fn is_sound(&self) -> bool {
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

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(0xF1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn el2_timer_stays_the_only_fiq_at_its_full_rate(
        writes in prop::collection::vec((prop_oneof![0..24_u32, 0..1024_u32], prop_oneof![0..256_u32, any::<u32>()]), 0..60),
    ) {
        let mut local = Local::claimed();
        for (word, value) in writes {
            match MAILBOXES.contains(&(word * 4)) {
                true => local.write(word * 4, value),
                false => _ = write_local(&mut local, word * 4, value),
            }
            prop_assert!(local.is_sound());
        }
    }
}

#[test]
fn each_attack_works_unguarded_and_is_named_when_refused() {
    let attacks = [
        (0x40, 0x00, Refusal::Timer),
        (0x4C, 0x04, Refusal::Timer),
        (0x44, 0xC0, Refusal::Fiq),
        (0x58, 0x10, Refusal::Fiq),
        (0x10, 0x20, Refusal::Fiq),
        (0x24, 0x05, Refusal::Fiq),
        (0x00, 0x100, Refusal::Counter),
        (0x08, 0x01, Refusal::Counter),
        (0x20, 0x00, Refusal::Counter),
        (0x140, 0x00, Refusal::Register),
    ];
    for (offset, value, refusal) in attacks {
        let (mut control, mut local) = (Local::claimed(), Local::claimed());
        control.write(offset, value);
        assert!(!control.is_sound(), "{offset:#x}");
        assert_eq!(write_local(&mut local, offset, value), Err(refusal));
        assert!(local.is_sound(), "{offset:#x}");
    }
}

#[test]
fn linux_sets_up_its_irqs_without_a_refusal() {
    let mut local = Local::claimed();
    let timers = local.read(0x44) | 0b1000;
    let writes = [
        (0x00, 0),
        (0x08, 1 << 31),
        (0x44, timers),
        (0x54, 1),
        (0x10, 2),
        (0x0C, 1),
    ];
    for (offset, value) in writes {
        assert_eq!(write_local(&mut local, offset, value), Ok(()));
    }
    let lines = local.lines(1);
    assert_eq!([lines[3], lines[4], lines[8]], [Line::Irq; 3]);
    assert_eq!(write_fiq_control(0), Ok(()));
}

#[test]
fn usb_driver_that_wants_the_fiq_is_told_what_to_set() {
    let advice = write_fiq_control(0x80 | 9).unwrap_err().advice().unwrap();
    assert!(advice.contains("dwc_otg.fiq_enable=0"));
    assert_eq!(write_fiq_control(0x80 | 64), Err(Refusal::Fiq));
}
