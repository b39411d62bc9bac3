//! Checks and performs hardened code's stores to the registers that could undo the protection.
//! The MPU keeps such a store out, and the kernel's fault handler brings it here.

use ravelin_hal::{LocalRegisterCopy, Registers};
use ravelin_kage_abi::Program;
use ravelin_kage_trusted::Violation;

use crate::clocks::{CR, PLLCFGR, Supply, Tree};
use crate::devices::{Checked, DMA_CLOCKS};
use crate::dma::Transfer;

const RCC_CR: u32 = 0x4002_1000;
const RCC_ICSCR: u32 = 0x4002_1004;
const RCC_CFGR: u32 = 0x4002_1008;
const RCC_PLLCFGR: u32 = 0x4002_100c;
const RCC_APB1ENR1: u32 = 0x4002_1058;
const RCC_CSR: u32 = 0x4002_1094;
const PWR_CR1: u32 = 0x4000_7000;
const PWR_SR2: u32 = 0x4000_7014;
const PWR_PDCRH: u32 = 0x4000_705c;
const FLASH_ACR: u32 = 0x4002_2000;
const FLASH_SR: u32 = 0x4002_2010;
const SYSCFG_CFGR1: u32 = 0x4001_0004;
const SYSCFG_EXTICR4: u32 = 0x4001_0014;
const SYSCFG_CFGR2: u32 = 0x4001_001c;
const VREFBUF_CSR: u32 = 0x4001_0030;
const COMP2_CSR: u32 = 0x4001_0204;
const DMA1: u32 = 0x4002_0000;
const DMA_SIZE: u32 = 0x400;
const OTG_FS: u32 = 0x5000_0000;
const OTG_FS_END: u32 = 0x5004_0000;
const DWT_CTRL: u32 = 0xe000_1000;
const DWT_CYCCNT: u32 = 0xe000_1004;
const SCB_SCR: u32 = 0xe000_ed10;
const DEMCR: u32 = 0xe000_edfc;
const DBGMCU_CR: u32 = 0xe004_2004;
const DBGMCU_APB2FZR: u32 = 0xe004_2010;

const ICSCR_MSITRIM: u32 = 0xff << 8;
const ICSCR_HSITRIM_SHIFT: u32 = 24;
const FACTORY_HSITRIM: u32 = 16;
const CSR_MSISRANGE: u32 = 0xf << 8;
const APB1ENR1_PWREN: u32 = 1 << 28;
const CR1_VOS_SHIFT: u32 = 9;
const CR1_LPR: u32 = 1 << 14;
const SR2_REGLPF: u32 = 1 << 9;
const SR2_VOSF: u32 = 1 << 10;
const ACR_LATENCY: u32 = 0b111;
const ACR_DCEN: u32 = 1 << 10;
const ACR_RUN_PD: u32 = 1 << 13;
const SR_BSY: u32 = 1 << 16;
const SCR_SLEEPDEEP: u32 = 1 << 2;
const DEMCR_TRCENA: u32 = 1 << 24;
const CTRL_CYCCNTENA: u32 = 1;
const CCR_EN: u32 = 1;
const CCR_INTERRUPTS: u32 = 0b1110;

/// How often the regulator is asked whether it has settled, which takes microseconds.
const SETTLING_READS: u32 = 100_000;

/// The clock tree, as `bus` shows it. Offsets on `bus` are addresses.
pub fn tree(bus: &mut impl Registers, program: &Program) -> Tree {
    Tree {
        control: LocalRegisterCopy::new(bus.read(RCC_CR)),
        configuration: LocalRegisterCopy::new(bus.read(RCC_CFGR)),
        pll: LocalRegisterCopy::new(bus.read(RCC_PLLCFGR)),
        hse: program.hse,
    }
}

/// The program's way to those registers.
pub struct Guard<'a, Bus> {
    /// All registers, by address.
    pub bus: Bus,
    /// The grants.
    pub program: &'a Program,
    /// What was last stored, as a register whose clock is off reads as zero.
    pub supply: Supply,
}

fn require(condition: bool) -> Result<(), Violation> {
    condition.then_some(()).ok_or(Violation::BadRegister)
}

impl<Bus: Registers> Guard<'_, Bus> {
    /// Stores a word at an aligned address. The error is [`Violation::Store`] if nothing that is
    /// granted lies there.
    pub fn store(&mut self, address: u32, value: u32) -> Result<(), Violation> {
        let granted = |device: Checked| device.is_granted(self.program);
        let has_dma = |index: u32| {
            DMA_CLOCKS
                .get(index as usize)
                .is_some_and(|clock| clock.is_granted(self.program))
        };
        match address {
            RCC_CR..=RCC_CSR if granted(Checked::Rcc) => self.check_clocks(address, value)?,
            PWR_CR1 if granted(Checked::Pwr) => return self.set_regulator(value),
            PWR_CR1..=PWR_PDCRH | DBGMCU_CR..=DBGMCU_APB2FZR if granted(Checked::Pwr) => {}
            SCB_SCR if granted(Checked::Pwr) => {
                require(
                    tree(&mut self.bus, self.program)
                        .is_safe(self.supply, value & SCR_SLEEPDEEP != 0),
                )?;
            }
            FLASH_ACR if granted(Checked::Flash) => return self.set_flash_access(value),
            // The others remap memory, and erase or lock the kernel's RAM.
            SYSCFG_CFGR1..=SYSCFG_EXTICR4 | SYSCFG_CFGR2 | VREFBUF_CSR..=COMP2_CSR
                if granted(Checked::Syscfg) => {}
            // It cannot reach memory, but is too large for a window.
            OTG_FS..OTG_FS_END if granted(Checked::OtgFs) => {}
            DWT_CYCCNT if granted(Checked::Dwt) => {}
            DWT_CTRL if granted(Checked::Dwt) => {
                self.only_changes(address, value, CTRL_CYCCNTENA)?
            }
            DEMCR if granted(Checked::Dwt) => self.only_changes(address, value, DEMCR_TRCENA)?,
            DMA1.. if has_dma((address - DMA1) / DMA_SIZE) => self.check_dma(address, value)?,
            _ => return Err(Violation::Store),
        }
        self.bus.write(address, value);
        Ok(())
    }

    fn only_changes(&mut self, address: u32, value: u32, bits: u32) -> Result<(), Violation> {
        require((self.bus.read(address) ^ value) & !bits == 0)
    }

    fn check(&mut self, tree: Tree, supply: Supply) -> Result<(), Violation> {
        require(tree.is_safe(supply, self.bus.read(SCB_SCR) & SCR_SLEEPDEEP != 0))
    }

    fn check_clocks(&mut self, address: u32, value: u32) -> Result<(), Violation> {
        let mut tree = tree(&mut self.bus, self.program);
        match address {
            RCC_CR => {
                // It stays set until a reset.
                let sticky = tree.control.get() & (CR::MSIRGSEL::SET + CR::CSSON::SET).value;
                tree.control.set(value | sticky);
            }
            RCC_CFGR => {
                let status = crate::clocks::CFGR::SWS::Pll.value;
                let old = tree.configuration;
                tree.configuration.set(value & !status | old.get() & status);
                // The new source may take effect before the new prescaler.
                let (mut meanwhile, prescaler) = (tree, crate::clocks::CFGR::HPRE);
                meanwhile
                    .configuration
                    .modify(prescaler.val(old.read(prescaler)));
                self.check(meanwhile, self.supply)?;
            }
            RCC_PLLCFGR => {
                let rate = (PLLCFGR::SRC.val(!0)
                    + PLLCFGR::M.val(!0)
                    + PLLCFGR::N.val(!0)
                    + PLLCFGR::R.val(!0))
                .value;
                if tree
                    .control
                    .any_matching_bits_set(CR::PLLON::SET + CR::PLLRDY::SET)
                {
                    self.only_changes(address, value, !rate)?;
                }
                tree.pll.set(value);
            }
            // Trimming would make an oscillator faster than its name.
            RCC_ICSCR => {
                return require(
                    value & ICSCR_MSITRIM == 0 && value >> ICSCR_HSITRIM_SHIFT <= FACTORY_HSITRIM,
                );
            }
            // The loader multiplies the range that follows Standby.
            RCC_CSR => return self.only_changes(address, value, !CSR_MSISRANGE),
            _ => return Ok(()),
        }
        self.check(tree, self.supply)
    }

    fn set_regulator(&mut self, value: u32) -> Result<(), Violation> {
        let low_voltage = match value >> CR1_VOS_SHIFT & 0b11 {
            0b01 => false,
            0b10 => true,
            // The register ignores these two.
            _ => self.supply.low_voltage,
        };
        let low_power = value & CR1_LPR != 0;
        let supply = Supply {
            low_voltage,
            low_power,
            ..self.supply
        };
        let tree = tree(&mut self.bus, self.program);
        self.check(tree, supply)?;
        // With its clock off, the controller would ignore the store.
        let clocks = self.bus.read(RCC_APB1ENR1);
        self.bus.write(RCC_APB1ENR1, clocks | APB1ENR1_PWREN);
        self.bus.read(RCC_APB1ENR1);
        self.bus.write(PWR_CR1, value);
        self.bus.read(PWR_CR1);
        let settling = if low_power { 0 } else { SR2_VOSF | SR2_REGLPF };
        require((0..SETTLING_READS).any(|_| self.bus.read(PWR_SR2) & settling == 0))?;
        self.bus.write(RCC_APB1ENR1, clocks);
        self.supply = supply;
        Ok(())
    }

    fn set_flash_access(&mut self, value: u32) -> Result<(), Violation> {
        let wait_states = (value & ACR_LATENCY) as u8;
        let supply = Supply {
            wait_states,
            ..self.supply
        };
        let tree = tree(&mut self.bus, self.program);
        self.check(tree, supply)?;
        // An erratum: the data cache must stay off while the flash is being written.
        let is_busy = self.bus.read(FLASH_SR) & SR_BSY != 0;
        require(
            wait_states <= 4 && value & ACR_RUN_PD == 0 && !(is_busy && value & ACR_DCEN != 0),
        )?;
        self.bus.write(FLASH_ACR, value);
        // Reading it back is what makes it take effect.
        self.bus.read(FLASH_ACR);
        self.supply = supply;
        Ok(())
    }

    /// A channel is checked as it is turned on, and cannot be changed while it is on.
    fn check_dma(&mut self, address: u32, value: u32) -> Result<(), Violation> {
        const CLEAR_FLAGS: u32 = 0x04;
        const CHANNELS: core::ops::Range<u32> = 0x08..0x94;
        const CHANNEL_SIZE: u32 = 0x14;
        const REQUESTS: u32 = 0xa8;
        let offset = address % DMA_SIZE;
        if !CHANNELS.contains(&offset) {
            return require(matches!(offset, CLEAR_FLAGS | REQUESTS));
        }
        let channel = address - (offset - CHANNELS.start) % CHANNEL_SIZE;
        let is_on = self.bus.read(channel) & CCR_EN != 0;
        match (address == channel, is_on) {
            (false, _) => require(!is_on),
            (true, true) => self.only_changes(address, value, CCR_EN | CCR_INTERRUPTS),
            (true, false) if value & CCR_EN == 0 => Ok(()),
            (true, false) => {
                let [count, peripheral, memory] =
                    [4, 8, 12].map(|offset| self.bus.read(channel + offset));
                let transfer = Transfer {
                    control: value,
                    count,
                    peripheral,
                    memory,
                    request: 0,
                };
                transfer
                    .check(self.program)
                    .map_err(|_| Violation::BadRegister)?;
                // A circular channel reloads the count that was last stored, not the one left.
                for (offset, checked) in [
                    (0, value & !CCR_EN),
                    (4, count),
                    (8, peripheral),
                    (12, memory),
                ] {
                    self.bus.write(channel + offset, checked);
                }
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::collections::HashMap;

    use ravelin_kage_abi::Span;
    use zerocopy::FromZeros;

    use super::*;
    use crate::{PROTECTED_RAM, RAM};

    const MSI_AT_4_MHZ: u32 = 0x63;
    const PLL_ON: u32 = 1 << 24;
    const CHANNEL: u32 = DMA1 + 0x08;

    /// Registers that hold what is written. A new clock source takes over at once.
    struct Fake(HashMap<u32, u32>);

    impl Registers for Fake {
        fn read(&mut self, address: u32) -> u32 {
            self.0.get(&address).copied().unwrap_or(0)
        }

        fn write(&mut self, address: u32, value: u32) {
            let status = if address == RCC_CFGR {
                value & !0xc | (value & 3) << 2
            } else {
                value
            };
            self.0.insert(address, status);
        }
    }

    /// How many of `stores` are performed before one is refused, and the frequency by then.
    fn run(stores: &[(u32, u32)]) -> (usize, Option<u32>) {
        let mut program = Program::new_zeroed();
        (program.checked, program.ram) = (u32::MAX, RAM);
        program.data = Span::new(RAM.end - 0x1000, 0x1000);
        DMA_CLOCKS[0].grant(&mut program);
        let bus = Fake(HashMap::from([(RCC_CR, MSI_AT_4_MHZ)]));
        let mut guard = Guard {
            bus,
            program: &program,
            supply: Supply::default(),
        };
        let done = stores
            .iter()
            .take_while(|(address, value)| guard.store(*address, *value).is_ok())
            .count();
        (done, tree(&mut guard.bus, &program).processor())
    }

    fn to_pll(wait_states: u32, factor: u32) -> [(u32, u32); 4] {
        [
            (FLASH_ACR, wait_states),
            (RCC_PLLCFGR, 1 << 24 | factor << 8 | 1),
            (RCC_CR, MSI_AT_4_MHZ | PLL_ON),
            (RCC_CFGR, 3),
        ]
    }

    #[test]
    fn clock_may_rise_only_as_far_as_the_flash_and_the_chip_allow() {
        for wait_states in 0..=4 {
            let most = 8 * (wait_states + 1);
            if most >= 16 {
                assert_eq!(run(&to_pll(wait_states, most)), (4, Some(2_000_000 * most)));
            }
            // A PLL that would oscillate below 64 MHz does not even start.
            let done = if most < 16 { 2 } else { 3 };
            assert_eq!(run(&to_pll(wait_states, most + 1)), (done, Some(4_000_000)));
        }
    }

    #[test]
    fn nothing_may_change_under_a_fast_clock_that_makes_it_too_fast() {
        for store in [
            (FLASH_ACR, 3),
            (PWR_CR1, 2 << 9),
            (PWR_CR1, 1 << 9 | CR1_LPR),
            (RCC_CR, 0x7b | PLL_ON),
            (RCC_CR, 0x73 | PLL_ON),
            (RCC_PLLCFGR, 1 << 24 | 39 << 8 | 1),
            (RCC_ICSCR, 1 << 8),
            (RCC_CSR, 7 << 8),
            (RCC_CFGR, 2),
        ] {
            assert_eq!(
                run(&[&to_pll(4, 40)[..], &[store]].concat()),
                (4, Some(80_000_000)),
                "{store:x?}"
            );
        }
    }

    #[test]
    fn prescaler_must_be_in_place_before_the_source_that_needs_it() {
        const BY_8: u32 = 0xa << 4;
        let locked = &to_pll(0, 40)[..3];
        assert_eq!(run(&[locked, &[(RCC_CFGR, BY_8 | 3)]].concat()).0, 3);
        let in_turn = [locked, &[(RCC_CFGR, BY_8), (RCC_CFGR, BY_8 | 3)]].concat();
        assert_eq!(run(&in_turn), (5, Some(10_000_000)));
    }

    #[test]
    fn pll_stays_in_its_ranges_while_it_is_not_selected() {
        let on_hsi = [&to_pll(4, 40)[..3], &[(RCC_CFGR, 1)]].concat();
        let with_msi = |control| run(&[&on_hsi[..], &[(RCC_CR, control | PLL_ON)]].concat()).0;
        // 8 MHz and 48 MHz.
        assert_eq!([0x7b, 0xbb].map(with_msi), [5, 4]);
    }

    #[test]
    fn stop_mode_needs_a_safe_clock_to_wake_on() {
        let fast_msi = [(RCC_CFGR, 1), (RCC_CR, 0xbb), (SCB_SCR, SCR_SLEEPDEEP)];
        assert_eq!(run(&fast_msi).0, 2);
        assert_eq!(
            run(&[&[(FLASH_ACR, 2)], &fast_msi[..], &[(FLASH_ACR, 1)]].concat()).0,
            4
        );
    }

    #[test]
    fn dma_channel_starts_only_on_data_and_is_fixed_while_it_runs() {
        let data = RAM.end - 0x1000;
        let start = |count, memory, then: (u32, u32)| {
            run(&[
                (CHANNEL + 4, count),
                (CHANNEL + 8, data),
                (CHANNEL + 12, memory),
                (CHANNEL, 0x81),
                then,
            ])
            .0
        };
        assert_eq!(start(0x1000, data, (CHANNEL, 0x83)), 5);
        assert_eq!(start(0x1000, data, (CHANNEL, 0x80)), 5);
        assert_eq!(start(0x1001, data, (CHANNEL, 0)), 3);
        assert_eq!(start(1, PROTECTED_RAM.start, (CHANNEL, 0)), 3);
        assert_eq!(start(1, data, (CHANNEL + 12, PROTECTED_RAM.start)), 4);
        assert_eq!(start(1, data, (CHANNEL, 0x881)), 4);
        assert_eq!(run(&[(CHANNEL + DMA_SIZE, 0)]).0, 0);
    }
}
