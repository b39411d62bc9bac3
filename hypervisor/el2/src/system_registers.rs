//! The guest's system registers. Writes to the memory controls trap all together, or not at all.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_uberapp_api::SystemRegister;

use crate::syndrome::{SYSTEM, Syndrome, class};
use crate::vcpu::Frame;

/// `SCTLR_EL1` with its reserved-as-one bits alone: the MMU is off, and nothing traps.
pub const FIRST_SCTLR_64: u64 = 0x30d0_0800;
/// The same for a 32-bit kernel, as the Cortex-A53 resets it.
pub const FIRST_SCTLR_32: u64 = 0x00c5_0838;

const WHOLE: u64 = u64::MAX;
pub const LOW: u64 = u32::MAX as u64;
pub const HIGH: u64 = !LOW;

/// A register of the guest's that stays in the processor during an exit. It governs only the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each has the architecture's name")]
pub enum GuestRegister {
    Sctlr,
    Ttbr0,
    Ttbr1,
    Tcr,
    Mair,
    ContextId,
    Afsr0,
    Afsr1,
    Amair,
    Dacr,
    Elr,
    Esr,
    Far,
    Ifsr,
    Spsr,
    SpsrAbort,
    SpsrUndefined,
    Vbar,
}

/// The registers that uberapps can watch.
const WATCHABLE: [(SystemRegister, GuestRegister); 6] = [
    (SystemRegister::Sctlr, GuestRegister::Sctlr),
    (SystemRegister::Ttbr0, GuestRegister::Ttbr0),
    (SystemRegister::Ttbr1, GuestRegister::Ttbr1),
    (SystemRegister::Tcr, GuestRegister::Tcr),
    (SystemRegister::Mair, GuestRegister::Mair),
    (SystemRegister::ContextId, GuestRegister::ContextId),
];

impl GuestRegister {
    pub(crate) fn named(name: SystemRegister) -> Self {
        WATCHABLE[name as usize].1
    }

    /// Its name, if uberapps can watch it.
    pub(crate) fn name(self) -> Option<SystemRegister> {
        WATCHABLE.get(self as usize).map(|pair| pair.0)
    }
}

/// For each [`SystemRegister`], a bit for each uberapp that traps it.
pub struct Watchers([AtomicU32; WATCHABLE.len()]);

impl Watchers {
    pub const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; _])
    }

    pub fn set(&self, register: SystemRegister, uberapp: usize, trapped: bool) {
        let watchers = &self.0[register as usize];
        match trapped {
            true => watchers.fetch_or(1 << uberapp, Relaxed),
            false => watchers.fetch_and(!(1 << uberapp), Relaxed),
        };
    }

    /// Says, by an uberapp's index, whether it traps this register.
    #[inline]
    pub fn of(&self, register: SystemRegister) -> impl Fn(usize) -> bool {
        let watchers = self.0[register as usize].load(Relaxed);
        move |uberapp| watchers & 1 << uberapp != 0
    }

    #[inline]
    pub fn any(&self) -> bool {
        self.0.iter().any(|watchers| watchers.load(Relaxed) != 0)
    }
}

/// A trapped write to all or half of a register.
pub struct Write {
    pub register: GuestRegister,
    part: u64,
    value: u64,
}

impl Write {
    /// The trapped `msr`, `mcr` or `mcrr`, if it is a write to a memory control.
    #[inline]
    pub fn decode(syndrome: Syndrome, frame: &Frame) -> Option<Self> {
        let [op1, crn, crm, op2] = syndrome.system_encoding();
        let low = frame.register(SYSTEM::REGISTER.read(syndrome.0) as usize);
        let (encoding, value) = match syndrome.class() {
            _ if SYSTEM::IS_READ.is_set(syndrome.0) => return None,
            class::MCRR => {
                let high = frame.register(SYSTEM::MCRR_HIGH_REGISTER.read(syndrome.0) as usize);
                let op1 = SYSTEM::MCRR_OP1.read(syndrome.0) as u8;
                ((crm, 0, op1), high << u32::BITS | low)
            }
            _ if op1 == 0 => ((crn, crm, op2), low),
            _ => return None,
        };
        let (register, half) = at(encoding)?;
        let part = match syndrome.class() {
            class::MCR => half,
            _ => WHOLE,
        };
        Some(Self {
            register,
            part,
            value,
        })
    }

    /// The register's value after the write.
    #[inline]
    pub fn apply(&self, old: u64) -> u64 {
        old & !self.part | self.value << self.part.trailing_zeros()
    }
}

/// The register at (CRn, CRm, op2), and the half that a 32-bit write to that encoding sets.
#[inline]
fn at(encoding: (u8, u8, u8)) -> Option<(GuestRegister, u64)> {
    Some(match encoding {
        (1, 0, 0) => (GuestRegister::Sctlr, LOW),
        (2, 0, 0) => (GuestRegister::Ttbr0, LOW),
        (2, 0, 1) => (GuestRegister::Ttbr1, LOW),
        (2, 0, 2) => (GuestRegister::Tcr, LOW),
        (3, 0, 0) => (GuestRegister::Dacr, LOW),
        (5, 0, 0) | (5, 2, 0) => (GuestRegister::Esr, LOW),
        (5, 0, 1) => (GuestRegister::Ifsr, LOW),
        (5, 1, 0) => (GuestRegister::Afsr0, LOW),
        (5, 1, 1) => (GuestRegister::Afsr1, LOW),
        (6, 0, 0) => (GuestRegister::Far, LOW),
        (6, 0, 2) => (GuestRegister::Far, HIGH),
        (10, 2, 0) => (GuestRegister::Mair, LOW),
        (10, 2, 1) => (GuestRegister::Mair, HIGH),
        (10, 3, 0) => (GuestRegister::Amair, LOW),
        (10, 3, 1) => (GuestRegister::Amair, HIGH),
        (13, 0, 1) => (GuestRegister::ContextId, LOW),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watchable_registers_are_in_the_order_of_both_enums() {
        for (name, register) in WATCHABLE {
            assert_eq!(GuestRegister::named(name), register);
            assert_eq!(register.name(), Some(name));
        }
        assert_eq!(GuestRegister::Afsr0.name(), None);
    }
}
