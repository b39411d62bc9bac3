//! The reset and clock controller: the processor's clock, and those of granted peripherals.

use ravelin_hal::{Mmio, Register, register_bitfields};
use ravelin_kage_abi::Program;

use crate::clocks::{CFGR, CR, PLLCFGR};
use crate::devices::{ADC_CLOCK, Bus, Checked, Clock, GPIOG_CLOCK, RNG_CLOCK, SAI_CLOCKS};

register_bitfields![u32,
    CCIPR [
        SAI1SEL OFFSET(22) NUMBITS(2) [PllSai1 = 0b00],
        SAI2SEL OFFSET(24) NUMBITS(2) [PllSai1 = 0b00],
        CLK48SEL OFFSET(26) NUMBITS(2) [PllSai1 = 0b01],
        ADCSEL OFFSET(28) NUMBITS(2) [PllSai1 = 0b01],
    ],
    PWR_CR2 [
        IOSV OFFSET(9) NUMBITS(1) [],
    ],
];

// SAFETY: this page holds only the clock controller, which cannot reach memory.
const RCC: Mmio = unsafe { Mmio::new(0x4002_1000) };
const CONTROL: Register<CR::Register> = Register::at(0x00);
const CONFIGURATION: Register<CFGR::Register> = Register::at(0x08);
const MAIN_PLL: Register<PLLCFGR::Register> = Register::at(0x0c);
const PERIPHERAL_PLL: Register<PLLCFGR::Register> = Register::at(0x10);
const FIRST_ENABLE_REGISTER: u32 = 0x48;
const CLOCK_SOURCES: Register<CCIPR::Register> = Register::at(0x88);

// SAFETY: these are the power controller's registers. No device in their page can reach memory.
const PWR: Mmio = unsafe { Mmio::new(0x4000_7000) };
const SUPPLIES: Register<PWR_CR2::Register> = Register::at(0x04);
const PWR_CLOCK: Clock = Clock(Bus::Apb1, 28);

/// Goes from the 4 MHz of reset to 80 MHz. The flash's wait states must be set first.
pub fn start_pll() {
    let times_20 = PLLCFGR::N.val(40) + PLLCFGR::R::Over2 + PLLCFGR::REN::SET;
    MAIN_PLL.write(RCC, PLLCFGR::SRC::Msi + times_20);
    CONTROL.modify(RCC, CR::PLLON::SET);
    while !CONTROL.read(RCC).is_set(CR::PLLRDY) {}
    CONFIGURATION.modify(RCC, CFGR::SW::Pll);
    while !CONFIGURATION.read(RCC).matches_all(CFGR::SWS::Pll) {}
}

/// Goes back to the 4 MHz of reset.
pub fn stop_pll() {
    CONFIGURATION.modify(RCC, CFGR::SW::Msi);
    while !CONFIGURATION.read(RCC).matches_all(CFGR::SWS::Msi) {}
    CONTROL.modify(RCC, CR::PLLON::CLEAR);
    while CONTROL.read(RCC).is_set(CR::PLLRDY) {}
    // ST's HAL will not give the PLLs a source other than one that is chosen already.
    MAIN_PLL.write(RCC, PLLCFGR::N.val(16));
}

fn enable_bits(register: u32, bits: u32) {
    let offset = FIRST_ENABLE_REGISTER + 4 * register;
    RCC.write(offset, RCC.read(offset) | bits);
    // A peripheral needs two cycles of its clock before it can be written.
    RCC.read(offset);
}

/// Turns a peripheral's bus clock on.
pub fn enable(Clock(bus, bit): Clock) {
    enable_bits(bus as u32, 1 << bit);
}

/// Gives each granted peripheral what it needs to work, for a program that cannot write RCC or PWR.
pub fn start_granted(program: &Program) {
    let registers = (0..).zip(program.clocks).filter(|(_, bits)| *bits != 0);
    registers.for_each(|(register, bits)| enable_bits(register, bits));
    let need_the_pll = [RNG_CLOCK, ADC_CLOCK, SAI_CLOCKS[0], SAI_CLOCKS[1]];
    if !Checked::Rcc.is_granted(program)
        && need_the_pll.iter().any(|clock| clock.is_granted(program))
    {
        start_peripheral_pll();
    }
    // Most of port G has a supply of its own, and is isolated until that is declared valid.
    if GPIOG_CLOCK.is_granted(program) {
        enable(PWR_CLOCK);
        SUPPLIES.modify(PWR, PWR_CR2::IOSV::SET);
    }
}

/// From 192 MHz: 48 MHz for the RNG and the ADCs, and 11.294 MHz (256 times 44.1 kHz) for audio.
fn start_peripheral_pll() {
    let dividers = PLLCFGR::P::Over17 + PLLCFGR::Q::Over4 + PLLCFGR::R::Over4;
    let outputs = PLLCFGR::PEN::SET + PLLCFGR::QEN::SET + PLLCFGR::REN::SET;
    PERIPHERAL_PLL.write(RCC, PLLCFGR::N.val(48) + dividers + outputs);
    CONTROL.modify(RCC, CR::PLLSAI1ON::SET);
    while !CONTROL.read(RCC).is_set(CR::PLLSAI1RDY) {}
    let audio = CCIPR::SAI1SEL::PllSai1 + CCIPR::SAI2SEL::PllSai1;
    CLOCK_SOURCES.modify(
        RCC,
        audio + CCIPR::CLK48SEL::PllSai1 + CCIPR::ADCSEL::PllSai1,
    );
}
