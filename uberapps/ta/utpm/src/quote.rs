//! Quotes: a header with every PCR, any key that it vouches for, the nonce, the event log, and an
//! Ed25519 signature over all that.

use core::ops::RangeInclusive;

use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::pkcs11::Point;
use crate::{LARGEST_LOG, Pcrs};

/// How many bytes a nonce may have.
pub const NONCE_SIZES: RangeInclusive<usize> = 8..=64;
/// The most bytes in a quote.
pub const LARGEST: usize =
    size_of::<Header>() + size_of::<Point>() + *NONCE_SIZES.end() + LARGEST_LOG + SIGNATURE_SIZE;
const SIGNATURE_SIZE: usize = 64;

#[derive(Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    format: U16,
    nonce_size: U16,
    log_size: U32,
    pcrs: Pcrs,
}

#[cfg(feature = "service")]
pub(crate) use signed::sign;
#[cfg(feature = "service")]
pub use signed::{Quote, Refusal};

#[cfg(feature = "service")]
mod signed {
    use alloc::vec::Vec;

    use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

    use super::*;

    const MAGIC: [u8; 8] = *b"RVLNQUOT";
    const PLAIN_FORMAT: u16 = 1;
    const KEY_FORMAT: u16 = 2;

    /// What a device has signed.
    #[derive(Debug)]
    #[non_exhaustive]
    pub struct Quote<'a> {
        /// Every PCR.
        pub pcrs: &'a Pcrs,
        /// The event log. It lacks the events that came after it was full.
        pub log: &'a [u8],
        /// A key that was made in the device's TEE, and cannot leave it.
        pub key: Option<&'a Point>,
    }

    /// Why a quote proves nothing.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
    #[non_exhaustive]
    pub enum Refusal {
        /// It is not a quote, or is cut short.
        #[error("it is cut short, or is not from `ravelin utpm quote`")]
        NotAQuote,
        /// It is of a later format.
        #[error("it has format {0}, which needs a later release")]
        UnknownFormat(u16),
        /// It was changed, or is another device's.
        #[error("it has been changed, or another device signed it")]
        BadSignature,
        /// It answers another nonce.
        #[error("it answers another nonce, so it may be replayed")]
        Replayed,
    }

    impl<'a> Quote<'a> {
        /// Checks that the device with this identity signed it, over this nonce.
        pub fn verify(bytes: &'a [u8], identity: &[u8; 32], nonce: &[u8]) -> Result<Self, Refusal> {
            let (signed, signature) = bytes.split_last_chunk().ok_or(Refusal::NotAQuote)?;
            let (header, rest) = Header::ref_from_prefix(signed).or(Err(Refusal::NotAQuote))?;
            let (key, rest) = match header.format.get() {
                _ if header.magic != MAGIC => return Err(Refusal::NotAQuote),
                PLAIN_FORMAT => (None, rest),
                KEY_FORMAT => {
                    let (key, rest) = rest.split_first_chunk().ok_or(Refusal::NotAQuote)?;
                    (Some(key), rest)
                }
                format => return Err(Refusal::UnknownFormat(format)),
            };
            let (answered, log) = rest
                .split_at_checked(header.nonce_size.get().into())
                .filter(|(_, log)| log.len() == header.log_size.get() as usize)
                .ok_or(Refusal::NotAQuote)?;
            VerifyingKey::from_bytes(identity)
                .and_then(|key| key.verify_strict(signed, &Signature::from_bytes(signature)))
                .or(Err(Refusal::BadSignature))?;
            let quote = Self {
                pcrs: &header.pcrs,
                log,
                key,
            };
            (answered == nonce)
                .then_some(quote)
                .ok_or(Refusal::Replayed)
        }
    }

    pub fn sign(
        identity: &SigningKey,
        pcrs: &Pcrs,
        key: Option<&Point>,
        nonce: &[u8],
        log: &[u8],
    ) -> Vec<u8> {
        let header = Header {
            magic: MAGIC,
            format: key.map_or(PLAIN_FORMAT, |_| KEY_FORMAT).into(),
            nonce_size: (nonce.len() as u16).into(),
            log_size: (log.len() as u32).into(),
            pcrs: *pcrs,
        };
        let key = key.map_or(&[][..], |key| key);
        let mut quote = [header.as_bytes(), key, nonce, log, &[0; SIGNATURE_SIZE]].concat();
        let end = quote.len() - SIGNATURE_SIZE;
        let (signed, signature) = quote.split_at_mut(end);
        signature.copy_from_slice(&identity.sign(signed).to_bytes());
        quote
    }
}
