//! A verified manifest that holds its own bytes.

use crate::{Error, MAX_HEAD_SIZE, Manifest, Policy, Unverified};

/// Room for the head of an image, which remembers that it has been verified.
///
/// A receiver that is called once per piece keeps this beside its [`Checker`](crate::Checker), and
/// so checks the signature only once.
#[derive(Clone)]
pub struct Head {
    bytes: [u8; MAX_HEAD_SIZE],
    verified: bool,
}

impl Head {
    /// An empty head.
    pub const fn new() -> Self {
        Self {
            bytes: [0; MAX_HEAD_SIZE],
            verified: false,
        }
    }

    /// The image's first bytes.
    pub fn bytes(&self) -> &[u8; MAX_HEAD_SIZE] {
        &self.bytes
    }

    /// The same bytes, to fill. They must then be verified again.
    pub fn bytes_mut(&mut self) -> &mut [u8; MAX_HEAD_SIZE] {
        self.verified = false;
        &mut self.bytes
    }

    /// Checks the signature, the board and the version.
    pub fn verify(&mut self, policy: &Policy<'_>) -> Result<Manifest<'_>, Error> {
        let manifest = Unverified::parse(&self.bytes).and_then(|head| head.verify(policy));
        self.verified = manifest.is_ok();
        manifest
    }

    /// The manifest, if [`verify`](Self::verify) accepted these bytes.
    pub fn manifest(&self) -> Option<Manifest<'_>> {
        let head = self.verified.then(|| Unverified::parse(&self.bytes))?;
        head.ok().map(Manifest)
    }
}

impl Default for Head {
    fn default() -> Self {
        Self::new()
    }
}
