//! Pins: the TPM's records of the blobs that are sealed to boot PCRs, and so may not survive an update.

use ravelin_ta::system::Identity;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::sealed::{Blob, admits};
use crate::{BOOT_MASK, BOOT_PCRS, Digest, LONGEST_NAME, Pcrs, selected};

/// The most pins that are listed. One more, with the id [`UNLISTED`], stands for all the rest.
pub const MOST_PINS: usize = 256;
/// The id of the pin that stands for those that found no room.
pub const UNLISTED: Id = [0; 8];

/// Tells one blob from another: see [`Blob::id`].
pub type Id = [u8; 8];
/// The start of a PCR's value. Pins guard against mistakes and enforce nothing, so that is enough.
type Prefix = [u8; 8];

/// The record of one blob. It holds nothing secret.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Pin {
    pub(crate) id: Id,
    /// The client that sealed the blob.
    owner: [u8; size_of::<Identity>()],
    /// The [`image_name`] of an update that was forced in spite of this pin, or zeros.
    pub(crate) waived_for: Prefix,
    /// A blob with one set of values has it here twice.
    sets: [[Prefix; BOOT_PCRS]; 2],
    mask: u8,
    /// UTF-8, padded with zeros.
    pub(crate) name: [u8; LONGEST_NAME],
}

fn prefix(value: &Digest) -> Prefix {
    core::array::from_fn(|index| value[index])
}

/// Tells an image from others, given the PCRs of its boot.
pub(crate) fn image_name(pcrs: &Pcrs) -> Prefix {
    prefix(&pcrs[crate::MANIFEST_PCR])
}

impl Pin {
    /// The unnamed pin of a client's blob. `None` if no boot PCR is in its mask.
    pub fn of(blob: &Blob, owner: &Identity) -> Option<Self> {
        let mask = blob.mask() & BOOT_MASK;
        if mask == 0 {
            return None;
        }
        let mut pin = Self {
            id: blob.id(),
            owner: zerocopy::transmute!(*owner),
            mask: mask as u8,
            ..Self::new_zeroed()
        };
        let sets = [blob.sets().next()?, blob.sets().last()?];
        for (prefixes, values) in pin.sets.iter_mut().zip(sets) {
            for (pcr, value) in selected(mask).zip(values) {
                prefixes[pcr] = prefix(value);
            }
        }
        Some(pin)
    }

    /// Its blob's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// What a client has called it, such as its file's path. It may be empty.
    pub fn name(&self) -> &str {
        let name = self.name.split(|&byte| byte == 0).next();
        str::from_utf8(name.unwrap_or_default()).unwrap_or_default()
    }

    /// The boot PCRs that its blob is sealed to.
    pub fn mask(&self) -> u32 {
        self.mask.into()
    }

    /// Whether this client sealed its blob, or is root.
    pub fn is_managed_by(&self, client: &Identity) -> bool {
        *client == Identity::ROOT || self.owner == client.as_bytes()
    }

    /// Whether the boot PCRs among these allow its blob to open.
    pub fn opens_under(&self, pcrs: &Pcrs) -> bool {
        let matches = |set: &[Prefix; BOOT_PCRS]| {
            selected(self.mask()).all(|pcr| admits(pcr, &set[pcr], &prefix(&pcrs[pcr])))
        };
        self.sets.iter().any(matches)
    }

    /// Whether going from one boot to another may close its blob.
    pub fn is_stranded(&self, from: &Pcrs, to: &Pcrs) -> bool {
        self.id == UNLISTED || self.opens_under(from) && !self.opens_under(to)
    }

    /// Whether root has accepted that the image with these PCRs strands it.
    pub fn is_waived_for(&self, pcrs: &Pcrs) -> bool {
        self.waived_for == image_name(pcrs)
    }
}
