//! How the crate reaches a GIC: its frames of registers, and a GICv3's system registers.

use ravelin_hal::Registers;

/// The machine, as the core that calls sees it.
pub trait Hardware {
    /// A page of the GIC's registers.
    type Frame: Registers;

    /// The registers at a physical address, which lies in one of the GIC's regions.
    fn frame(&self, address: u64) -> Self::Frame;

    /// Reads a system register that can be read. It is never called with a GICv2.
    fn read(&self, register: SystemRegister) -> u64;

    /// Writes one that can be written. [`SystemRegister::SystemRegisterEnable`] must take effect
    /// before this returns, which takes an `isb`.
    fn write(&self, register: SystemRegister, value: u64);

    /// Completes all earlier accesses, as `dsb sy` does.
    fn barrier(&self);
}

/// A system register of a GICv3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum SystemRegister {
    /// `ICC_IAR1_EL1`, which is only read.
    Acknowledge,
    /// `ICC_HPPIR1_EL1`, which is only read.
    HighestPending,
    /// `ICC_EOIR1_EL1`, which is only written.
    EndOfInterrupt,
    /// `ICC_DIR_EL1`, which is only written.
    Deactivate,
    /// `ICC_BPR1_EL1`.
    BinaryPoint,
    /// `ICC_IGRPEN1_EL1`.
    GroupEnable,
    /// `ICC_AP1R0_EL1`.
    ActivePriorities,
    /// `ICC_PMR_EL1`.
    PriorityMask,
    /// `ICC_SRE_EL2`, which is only written.
    SystemRegisterEnable,
    /// `ICH_HCR_EL2`, which is only written.
    VirtualControl,
}

impl SystemRegister {
    /// The group 1 register that a guest's trapped access names by `[op1, CRn, CRm, op2]`, if the
    /// guest could make that access with no trap. Answer [`Self::Acknowledge`] with
    /// [`Gic::acknowledge_for_guest`](crate::Gic::acknowledge_for_guest), and carry out any other.
    #[inline]
    pub fn trapped(encoding: [u8; 4], is_write: bool) -> Option<Self> {
        Some(match (encoding, is_write) {
            ([0, 12, 12, 0], false) => Self::Acknowledge,
            ([0, 12, 12, 1], true) => Self::EndOfInterrupt,
            ([0, 12, 12, 2], false) => Self::HighestPending,
            ([0, 12, 12, 3], _) => Self::BinaryPoint,
            ([0, 12, 12, 7], _) => Self::GroupEnable,
            ([0, 12, 9, 0], _) => Self::ActivePriorities,
            _ => return None,
        })
    }
}
