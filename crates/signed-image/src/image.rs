//! A whole image in memory or flash.

use crate::{Error, Kind, Manifest, Part, Policy, Unverified};

/// An image whose signature, board, version and every part have been checked.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    manifest: Manifest<'a>,
    bytes: &'a [u8],
}

impl<'a> Image<'a> {
    /// Verifies the image at the start of `bytes`, without copying it. Bytes after it are ignored.
    pub fn verify(bytes: &'a [u8], policy: &Policy<'_>) -> Result<Self, Error> {
        Self::with_manifest(Unverified::parse(bytes)?.verify(policy)?, bytes)
    }

    /// Checks the image in `bytes` against a copy of its manifest that was verified apart. The
    /// signer and the signature must match too, so every byte of the result is one that was verified.
    pub fn with_manifest(manifest: Manifest<'a>, bytes: &'a [u8]) -> Result<Self, Error> {
        if !bytes.starts_with(manifest.0.head) {
            return Err(Error::Malformed);
        }
        manifest.0.check_parts(bytes)?;
        let bytes = &bytes[..manifest.image_size()];
        Ok(Self { manifest, bytes })
    }

    /// All its bytes, and none that followed it.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Its manifest.
    pub fn manifest(&self) -> &Manifest<'a> {
        &self.manifest
    }

    /// Each part with its stored bytes. Copy an encrypted one, then call [`Part::open`].
    pub fn parts(&self) -> impl ExactSizeIterator<Item = (Part<'a>, &'a [u8])> + Clone + use<'a> {
        let bytes = self.bytes;
        self.manifest
            .parts()
            .map(move |part| (part, &bytes[part.range()]))
    }

    /// The first part of this kind, with its stored bytes.
    pub fn find(&self, kind: Kind) -> Option<(Part<'a>, &'a [u8])> {
        self.parts().find(|(part, _)| part.kind() == kind)
    }
}
