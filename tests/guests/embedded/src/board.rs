//! The memory map, the console and the clock.

use core::arch::asm;
use core::fmt;

use ravelin_hal::Registers;
use ravelin_hal::uart::{Pl011, Transmit};

/// A page that guests must not change.
pub const PRIVATE: u64 = 0x30_0000;
pub const GUEST_RAM: core::ops::Range<u64> = 0x40_0000..0x60_0000;

const UART: u64 = 0x3f20_1000;
const POWER: u64 = 0x3f10_0000;

/// Device registers, or RAM that holds no Rust object.
#[derive(Clone, Copy)]
pub struct Words(pub u64);

/// A volatile access may write its address back, and its trap then has no syndrome.
impl Registers for Words {
    fn read(&mut self, offset: u32) -> u32 {
        let address = self.0 + u64::from(offset);
        let value;
        // SAFETY: this program names only devices and RAM outside its own image.
        unsafe { asm!("ldr {:w}, [{}]", out(reg) value, in(reg) address) };
        value
    }

    fn write(&mut self, offset: u32, value: u32) {
        let address = self.0 + u64::from(offset);
        // SAFETY: this program names only devices and RAM outside its own image.
        unsafe { asm!("str {:w}, [{}]", in(reg) value, in(reg) address) }
    }
}

pub struct Uart;

impl fmt::Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            while !Pl011(Words(UART)).try_put(byte) {}
        }
        Ok(())
    }
}

pub fn microseconds() -> u64 {
    get!("cntvct_el0") * 1_000_000 / get!("cntfrq_el0")
}

pub fn reset() -> ! {
    const CONTROL: u32 = 0x1c;
    const FULL_RESET: u32 = 0x5a00_0020;
    loop {
        Words(POWER).write(CONTROL, FULL_RESET);
    }
}
