//! What the loader hands to the hypervisor.
//!
//! A card's loader is never updated, so later hypervisors must accept this record as it is: fields
//! are only ever appended, and `size` says how many are there.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::tee::{MAX_TEES, Placement};

/// The first field of a [`BootRecord`].
pub const MAGIC: u32 = u32::from_le_bytes(*b"RVBR");

/// The hypervisor is entered at EL2 with its MMU off and this record's address in `x0`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct BootRecord {
    /// [`MAGIC`].
    pub magic: u32,
    /// The record's size in bytes.
    pub size: u32,
    /// Where the Arm cores' RAM starts.
    pub ram_start: u64,
    /// Its size, with the hypervisor's share.
    pub ram_size: u64,
    /// Where the guest's kernel lies now. It may belong where the loader runs, so the hypervisor
    /// moves it.
    pub kernel_source: u64,
    /// Its size.
    pub kernel_size: u64,
    /// Where it belongs, and is entered.
    pub kernel_address: u64,
    /// 32 or 64.
    pub kernel_width: u64,
    /// The address of the guest's device tree or ATAGS.
    pub boot_data: u64,
    /// The TEEs, which lie right below the hypervisor.
    pub tees: [Placement; MAX_TEES],
    /// Where the image came from.
    pub provenance: Provenance,
}

/// Where the running image came from, and what the device knows that its guest must not.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Provenance {
    /// 1 for the card's slot A, 2 for slot B, and 0 for an image that came with its loader.
    pub slot: u32,
    /// 1 if the next boot falls back unless this image is confirmed.
    pub on_trial: u32,
    /// The size of each slot, in bytes.
    pub slot_size: u64,
    /// A public name derived from the secret; zeros if there is no secret. This alone says whether
    /// there is one, since the emulator may be given a secret of zeros.
    pub device_id: [u8; 16],
    /// The device's secret. The hypervisor must wipe it here before the guest runs.
    pub secret: [u8; 32],
    /// The image's first bytes, with the manifest that the loader verified.
    pub head: [u8; 8192],
}

/// Like `Debug`, it leaves the secret out.
#[cfg(feature = "defmt")]
impl defmt::Format for Provenance {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(f, "Provenance {{ slot: {=u32}, .. }}", self.slot);
    }
}

impl core::fmt::Debug for Provenance {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let mut fields = f.debug_struct("Provenance");
        fields.field("slot", &self.slot).finish_non_exhaustive()
    }
}

/// What the tool writes into a loader, right after its arm64 Image header.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct LoaderSettings {
    /// The key that the loader trusts.
    pub key: [u8; 32],
    /// The size of the image at [`Self::IMAGE_OFFSET`], or zero if there is none.
    #[cfg_attr(feature = "defmt", defmt(Display2Format))]
    pub image_size: zerocopy::little_endian::U64,
}

impl LoaderSettings {
    /// Their offset in the loader's file.
    pub const OFFSET: usize = 64;
    /// The offset in that file of the signed image that comes with it.
    pub const IMAGE_OFFSET: u64 = 1 << 20;
}
