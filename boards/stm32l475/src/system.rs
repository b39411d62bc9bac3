//! The real registers behind [`crate::stores`], and the clock as the kernel sees it.

use core::sync::atomic::{AtomicU32, Ordering};

use ravelin_hal::Registers;
use ravelin_kage_trusted::Violation;
use ravelin_kage_trusted::machine::program;

use crate::clocks::Supply;
use crate::devices::Checked;
use crate::stores::{self, Guard};
use crate::{CLOCK, console, flash, rcc};

const RCC_CCIPR: u32 = 0x4002_1088;

/// Every register, by its address.
struct Bus;

impl Registers for Bus {
    fn read(&mut self, address: u32) -> u32 {
        // SAFETY: `stores` reads only aligned registers, which hold no Rust object.
        unsafe { (address as *const u32).read_volatile() }
    }

    fn write(&mut self, address: u32, value: u32) {
        // SAFETY: `Guard` writes only aligned registers, and only values with which no device
        // changes the kernel's memory or the running of its code.
        unsafe { (address as *mut u32).write_volatile(value) }
    }
}

/// The fields of a [`Supply`], a byte each. The loader leaves four wait states.
static SUPPLY: AtomicU32 = AtomicU32::new(4);

/// The processor's frequency. One that is set from an oscillator of unknown frequency, as only a
/// trusted file can, is taken to be the usual one.
pub fn clock() -> u32 {
    stores::tree(&mut Bus, program())
        .processor()
        .unwrap_or(CLOCK)
}

fn console_clock() -> Option<u32> {
    stores::tree(&mut Bus, program()).console(Bus.read(RCC_CCIPR) & 0b11)
}

/// Runs `change`, and keeps the console's baud rate if that changes its clock.
fn keeping_the_console<T>(change: impl FnOnce() -> T) -> T {
    let (before, result) = (console_clock(), change());
    if let Some((before, after)) = before.zip(console_clock()) {
        console::follow_clock(before, after);
    }
    result
}

/// Sets up the clocks for `main`. A program that is granted RCC expects them as after a reset.
pub fn start() {
    if Checked::Rcc.is_granted(program()) {
        keeping_the_console(rcc::stop_pll);
        flash::clear_wait_states();
        SUPPLY.store(0, Ordering::Relaxed);
    }
    rcc::start_granted(program());
}

/// Checks and performs a store of hardened code.
pub fn store(address: u32, value: u32) -> Result<(), Violation> {
    let [wait_states, low_voltage, low_power, _] = SUPPLY.load(Ordering::Relaxed).to_le_bytes();
    let supply = Supply {
        wait_states,
        low_voltage: low_voltage != 0,
        low_power: low_power != 0,
    };
    let mut guard = Guard {
        bus: Bus,
        program: program(),
        supply,
    };
    keeping_the_console(|| guard.store(address, value))?;
    let Supply {
        wait_states,
        low_voltage,
        low_power,
    } = guard.supply;
    let bytes = [wait_states, low_voltage.into(), low_power.into(), 0];
    SUPPLY.store(u32::from_le_bytes(bytes), Ordering::Relaxed);
    Ok(())
}
