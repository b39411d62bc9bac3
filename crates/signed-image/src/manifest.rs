//! The manifest, before and after its signature is checked.

use zerocopy::FromBytes;

use crate::layout::{self, ENCRYPTED, Entry, Header, MAGIC, PRODUCTION, Seal};
use crate::{ALIGNMENT, Checker, Digest, Error, FORMAT, Kind, MAX_PARTS, Part, PublicKey, keys};

/// What a device accepts.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Policy<'a> {
    /// The board's name.
    pub board: &'a str,
    /// Any one of these may have signed the image.
    pub keys: &'a [PublicKey],
    /// Older images are refused.
    pub lowest_version: u64,
}

/// The head of an image: well formed, but nobody vouches for what it says.
#[derive(Clone, Copy, Debug)]
pub struct Unverified<'a> {
    /// The manifest, the signer and the signature.
    pub(crate) head: &'a [u8],
    header: &'a Header,
    entries: &'a [Entry],
    seal: &'a Seal,
}

#[cfg(feature = "defmt")]
impl defmt::Format for Unverified<'_> {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(
            f,
            "{=str} version {}",
            self.board(),
            self.header.version.get()
        );
    }
}

impl<'a> Unverified<'a> {
    /// Reads the head of an image. Its first [`MAX_HEAD_SIZE`](crate::MAX_HEAD_SIZE) bytes suffice.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        if !bytes.starts_with(&MAGIC) {
            return Err(Error::NotAnImage);
        }
        let (header, rest) = Header::ref_from_prefix(bytes).map_err(|_| Error::Truncated)?;
        if header.format != FORMAT {
            return Err(Error::UnknownFormat(header.format.get()));
        }
        let count = usize::from(header.part_count.get());
        if count > MAX_PARTS {
            return Err(Error::Malformed);
        }
        let (entries, rest) =
            <[Entry]>::ref_from_prefix_with_elems(rest, count).map_err(|_| Error::Truncated)?;
        let (seal, _) = Seal::ref_from_prefix(rest).map_err(|_| Error::Truncated)?;
        let head = Self {
            head: &bytes[..layout::head_size(count)],
            header,
            entries,
            seal,
        };
        head.is_well_formed()
            .then_some(head)
            .ok_or(Error::Malformed)
    }

    fn is_well_formed(&self) -> bool {
        let mut end = self.head_size() as u64;
        for entry in self.entries {
            let (offset, size) = (u64::from(entry.offset.get()), u64::from(entry.size.get()));
            let memory_size = entry.memory_size.get();
            let valid = entry.flags.get() & !ENCRYPTED == 0
                && entry.reserved == 0
                && layout::text(&entry.name).is_some()
                && offset >= end
                && offset.is_multiple_of(ALIGNMENT as u64)
                && memory_size >= size
                && entry.load_address.get().checked_add(memory_size).is_some();
            if !valid {
                return false;
            }
            end = offset + size;
        }
        self.header.flags.get() & !PRODUCTION == 0
            && self.header.reserved == 0
            && layout::text(&self.header.board).is_some()
            && end.next_multiple_of(ALIGNMENT as u64) == u64::from(self.header.image_size.get())
    }

    /// The board that the image claims to be for.
    pub fn board(&self) -> &'a str {
        layout::text(&self.header.board).unwrap_or_default()
    }

    /// The version that it claims.
    pub fn version(&self) -> u64 {
        self.header.version.get()
    }

    /// The size that it claims, in bytes.
    pub fn image_size(&self) -> usize {
        self.header.image_size.get() as usize
    }

    /// The size of the manifest with its signature.
    pub fn head_size(&self) -> usize {
        layout::head_size(self.entries.len())
    }

    /// Whether it claims to be a production build.
    pub fn is_production(&self) -> bool {
        self.header.flags.get() & PRODUCTION != 0
    }

    /// The key that it claims to be signed by, if it is signed.
    pub fn signer(&self) -> Option<&'a PublicKey> {
        (!layout::is_zero(&self.seal.signature)).then_some(&self.seal.signer)
    }

    /// The key that it names as its signer, signed or not.
    pub fn named_signer(&self) -> &'a PublicKey {
        &self.seal.signer
    }

    /// The parts that it claims, in the order of their offsets.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = Part<'a>> + Clone + use<'a> {
        self.entries.iter().map(Part)
    }

    /// The manifest's bytes, which are the message that pure Ed25519 signs.
    pub fn signed_bytes(&self) -> &'a [u8] {
        &self.head[..layout::manifest_size(self.entries.len())]
    }

    /// Checks the signature, the board and the version. The parts are not read.
    pub fn verify(self, policy: &Policy<'_>) -> Result<Manifest<'a>, Error> {
        let signer = self.signer().ok_or(Error::Unsigned)?;
        if !policy.keys.contains(signer) {
            return Err(Error::UntrustedKey);
        }
        keys::verify(signer, self.signed_bytes(), &self.seal.signature)?;
        if self.board() != policy.board {
            return Err(Error::WrongBoard);
        }
        let (version, lowest) = (self.version(), policy.lowest_version);
        if version < lowest {
            return Err(Error::TooOld { version, lowest });
        }
        Ok(Manifest(self))
    }

    /// Checks that `image` starts with every part that this head lists. It says nothing of origin.
    pub fn check_parts(&self, image: &[u8]) -> Result<(), Error> {
        let mut checker = Checker::new();
        let image = image.get(..self.image_size()).ok_or(Error::Truncated)?;
        checker.update(&Manifest(*self), image)?;
        checker.finish(&Manifest(*self))
    }
}

/// A manifest that a trusted key signed, for this board, and recent enough.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Manifest<'a>(pub(crate) Unverified<'a>);

impl<'a> Manifest<'a> {
    /// The board that the image is for.
    pub fn board(&self) -> &'a str {
        self.0.board()
    }

    /// The image's version.
    pub fn version(&self) -> u64 {
        self.0.version()
    }

    /// The image's size in bytes: a multiple of [`ALIGNMENT`].
    pub fn image_size(&self) -> usize {
        self.0.image_size()
    }

    /// The size of the manifest with its signature.
    pub fn head_size(&self) -> usize {
        self.0.head_size()
    }

    /// Whether it is a production build.
    pub fn is_production(&self) -> bool {
        self.0.is_production()
    }

    /// The trusted key that signed it.
    pub fn signer(&self) -> &'a PublicKey {
        &self.0.seal.signer
    }

    /// The SHA-512 of the manifest, which measures the whole image.
    pub fn digest(&self) -> Digest {
        crate::digest(self.0.signed_bytes())
    }

    /// The parts, in the order of their offsets.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = Part<'a>> + Clone + use<'a> {
        self.0.parts()
    }

    /// The first part of this kind.
    pub fn find(&self, kind: Kind) -> Option<Part<'a>> {
        self.parts().find(|part| part.kind() == kind)
    }
}
