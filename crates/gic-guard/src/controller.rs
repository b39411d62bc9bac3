//! Finding a GIC's parts and turning them on, for a guest that may never do so.

use core::ops::Range;

use ravelin_hal::{FieldValue, PAGE_SIZE, Registers};

use crate::registers::*;
use crate::{Hardware, SystemRegister};

/// A GIC's architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Version {
    /// Each core's interface is memory-mapped.
    V2,
    /// Each core has system registers and a redistributor.
    V3,
}

/// Why a request cannot be met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// This interrupt is private to each core, or does not exist.
    #[error("interrupt {0} is not a shared peripheral interrupt")]
    NotShared(u32),
    /// None of the redistributors from this address on is the calling core's.
    #[error("none of the redistributors at {0:#x} is this core's")]
    NoRedistributor(u64),
    /// The redistributor at this address is a GICv4's, or the firmware turned its LPIs on for good.
    #[error("the LPIs of the redistributor at {0:#x} cannot be kept off")]
    LpisStayOn(u64),
}

/// An interrupt controller that a guest drives. It has no state of its own, so cores can share it.
pub struct Gic<H> {
    /// The way to its registers.
    pub hardware: H,
    /// Its architecture.
    pub version: Version,
    /// The distributor's address.
    pub distributor: u64,
    /// The address of a GICv2's CPU interface, or of a GICv3's first redistributor.
    pub per_core: u64,
    /// Whether a GICv3 traps the guest's group 1 system registers, as reserved interrupts need.
    pub traps_guest: bool,
}

impl<H: Hardware> Gic<H> {
    /// Turns the distributor on.
    pub fn enable(&self) {
        let on = match self.version {
            Version::V2 => DistributorControl::ENABLE::SET,
            Version::V3 => {
                DistributorControl::ENABLE_GROUP_1::SET + DistributorControl::AFFINITY_ROUTING::SET
            }
        };
        DISTRIBUTOR_CONTROL.modify(self.distributor_frame(), on);
    }

    /// Turns the calling core's interface on. `is_this_core` recognises the core's affinity.
    ///
    /// Returns the address of the registers of the core's private interrupts.
    pub fn enable_core(&self, is_this_core: impl Fn(u32) -> bool) -> Result<u64, Error> {
        if self.version == Version::V2 {
            INTERFACE_CONTROL.modify(self.interface_frame(), InterfaceControl::ENABLE::SET);
            return Ok(self.distributor);
        }
        let hardware = &self.hardware;
        let redistributor = (self.redistributors())
            .find(|&address| is_this_core(hardware.frame(address).read(AFFINITY)))
            .ok_or(Error::NoRedistributor(self.per_core))?;
        hardware.frame(redistributor).write(WAKER, 0);
        let private = redistributor + FRAME_SIZE;
        GROUP.set(&mut hardware.frame(private), TIMER, 1);
        let enable = SystemRegisterEnable::ENABLE::SET
            + SystemRegisterEnable::NO_FIQ_BYPASS::SET
            + SystemRegisterEnable::NO_IRQ_BYPASS::SET
            + SystemRegisterEnable::ENABLE_FOR_EL1::SET;
        hardware.write(SystemRegister::SystemRegisterEnable, enable.value.into());
        hardware.write(SystemRegister::GroupEnable, 1);
        self.set_guest_traps();
        Ok(private)
    }

    /// The address of each redistributor. A GICv2 has none.
    pub fn redistributors(&self) -> impl Iterator<Item = u64> {
        let first = (self.version == Version::V3).then_some(self.per_core);
        core::iter::successors(first, |&address| {
            let kind = REDISTRIBUTOR_TYPE.read(self.hardware.frame(address));
            let frames = 2 << kind.read(RedistributorType::VIRTUAL_LPIS);
            (!kind.is_set(RedistributorType::LAST)).then(|| address + frames * FRAME_SIZE)
        })
    }

    /// Turns a redistributor's LPIs off, since with them it writes a table wherever the guest points
    /// it. Returns the registers that the guest must then not write: all of the first page but the
    /// one with which it wakes the redistributor.
    pub fn disable_lpis(&self, redistributor: u64) -> Result<[Range<u64>; 2], Error> {
        let frame = &mut self.hardware.frame(redistributor);
        REDISTRIBUTOR_CONTROL.modify(&mut *frame, RedistributorControl::ENABLE_LPIS::CLEAR);
        let (control, kind) = (
            REDISTRIBUTOR_CONTROL.read(&mut *frame),
            REDISTRIBUTOR_TYPE.read(frame),
        );
        if control.is_set(RedistributorControl::ENABLE_LPIS)
            || kind.is_set(RedistributorType::VIRTUAL_LPIS)
        {
            return Err(Error::LpisStayOn(redistributor));
        }
        let waker = redistributor + u64::from(WAKER);
        Ok([redistributor..waker, waker + 4..redistributor + PAGE_SIZE])
    }

    /// The distributor's registers.
    #[inline]
    pub fn distributor_frame(&self) -> H::Frame {
        self.hardware.frame(self.distributor)
    }

    #[inline]
    pub(crate) fn interface_frame(&self) -> H::Frame {
        self.hardware.frame(self.per_core)
    }

    #[inline]
    pub(crate) fn set_guest_traps(&self) {
        self.set_traps(VirtualControl::TRAP_GROUP_1.val(self.traps_guest.into()));
    }

    #[inline]
    pub(crate) fn set_traps(&self, traps: FieldValue<u32, VirtualControl::Register>) {
        (self.hardware).write(SystemRegister::VirtualControl, traps.value.into());
    }
}
