//! The GPIO controller.

use ravelin_hal::Registers;
use ravelin_sd_guard::PinGuard;

/// One pin, as the BCM2835 data sheet describes it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pin {
    pub function: u32,
    pub output: bool,
    pub event: bool,
    pub detectors: [bool; 6],
    pub pull: u32,
}

pub struct Gpio {
    pub pins: [Pin; 54],
    pub pull: u32,
}

impl Default for Gpio {
    fn default() -> Self {
        Self::new()
    }
}

impl Gpio {
    pub fn new() -> Self {
        let pins = std::array::from_fn(|number| Pin {
            function: if number >= 48 { 4 } else { 0 },
            event: true,
            detectors: [number % 2 == 0; 6],
            ..Pin::default()
        });
        Self { pins, pull: 0 }
    }

    /// The flag that a bit of a register stands for, and what writing 0 and 1 makes of it.
    pub fn flag(&mut self, offset: u32, bit: usize) -> Option<(&mut bool, [Option<bool>; 2])> {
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
pub fn exposes(number: usize, function: u32) -> bool {
    let jtag = [4, 5, 6, 12, 13].contains(&number) && function == 0b010;
    jtag || (22..28).contains(&number) && [0b011, 0b100].contains(&function)
}

/// Writes these words: locked pins never change, and the others behave as unguarded.
pub fn check_writes(reserved: u64, writes: impl IntoIterator<Item = (u32, u32)>) -> Gpio {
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
            assert_eq!(
                guarded.pins[number],
                if is_refused { before[number] } else { *wanted }
            );
        }
    }
    guarded
}
