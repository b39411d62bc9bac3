//! What the Xen shim learns from the device tree, for a hypervisor that knows no addresses.
//!
//! The two are always built and booted together, so this has no version.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::boot::BootRecord;

/// Where the guest sees the doorbell. No board that the shim boots has anything there.
pub const DOORBELL: u64 = 0xeff0_0000;

/// The shim's boot record, with all that follows it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Handover {
    /// Its `size` covers the rest.
    pub record: BootRecord,
    /// The board.
    pub machine: Machine,
    /// The device's secret, if `image.device_id` is not zeros.
    pub secret: [u8; 32],
    /// Entropy that the guest never sees, or zeros.
    pub seed: [u8; 64],
    /// The shim's own image.
    pub image: crate::update::Status,
}

/// The board, and who has which of its devices.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Machine {
    /// The PL011 for the log, or zero.
    pub uart: u64,
    /// 2 or 3.
    pub gic_version: u64,
    /// The GIC's distributor.
    pub distributor: u64,
    /// A GICv2's CPU interface, or a GICv3's first redistributor.
    pub per_core: u64,
    /// How many cores there are.
    pub cores: u64,
    /// 1 in a production build.
    pub is_production: u64,
    /// The guest's device registers, as starts and ends. Unused entries are empty.
    pub devices: [[u64; 2]; 96],
    /// 1 if the guest must have nothing that reaches memory by itself.
    pub withholds_bus_masters: u64,
    /// Registers that the guest may only read.
    pub read_only: [[u64; 2]; 8],
    /// What lies between the first byte of RAM and the last, and is not the guest's RAM.
    pub holes: [[u64; 2]; 32],
    /// RAM that is not scrubbed at boot, so that no TEE may be given it.
    pub unscrubbed: [[u64; 2]; 32],
    /// What TEEs have. Unused entries have kind zero.
    pub grants: [Grant; 64],
}

/// A device, some of its bits, or an interrupt, that is a TEE's and not the guest's.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Grant {
    /// One of this type's constants.
    pub kind: u16,
    /// The TEE's index.
    pub tee: u16,
    /// The bits, or the interrupt's number.
    pub value: u32,
    /// Where the registers are. For an interrupt, 1 if it is edge-triggered.
    pub host: u64,
    /// Where the TEE sees them.
    pub seen_at: u64,
    /// Their size.
    pub size: u64,
}

impl Grant {
    /// Whole pages.
    pub const DEVICE: u16 = 1;
    /// The same bits of each word in a range.
    pub const BITS: u16 = 2;
    /// A shared peripheral interrupt.
    pub const INTERRUPT: u16 = 3;
}
