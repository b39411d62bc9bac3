//! Clocks.

use ravelin_kage_trusted::machine::Register;

use crate::flash;

// SAFETY: the reset and clock controller, which cannot write memory.
const CR: Register = unsafe { Register::new(0x4002_1000) };
const CFGR: Register = CR.at(0x08);
const PLLCFGR: Register = CR.at(0x0c);
const AHB1ENR: Register = CR.at(0x48);

/// Goes from the 4 MHz of reset to 80 MHz.
pub fn start_pll() {
    /// The internal 4 MHz, times 40, over 2.
    const FROM_MSI_TIMES_20: u32 = 1 << 24 | 40 << 8 | 1;
    const PLL_ON: u32 = 1 << 24;
    const PLL_READY: u32 = 1 << 25;
    const USE_PLL: u32 = 0b11;
    flash::set_wait_states(4);
    PLLCFGR.write(FROM_MSI_TIMES_20);
    CR.update(0, PLL_ON);
    while CR.read() & PLL_READY == 0 {}
    CFGR.update(0, USE_PLL);
    while CFGR.read() >> 2 & USE_PLL != USE_PLL {}
}

/// Turns clocks on in the register that a [`crate::devices::Bus`] numbers.
pub fn enable(bus: u32, clocks: u32) {
    if clocks != 0 {
        let register = AHB1ENR.at(4 * (bus % 8));
        register.update(0, clocks);
        // A peripheral needs two cycles of its clock before it can be written.
        register.read();
    }
}
