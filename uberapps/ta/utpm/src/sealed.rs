//! Sealed blobs: a header, in format 2 a [`Binding`], one or two sets of PCR values, then the data
//! under AES-256-GCM.

use ravelin_ta::{Error, Result};
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::pins::Id;
use crate::{Digest, PCRS, Pcrs, SECURE_BOOT_PCR, SIGNER, selected};

pub(crate) const MAGIC: [u8; 8] = *b"RVLNSEAL";
/// The format of a blob that is sealed to PCRs alone.
pub(crate) const PCR_FORMAT: u16 = 1;
/// The format of a blob that has a [`Binding`].
pub(crate) const SIGNER_FORMAT: u16 = 2;
pub(crate) const TAG_SIZE: usize = 16;
/// The most that a blob adds to its data.
pub const OVERHEAD: usize =
    size_of::<Header>() + size_of::<Binding>() + 2 * size_of::<Pcrs>() + TAG_SIZE;

/// Whether a PCR's `value` is the `sealed` one. Both may be cut to the same length.
///
/// Zeros for [`SECURE_BOOT_PCR`] admit any value, as they did when that PCR was always zero.
pub fn admits(pcr: usize, sealed: &[u8], value: &[u8]) -> bool {
    sealed == value || pcr == SECURE_BOOT_PCR && sealed.iter().all(|&byte| byte == 0)
}

#[derive(Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Header {
    pub magic: [u8; 8],
    pub format: U16,
    /// How many sets of values open it.
    pub sets: U16,
    pub mask: U32,
    /// Makes each blob's key its own.
    pub salt: [u8; 32],
}

/// Which images open a blob that is sealed to [`SIGNER`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Binding {
    /// The signer of the image that sealed it, and of the one that it was resealed for, if any.
    pub(crate) signers: [[u8; 32]; 2],
    pub(crate) version: U64,
    pub(crate) flags: U64,
}

impl Binding {
    /// A production build sealed it.
    pub(crate) const PRODUCTION: u64 = 1;
    /// The image that sealed it was on trial.
    pub(crate) const TRIAL: u64 = 2;

    /// The key that signed the image that sealed it.
    pub fn signer(&self) -> &[u8; 32] {
        &self.signers[0]
    }

    /// That image's version.
    pub fn version(&self) -> u64 {
        self.version.get()
    }

    /// Whether that image was a production build.
    pub fn is_production(&self) -> bool {
        self.flags.get() & Self::PRODUCTION != 0
    }

    /// Whether the blob opens under `image`.
    ///
    /// A card's loader boots only what its key list trusts, and only a confirmed image changes that
    /// list, so any signer there is the rightful successor of the blob's. Nor does it boot anything
    /// older than the confirmed image, which is therefore the limit for a blob from a trial.
    #[cfg(feature = "boot")]
    pub fn admits(&self, image: &ravelin_signed_image::Unverified, is_from_card: bool) -> bool {
        let is_from_trial = self.flags.get() & Self::TRIAL != 0;
        (is_from_card || self.signers.contains(image.named_signer()))
            && (is_from_card && is_from_trial || image.version() >= self.version())
            && (image.is_production() || !self.is_production())
    }
}

/// A blob that is well formed. Only the TA can tell whether it is genuine.
#[derive(Debug)]
pub struct Blob<'a> {
    pub(crate) header: &'a Header,
    binding: Option<&'a Binding>,
    values: &'a [Digest],
}

impl<'a> Blob<'a> {
    /// Gives `BAD_FORMAT` for what is no blob, and `NOT_SUPPORTED` for one of a later format.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (header, rest) = Header::ref_from_prefix(bytes).or(Err(Error::BAD_FORMAT))?;
        let (binding, rest) = match (header.magic, header.format.get()) {
            (MAGIC, PCR_FORMAT) => (None, rest),
            (MAGIC, SIGNER_FORMAT) => {
                let (binding, rest) = Binding::ref_from_prefix(rest).or(Err(Error::BAD_FORMAT))?;
                (Some(binding), rest)
            }
            (MAGIC, _) => return Err(Error::NOT_SUPPORTED),
            _ => return Err(Error::BAD_FORMAT),
        };
        let count = usize::from(header.sets.get()) * header.mask.get().count_ones() as usize;
        let (values, rest) =
            <[Digest]>::ref_from_prefix_with_elems(rest, count).or(Err(Error::BAD_FORMAT))?;
        let known_flags = Binding::PRODUCTION | Binding::TRIAL;
        let is_valid = matches!(header.sets.get(), 1 | 2)
            && header.mask.get() >> PCRS == 0
            && binding.is_none_or(|binding| binding.flags.get() & !known_flags == 0)
            && rest.len() >= TAG_SIZE;
        let blob = Self {
            header,
            binding,
            values,
        };
        is_valid.then_some(blob).ok_or(Error::BAD_FORMAT)
    }

    /// The name of its [pin](crate::pins). Resealing gives a blob with another.
    pub fn id(&self) -> Id {
        core::array::from_fn(|index| self.header.salt[index])
    }

    /// The PCRs that it is sealed to.
    pub fn mask(&self) -> u32 {
        self.header.mask.get()
    }

    /// The mask that [`Client::seal`](crate::Client::seal) was given: its PCRs, and perhaps [`SIGNER`].
    pub fn policy(&self) -> u32 {
        self.mask() | self.binding.map_or(0, |_| SIGNER)
    }

    /// Which images open it, if it is sealed to [`SIGNER`].
    pub fn binding(&self) -> Option<&'a Binding> {
        self.binding
    }

    /// Each set of values that opens it, in the order of [`selected`]. None if the mask is empty.
    pub fn sets(&self) -> impl Iterator<Item = &'a [Digest]> + use<'a> {
        self.values.chunks(self.mask().count_ones().max(1) as usize)
    }

    /// A mask of the PCRs that keep it closed, by the nearest of its sets. Zero if it opens.
    pub fn differences(&self, pcrs: &Pcrs) -> u32 {
        let differences = |set: &[Digest]| -> u32 {
            let differing = selected(self.mask())
                .zip(set)
                .filter(|&(index, value)| !admits(index, value, &pcrs[index]));
            differing.map(|(index, _)| 1 << index).sum()
        };
        self.sets()
            .map(differences)
            .min_by_key(|mask| mask.count_ones())
            .unwrap_or(0)
    }

    /// Where its encrypted data starts.
    pub fn data_offset(&self) -> usize {
        size_of::<Header>() + self.binding.map_or(0, size_of_val) + size_of_val(self.values)
    }
}
