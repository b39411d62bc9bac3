//! The GPIO controller.
//!
//! As outputs, or as inputs with their pulls switched, the card's pins could send it any command.

use crate::Refusal;
use ravelin_hal::{Field, Registers};

const CARD_PINS: u64 = 0x3F << 48;

const LAST_FUNCTION_SELECT: u32 = 0x14;
// From here on each kind of register has two banks of 32 pins, and then a spare word.
const SET: u32 = 0x1C;
const CLEAR: u32 = 0x28;
const LEVEL: u32 = 0x34;
const EVENT_STATUS: u32 = 0x40;
const FIRST_EVENT_ENABLE: u32 = 0x4C;
const LAST_EVENT_ENABLE: u32 = 0x88;
// These break the pattern.
const PULL: u32 = 0x94;
const PULL_CLOCKS: [u32; 2] = [0x98, 0x9C];

const ALT0: u32 = 4;
const ALT4: u32 = 3;
const ALT5: u32 = 2;

/// Keeps the card's pins and the reserved ones as they were when the guest started.
///
/// It holds no state, and needs no lock among guest cores: locked bits are only ever written back.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct PinGuard {
    locked: u64,
}

impl PinGuard {
    /// The level register with the card's pins. Trap its reads while the controller is borrowed.
    pub const CARD_LEVELS: u32 = LEVEL + 4;

    /// Bit `n` of `reserved` keeps GPIO `n` from the guest. `card` does so for GPIO 48 to 53.
    pub const fn new(reserved: u64, card: bool) -> Self {
        let locked = if card { reserved | CARD_PINS } else { reserved };
        Self { locked }
    }

    /// Whether writes at `offset` need not trap.
    pub fn is_harmless(&self, offset: u32) -> bool {
        matches!(offset, SET | CLEAR | EVENT_STATUS) && self.locked as u32 == 0
    }

    /// Answers the guest's read of the register at `offset`.
    pub fn read(&self, mut gpio: impl Registers, offset: u32) -> u32 {
        match offset {
            Self::CARD_LEVELS => gpio.read(offset) & !((CARD_PINS >> 32) as u32),
            _ => gpio.read(offset),
        }
    }

    /// Takes the guest's write to the register at `offset`. What it asks of other pins happens.
    pub fn write(&self, mut gpio: impl Registers, offset: u32, value: u32) -> Result<(), Refusal> {
        let (kind, bank) = match offset {
            0..=LAST_FUNCTION_SELECT => return self.select(gpio, offset, value),
            SET..PULL => (offset - (offset - SET) % 12, (offset - SET) % 12 / 4),
            PULL => (PULL, 0),
            _ if PULL_CLOCKS.contains(&offset) => (PULL_CLOCKS[0], (offset - PULL_CLOCKS[0]) / 4),
            _ => return Err(Refusal::Register),
        };
        let locked = self
            .locked
            .checked_shr(32 * bank)
            .ok_or(Refusal::Register)? as u32;
        let forwarded = match kind {
            PULL => value,
            FIRST_EVENT_ENABLE..=LAST_EVENT_ENABLE => value & !locked | gpio.read(offset) & locked,
            _ => value & !locked,
        };
        gpio.write(offset, forwarded);
        // Drivers disable and acknowledge every pin's events when they start.
        match kind == EVENT_STATUS || value & !forwarded == 0 {
            true => Ok(()),
            false => Err(Refusal::LockedPin),
        }
    }

    fn select(&self, mut gpio: impl Registers, offset: u32, value: u32) -> Result<(), Refusal> {
        let mut functions = gpio.read(offset);
        let mut verdict = Ok(());
        for index in 0..10 {
            let (pin, field) = (offset / 4 * 10 + index, function_field(index));
            match (pin, field.read(value)) {
                (_, wanted) if wanted == field.read(functions) => {}
                _ if self.locked >> pin & 1 != 0 => verdict = Err(Refusal::LockedPin),
                // JTAG has two sets of pins, and SDHOST a second one on the header.
                (4..=6 | 12 | 13, ALT5) | (22..=27, ALT4 | ALT0) => {
                    verdict = Err(Refusal::PinFunction);
                }
                (_, wanted) => functions = field.val(wanted).modify(functions),
            }
        }
        gpio.write(offset, functions);
        verdict
    }
}

/// The function of one of the ten pins in a GPFSEL register.
fn function_field(index: u32) -> Field<u32, ()> {
    Field::new(0b111, 3 * index as usize)
}
