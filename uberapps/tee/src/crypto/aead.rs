//! The authenticated ciphers behind one type.

use alloc::boxed::Box;

use ravelin_optee_abi::{Error, Result, algorithm};
use subtle::ConstantTimeEq;

use super::bytes::Allocate;
use super::ccm::Ccm;
use super::cipher::BLOCK;
use super::gcm::Gcm;

/// One authenticated message in progress.
pub struct Aead(Mode);

enum Mode {
    Gcm(Box<Gcm>),
    Ccm(Box<Ccm>),
}

impl Aead {
    // Out of line, so that a chain of TAs' calls does not hold key schedules in its frames.
    #[inline(never)]
    pub(crate) fn new(
        algorithm: u32,
        encrypts: bool,
        key: &[u8],
        nonce: &[u8],
        tag_length: usize,
        lengths: [u64; 2],
        allocate: Allocate,
    ) -> Result<Self> {
        Ok(Self(match algorithm {
            algorithm::AES_GCM => Mode::Gcm(Gcm::new(encrypts, key, nonce, tag_length)?.into()),
            algorithm::AES_CCM => {
                Mode::Ccm(Ccm::new(encrypts, key, nonce, tag_length, lengths, allocate)?.into())
            }
            _ => return Err(Error::BAD_STATE),
        }))
    }

    #[inline(never)]
    pub(crate) fn duplicate(&self, allocate: Allocate) -> Result<Self> {
        Ok(Self(match &self.0 {
            Mode::Gcm(gcm) => Mode::Gcm(gcm.clone()),
            Mode::Ccm(ccm) => Mode::Ccm(ccm.duplicate(allocate)?.into()),
        }))
    }

    /// Adds bytes that are authenticated but not encrypted. They come before the payload.
    pub fn update_header(&mut self, bytes: &[u8]) -> Result {
        match &mut self.0 {
            Mode::Gcm(gcm) => gcm.update_header(bytes),
            Mode::Ccm(ccm) => ccm.update_header(bytes),
        }
    }

    /// Encrypts or decrypts the next bytes in place.
    pub fn update(&mut self, data: &mut [u8]) -> Result {
        match &mut self.0 {
            Mode::Gcm(gcm) => gcm.update(data),
            Mode::Ccm(ccm) => ccm.update(data),
        }
    }

    /// The length of the tag.
    pub fn tag_length(&self) -> usize {
        match &self.0 {
            Mode::Gcm(gcm) => gcm.tag_length(),
            Mode::Ccm(ccm) => ccm.tag_length(),
        }
    }

    /// Ends the message, and gives its tag.
    pub fn finish(self, room: &mut [u8; BLOCK]) -> Result<&[u8]> {
        match self.0 {
            Mode::Gcm(gcm) => Ok(gcm.tag(room)),
            Mode::Ccm(ccm) => ccm.finish(room),
        }
    }

    /// Ends the message, and checks its tag.
    pub fn verify(self, tag: &[u8]) -> Result {
        let matches = self.finish(&mut [0; BLOCK])?.ct_eq(tag);
        bool::from(matches).then_some(()).ok_or(Error::MAC_INVALID)
    }
}
