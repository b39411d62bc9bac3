//! The clock tree's frequencies, and the limits within which the processor fetches and runs its
//! instructions correctly. Beyond them no check in the code could be relied on.

use ravelin_hal::{LocalRegisterCopy, register_bitfields};

register_bitfields![u32,
    pub(crate) CR [
        MSIRGSEL OFFSET(3) NUMBITS(1) [],
        MSIRANGE OFFSET(4) NUMBITS(4) [],
        CSSON OFFSET(19) NUMBITS(1) [],
        PLLON OFFSET(24) NUMBITS(1) [],
        PLLRDY OFFSET(25) NUMBITS(1) [],
        PLLSAI1ON OFFSET(26) NUMBITS(1) [],
        PLLSAI1RDY OFFSET(27) NUMBITS(1) [],
    ],
    pub(crate) CFGR [
        SW OFFSET(0) NUMBITS(2) [Msi = 0b00, Pll = 0b11],
        SWS OFFSET(2) NUMBITS(2) [Msi = 0b00, Pll = 0b11],
        HPRE OFFSET(4) NUMBITS(4) [],
        PPRE2 OFFSET(11) NUMBITS(3) [],
        STOPWUCK OFFSET(15) NUMBITS(1) [],
    ],
    // PLLSAI1CFGR has the same fields, but takes its source from the main PLL's register.
    pub(crate) PLLCFGR [
        SRC OFFSET(0) NUMBITS(2) [Msi = 0b01],
        M OFFSET(4) NUMBITS(3) [],
        N OFFSET(8) NUMBITS(7) [],
        PEN OFFSET(16) NUMBITS(1) [],
        P OFFSET(17) NUMBITS(1) [Over17 = 1],
        QEN OFFSET(20) NUMBITS(1) [],
        Q OFFSET(21) NUMBITS(2) [Over4 = 0b01],
        REN OFFSET(24) NUMBITS(1) [],
        R OFFSET(25) NUMBITS(2) [Over2 = 0b00, Over4 = 0b01],
    ],
];

/// MSI's frequency in each range, in kilohertz.
const MSI_RANGES: [u32; 12] = [
    100, 200, 400, 800, 1000, 2000, 4000, 8000, 16000, 24000, 32000, 48000,
];
/// The range after a reset.
const FIRST_MSI: u32 = 4_000_000;
const HSI: u32 = 16_000_000;
const LSE: u32 = 32_768;
const MEGAHERTZ: u32 = 1_000_000;

/// What limits the frequency, besides the chip itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Supply {
    /// The flash's wait states.
    pub wait_states: u8,
    /// Whether the core's voltage is in range 2.
    pub low_voltage: bool,
    /// Whether the regulator is in its low-power mode.
    pub low_power: bool,
}

/// The registers that set the processor's frequency.
#[derive(Clone, Copy, Debug)]
pub struct Tree {
    pub(crate) control: LocalRegisterCopy<u32, CR::Register>,
    pub(crate) configuration: LocalRegisterCopy<u32, CFGR::Register>,
    pub(crate) pll: LocalRegisterCopy<u32, PLLCFGR::Register>,
    /// The external oscillator's frequency, or zero if it is not known.
    pub(crate) hse: u32,
}

impl Tree {
    fn msi(&self) -> Option<u32> {
        match self.control.is_set(CR::MSIRGSEL) {
            true => Some(1000 * MSI_RANGES.get(self.control.read(CR::MSIRANGE) as usize)?),
            false => Some(FIRST_MSI),
        }
    }

    /// The frequency of the source with this value of `SW`, if it is known and legal.
    fn source(&self, number: u32) -> Option<u32> {
        let oscillator = |number| match number {
            0 => self.msi(),
            1 => Some(HSI),
            _ => Some(self.hse).filter(|hertz| *hertz != 0),
        };
        if number != CFGR::SW::Pll.value {
            return oscillator(number);
        }
        let input = oscillator(self.pll.read(PLLCFGR::SRC).checked_sub(1)?)?;
        let input = input / (self.pll.read(PLLCFGR::M) + 1);
        let (factor, divisor) = (self.pll.read(PLLCFGR::N), 2 * self.pll.read(PLLCFGR::R) + 2);
        let multiplied = input.checked_mul(factor)?;
        let is_legal = (4 * MEGAHERTZ..=16 * MEGAHERTZ).contains(&input)
            && (8..=86).contains(&factor)
            && (64 * MEGAHERTZ..=344 * MEGAHERTZ).contains(&multiplied);
        is_legal.then_some(multiplied / divisor)
    }

    fn after_prescaler(&self, system: u32) -> u32 {
        // There is no division by 32.
        match self.configuration.read(CFGR::HPRE) {
            0..8 => system,
            code @ 8..12 => system >> (code - 7),
            code => system >> (code - 6),
        }
    }

    /// The processor's frequency.
    pub fn processor(&self) -> Option<u32> {
        Some(self.after_prescaler(self.source(self.configuration.read(CFGR::SW))?))
    }

    /// The frequency of USART1, given its field of RCC_CCIPR.
    pub fn console(&self, selection: u32) -> Option<u32> {
        match selection {
            0 => Some(self.processor()? >> self.configuration.read(CFGR::PPRE2).saturating_sub(3)),
            1 => self.source(self.configuration.read(CFGR::SW)),
            2 => Some(HSI),
            _ => Some(LSE),
        }
    }

    /// Whether `supply` allows every source that the processor may come to run on with no further
    /// store. `may_stop` says that it can enter Stop mode, which it leaves on MSI or HSI16.
    pub fn is_safe(&self, supply: Supply, may_stop: bool) -> bool {
        let (fastest, step) = match supply {
            Supply {
                low_power: true, ..
            } => (2, 6),
            Supply {
                low_voltage: true, ..
            } => (26, 6),
            _ => (80, 16),
        };
        let for_flash = match supply.wait_states {
            0..3 => step * (u32::from(supply.wait_states) + 1),
            3 => 64,
            _ => 80,
        };
        let field = |field| self.configuration.read(field);
        // A failure of the external oscillator has the same effect as a wake-up.
        let falls_back = may_stop || self.control.is_set(CR::CSSON);
        let fallback = field(if falls_back { CFGR::STOPWUCK } else { CFGR::SW });
        // A new range is ignored while MSI is starting, so one that is not selected yet counts too.
        let mut with_range = *self;
        with_range.control.modify(CR::MSIRGSEL::SET);
        // A PLL that has run out of its ranges could be selected before it has settled.
        let is_on_unknown = self.hse == 0 && self.pll.read(PLLCFGR::SRC) == 0b11;
        if self.control.is_set(CR::PLLON) && !is_on_unknown {
            let most = if supply.low_voltage { 128 } else { 344 } * MEGAHERTZ;
            let divisor = 2 * self.pll.read(PLLCFGR::R) + 2;
            if (self.source(CFGR::SW::Pll.value)).is_none_or(|hertz| hertz * divisor > most) {
                return false;
            }
        }
        [field(CFGR::SW), field(CFGR::SWS), fallback]
            .into_iter()
            .all(|number| {
                [self, &with_range].into_iter().all(|tree| {
                    tree.source(number).is_some_and(|hertz| {
                        hertz <= fastest * MEGAHERTZ
                            && tree.after_prescaler(hertz) <= for_flash * MEGAHERTZ
                    })
                })
            })
    }
}
