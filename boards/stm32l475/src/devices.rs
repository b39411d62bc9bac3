//! The peripherals that a program can be granted, and the names of the interrupts.

use ravelin_kage_abi::{INTERRUPTS, Program};

/// A clock enable register, counted in words from RCC_AHB1ENR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the reference manual's names")]
pub enum Bus {
    Ahb1 = 0,
    Ahb2 = 1,
    Ahb3 = 2,
    Apb1 = 4,
    Apb1Second = 5,
    Apb2 = 6,
}

/// The register and the bit that turn a peripheral's bus clock on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock(pub Bus, pub u32);

impl Clock {
    /// Whether `program` was granted the peripheral.
    pub fn is_granted(self, program: &Program) -> bool {
        program.clocks[self.0 as usize] & 1 << self.1 != 0
    }

    /// Records in `program` that the peripheral is granted.
    pub fn grant(self, program: &mut Program) {
        program.clocks[self.0 as usize] |= 1 << self.1;
    }
}

pub(crate) const DMA_CLOCKS: [Clock; 2] = [Clock(Bus::Ahb1, 0), Clock(Bus::Ahb1, 1)];
pub(crate) const GPIOB_CLOCK: Clock = Clock(Bus::Ahb2, 1);
pub(crate) const GPIOG_CLOCK: Clock = Clock(Bus::Ahb2, 6);
pub(crate) const ADC_CLOCK: Clock = Clock(Bus::Ahb2, 13);
pub(crate) const RNG_CLOCK: Clock = Clock(Bus::Ahb2, 18);
pub(crate) const USART1_CLOCK: Clock = Clock(Bus::Apb2, 14);
pub(crate) const SAI_CLOCKS: [Clock; 2] = [Clock(Bus::Apb2, 21), Clock(Bus::Apb2, 22)];

/// Registers whose stores the kernel checks and performs, as [`crate::stores`] describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the reference manual's names")]
pub enum Checked {
    Rcc,
    Pwr,
    Flash,
    Syscfg,
    OtgFs,
    Dwt,
}

impl Checked {
    /// Each with its name in board.toml.
    pub const ALL: [(&str, Self); 6] = [
        ("rcc", Self::Rcc),
        ("pwr", Self::Pwr),
        ("flash", Self::Flash),
        ("syscfg", Self::Syscfg),
        ("otg_fs", Self::OtgFs),
        ("dwt", Self::Dwt),
    ];

    /// Whether `program` was granted it.
    pub fn is_granted(self, program: &Program) -> bool {
        program.checked & 1 << self as u32 != 0
    }

    /// Records in `program` that it is granted.
    pub fn grant(self, program: &mut Program) {
        program.checked |= 1 << self as u32;
    }
}

/// A peripheral.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    /// Its name in board.toml.
    pub name: &'static str,
    /// Its registers, unless only checked calls may reach them.
    pub base: Option<u32>,
    /// The bit that turns its clock on, if it has one.
    pub clock: Option<Clock>,
}

const fn device(name: &'static str, base: u32, clock: Clock) -> Device {
    Device {
        name,
        base: Some(base),
        clock: Some(clock),
    }
}

/// None of these can write memory, remap it or change its protection. That rules out SYSCFG, RCC,
/// PWR, the firewall, and the registers of the flash and DMA controllers.
#[rustfmt::skip]
pub const DEVICES: &[Device] = &[
    Device { name: "dma1", base: None, clock: Some(DMA_CLOCKS[0]) },
    Device { name: "dma2", base: None, clock: Some(DMA_CLOCKS[1]) },
    Device { name: "exti", base: Some(0x4001_0400), clock: None },
    Device { name: "iwdg", base: Some(0x4000_3000), clock: None },
    Device { name: "rtc", base: Some(0x4000_2800), clock: None },
    device("tim2", 0x4000_0000, Clock(Bus::Apb1, 0)),
    device("tim3", 0x4000_0400, Clock(Bus::Apb1, 1)),
    device("tim4", 0x4000_0800, Clock(Bus::Apb1, 2)),
    device("tim5", 0x4000_0c00, Clock(Bus::Apb1, 3)),
    device("tim6", 0x4000_1000, Clock(Bus::Apb1, 4)),
    device("tim7", 0x4000_1400, Clock(Bus::Apb1, 5)),
    device("wwdg", 0x4000_2c00, Clock(Bus::Apb1, 11)),
    device("spi2", 0x4000_3800, Clock(Bus::Apb1, 14)),
    device("spi3", 0x4000_3c00, Clock(Bus::Apb1, 15)),
    device("usart2", 0x4000_4400, Clock(Bus::Apb1, 17)),
    device("usart3", 0x4000_4800, Clock(Bus::Apb1, 18)),
    device("uart4", 0x4000_4c00, Clock(Bus::Apb1, 19)),
    device("uart5", 0x4000_5000, Clock(Bus::Apb1, 20)),
    device("i2c1", 0x4000_5400, Clock(Bus::Apb1, 21)),
    device("i2c2", 0x4000_5800, Clock(Bus::Apb1, 22)),
    device("i2c3", 0x4000_5c00, Clock(Bus::Apb1, 23)),
    device("can1", 0x4000_6400, Clock(Bus::Apb1, 25)),
    device("dac1", 0x4000_7400, Clock(Bus::Apb1, 29)),
    device("opamp", 0x4000_7800, Clock(Bus::Apb1, 30)),
    device("lptim1", 0x4000_7c00, Clock(Bus::Apb1, 31)),
    device("lpuart1", 0x4000_8000, Clock(Bus::Apb1Second, 0)),
    device("swpmi1", 0x4000_8800, Clock(Bus::Apb1Second, 2)),
    device("lptim2", 0x4000_9400, Clock(Bus::Apb1Second, 5)),
    device("sdmmc1", 0x4001_2800, Clock(Bus::Apb2, 10)),
    device("tim1", 0x4001_2c00, Clock(Bus::Apb2, 11)),
    device("spi1", 0x4001_3000, Clock(Bus::Apb2, 12)),
    device("tim8", 0x4001_3400, Clock(Bus::Apb2, 13)),
    device("usart1", 0x4001_3800, USART1_CLOCK),
    device("tim15", 0x4001_4000, Clock(Bus::Apb2, 16)),
    device("tim16", 0x4001_4400, Clock(Bus::Apb2, 17)),
    device("tim17", 0x4001_4800, Clock(Bus::Apb2, 18)),
    device("sai1", 0x4001_5400, SAI_CLOCKS[0]),
    device("sai2", 0x4001_5800, SAI_CLOCKS[1]),
    device("dfsdm1", 0x4001_6000, Clock(Bus::Apb2, 24)),
    device("crc", 0x4002_3000, Clock(Bus::Ahb1, 12)),
    device("tsc", 0x4002_4000, Clock(Bus::Ahb1, 16)),
    device("gpioa", 0x4800_0000, Clock(Bus::Ahb2, 0)),
    device("gpiob", 0x4800_0400, GPIOB_CLOCK),
    device("gpioc", 0x4800_0800, Clock(Bus::Ahb2, 2)),
    device("gpiod", 0x4800_0c00, Clock(Bus::Ahb2, 3)),
    device("gpioe", 0x4800_1000, Clock(Bus::Ahb2, 4)),
    device("gpiof", 0x4800_1400, Clock(Bus::Ahb2, 5)),
    device("gpiog", 0x4800_1800, GPIOG_CLOCK),
    device("gpioh", 0x4800_1c00, Clock(Bus::Ahb2, 7)),
    device("adc", 0x5004_0000, ADC_CLOCK),
    device("rng", 0x5006_0800, RNG_CLOCK),
    device("quadspi", 0xa000_1000, Clock(Bus::Ahb3, 8)),
];

/// A line with no device, on which the tick hook runs.
pub const TICK_HOOK_LINE: u32 = 79;

/// Each line's name. Its handler is the function `NAME_IRQHandler`.
#[rustfmt::skip]
pub const INTERRUPT_NAMES: [&str; INTERRUPTS] = [
    "WWDG", "PVD_PVM", "TAMP_STAMP", "RTC_WKUP", "FLASH", "RCC", "EXTI0", "EXTI1", "EXTI2", "EXTI3",
    "EXTI4", "DMA1_Channel1", "DMA1_Channel2", "DMA1_Channel3", "DMA1_Channel4", "DMA1_Channel5",
    "DMA1_Channel6", "DMA1_Channel7", "ADC1_2", "CAN1_TX", "CAN1_RX0", "CAN1_RX1", "CAN1_SCE",
    "EXTI9_5", "TIM1_BRK_TIM15", "TIM1_UP_TIM16", "TIM1_TRG_COM_TIM17", "TIM1_CC", "TIM2", "TIM3",
    "TIM4", "I2C1_EV", "I2C1_ER", "I2C2_EV", "I2C2_ER", "SPI1", "SPI2", "USART1", "USART2", "USART3",
    "EXTI15_10", "RTC_Alarm", "DFSDM1_FLT3", "TIM8_BRK", "TIM8_UP", "TIM8_TRG_COM", "TIM8_CC", "ADC3",
    "FMC", "SDMMC1", "TIM5", "SPI3", "UART4", "UART5", "TIM6_DAC", "TIM7", "DMA2_Channel1",
    "DMA2_Channel2", "DMA2_Channel3", "DMA2_Channel4", "DMA2_Channel5", "DFSDM1_FLT0", "DFSDM1_FLT1",
    "DFSDM1_FLT2", "COMP", "LPTIM1", "LPTIM2", "OTG_FS", "DMA2_Channel6", "DMA2_Channel7", "LPUART1",
    "QUADSPI", "I2C3_EV", "I2C3_ER", "SAI1", "SAI2", "SWPMI1", "TSC", "Software", "TickHook", "RNG",
    "FPU",
];
