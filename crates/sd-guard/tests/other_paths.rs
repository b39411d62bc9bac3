//! The ways to the card around SDHOST: its pins, the EMMC controller and the reset partition.

mod rig;

use proptest::prelude::*;
use ravelin_hal::Registers;
use ravelin_sd_guard::{EMMC_INSPECTED, PinGuard, Refusal, write_emmc, write_reset_status};
use rig::model::{Kind, clock};
use rig::{Rig, seeded};

/// One pin, as the BCM2835 data sheet describes it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Pin {
    function: u32,
    output: bool,
    event: bool,
    detectors: [bool; 6],
    pull: u32,
}

struct Gpio {
    pins: [Pin; 54],
    pull: u32,
}

impl Gpio {
    fn new() -> Self {
        let pins = std::array::from_fn(|number| Pin {
            function: if number >= 48 { 4 } else { 0 },
            event: true,
            detectors: [number % 2 == 0; 6],
            ..Pin::default()
        });
        Self { pins, pull: 0 }
    }

    /// The flag that a bit of a register stands for, and what writing 0 and 1 makes of it.
    fn flag(&mut self, offset: u32, bit: usize) -> Option<(&mut bool, [Option<bool>; 2])> {
        let bases = [0x1C, 0x28, 0x40, 0x4C, 0x58, 0x64, 0x70, 0x7C, 0x88];
        let kind = bases
            .iter()
            .position(|base| offset == *base || offset == base + 4)?;
        let pin = self
            .pins
            .get_mut(bit + (offset - bases[kind]) as usize * 8)?;
        Some(match kind {
            0 => (&mut pin.output, [None, Some(true)]),
            1 => (&mut pin.output, [None, Some(false)]),
            2 => (&mut pin.event, [None, Some(false)]),
            _ => (&mut pin.detectors[kind - 3], [Some(false), Some(true)]),
        })
    }
}

impl Registers for Gpio {
    fn read(&mut self, offset: u32) -> u32 {
        match offset {
            0..=0x14 => {
                let pins = self.pins.iter().skip(offset as usize / 4 * 10).take(10);
                pins.rev().fold(0, |word, pin| word << 3 | pin.function)
            }
            0x34 | 0x38 => u32::MAX,
            _ => (0..32)
                .map(|bit| u32::from(self.flag(offset, bit).is_some_and(|f| *f.0)) << bit)
                .sum(),
        }
    }

    fn write(&mut self, offset: u32, value: u32) {
        for bit in 0..32 {
            let is_set = value >> bit & 1;
            if let Some((flag, effects)) = self.flag(offset, bit) {
                *flag = effects[is_set as usize].unwrap_or(*flag);
            }
            let clocked = [(0x98, bit), (0x9C, bit + 32)]
                .into_iter()
                .find(|c| c.0 == offset);
            if let Some(pin) = clocked
                .and_then(|c| self.pins.get_mut(c.1))
                .filter(|_| is_set == 1)
            {
                pin.pull = self.pull;
            }
        }
        let selected = self.pins.iter_mut().skip(offset as usize / 4 * 10).take(10);
        for (field, pin) in selected.enumerate() {
            pin.function = value >> (3 * field) & 7;
        }
        if offset == 0x94 {
            self.pull = value & 3;
        }
    }
}

/// The data sheet's ARM_TDI to ARM_TRST, and SD0 on the header.
fn exposes(number: usize, function: u32) -> bool {
    let jtag = [4, 5, 6, 12, 13].contains(&number) && function == 0b010;
    jtag || (22..28).contains(&number) && [0b011, 0b100].contains(&function)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn locked_pins_never_change_and_the_others_behave_as_unguarded(
        reserved in prop_oneof![Just(0), any::<u64>().prop_map(|bits| bits & bits >> 7)],
        writes in prop::collection::vec((0..44_u32, any::<u32>()), 0..100),
    ) {
        let guard = PinGuard::new(reserved, true);
        let (mut guarded, mut control) = (Gpio::new(), Gpio::new());
        for (word, value) in writes {
            let before = guarded.pins;
            control.pins = before;
            control.write(word * 4, value);
            match guard.is_harmless(word * 4) {
                true => guarded.write(word * 4, value),
                false => _ = guard.write(&mut guarded, word * 4, value),
            }
            for (number, wanted) in control.pins.iter().enumerate() {
                let is_locked = number >= 48 || reserved >> number & 1 == 1;
                let is_refused = is_locked || exposes(number, wanted.function);
                prop_assert_eq!(guarded.pins[number], if is_refused { before[number] } else { *wanted });
            }
        }
    }

    #[test]
    fn only_the_default_partition_and_halt_reach_the_reset_status(value: u32, mask: u32) {
        for value in [value & mask, value | mask, value & !0x555, value | 0x555] {
            let partition: u32 = (0..6).map(|bit| (value >> (2 * bit) & 1) << bit).sum();
            let mut power = Recorder::default();
            let is_allowed = write_reset_status(&mut power, value).is_ok();
            prop_assert_eq!(is_allowed, partition == 0 || partition == 63);
            prop_assert_eq!(power.0, Vec::from_iter(is_allowed.then_some((0x20, value))));
        }
    }

    #[test]
    fn emmc_never_starts_dma_or_harms_a_card_that_reaches_it(
        writes in prop::collection::vec((prop_oneof![Just(3), 0..80_u32], any::<u32>()), 0..200),
    ) {
        let mut rig = Rig::new(Kind::High, false);
        let mut emmc = Recorder::default();
        for (word, value) in writes {
            match EMMC_INSPECTED.iter().any(|range| range.contains(&(word * 4))) {
                true => _ = write_emmc(&mut emmc, word * 4, value & 0x3FFF_FFFF),
                false => emmc.write(word * 4, value),
            }
        }
        for (offset, value) in emmc.0 {
            prop_assert!(![0x00, 0x58, 0x5C].contains(&offset) && offset < 0x100);
            if offset == 0x0C {
                prop_assert_eq!(value & 1, 0);
                let card = rig.controller.card();
                card.command(value >> 24, 4 << 16);
                prop_assert!(card.send_word().is_none() && !card.receive_word(0));
                prop_assert!(!rig.is_breached());
                ravelin_sd_card::Host::new(&mut rig.controller, clock()).initialise().unwrap();
            }
        }
    }
}

#[derive(Default)]
struct Recorder(Vec<(u32, u32)>);

impl Registers for Recorder {
    fn read(&mut self, _: u32) -> u32 {
        0
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0.push((offset, value));
    }
}

#[test]
fn wifi_start_up_and_transfers_pass_unchanged() {
    let commands = [52, 0, 8, 5, 5, 3, 7, 52, 53].map(|index| (0x0C, index << 24 | 0x3A_0032));
    let others = [
        (0x04, 0x8_0200),
        (0x08, 0xA500_0008),
        (0x20, 1),
        (0x28, 2),
        (0x2C, 7),
        (0x30, 3),
        (0x34, 1),
        (0x38, 1),
    ];
    let writes = [commands.as_slice(), &others].concat();
    let mut emmc = Recorder::default();
    for &(offset, value) in &writes {
        assert_eq!(write_emmc(&mut emmc, offset, value), Ok(()));
    }
    assert_eq!(emmc.0, writes);
}

#[test]
fn driver_start_up_and_read_modify_write_are_not_refusals() {
    let (guard, mut gpio) = (PinGuard::new(0b11 << 20, true), Gpio::new());
    let wifi_clock = gpio.read(0x10) | 4 << 9;
    for (offset, value) in [
        (0x4C, 0),
        (0x50, 0),
        (0x40, !0),
        (0x44, !0),
        (0x10, wifi_clock),
    ] {
        assert_eq!(guard.write(&mut gpio, offset, value), Ok(()));
    }
    assert_eq!(gpio.pins[43].function, 4);
}

#[test]
fn refused_pin_changes_name_their_cause() {
    let (guard, mut gpio) = (PinGuard::new(1 << 20, true), Gpio::new());
    assert_eq!(
        guard.write(&mut gpio, 0x14, 0o7777),
        Err(Refusal::LockedPin)
    );
    assert_eq!(
        guard.write(&mut gpio, 0x1C, 1 << 20),
        Err(Refusal::LockedPin)
    );
    assert_eq!(
        guard.write(&mut gpio, 0x08, 0o300),
        Err(Refusal::PinFunction)
    );
    assert_eq!(guard.write(&mut gpio, 0xD0, 0), Err(Refusal::Register));
}

#[test]
fn levels_of_the_cards_pins_read_as_zero() {
    let levels = PinGuard::new(0, true).read(Gpio::new(), PinGuard::CARD_LEVELS);
    assert_eq!(levels, 0xFFC0_FFFF);
}
