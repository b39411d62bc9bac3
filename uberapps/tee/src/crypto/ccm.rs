//! AES-CCM fed in pieces. The `ccm` crate takes only whole messages, so each piece is answered from
//! the key stream and kept, and the crate makes the tag at the end.

use alloc::boxed::Box;

use ccm::aead::generic_array::ArrayLength;
use ccm::consts::{U4, U6, U7, U8, U9, U10, U11, U12, U13, U14, U16};
use ccm::{AeadInPlace, NonceSize, TagSize};
use ravelin_optee_abi::{Error, Result};

use super::bytes::{Allocate, Bytes};
use super::cipher::{Aes, BLOCK, Counter};

/// The most bytes in a header and a payload together.
const LONGEST: u64 = 1 << 20;

/// One message in progress.
pub struct Ccm {
    aes: Aes,
    encrypts: bool,
    counter: Counter,
    nonce: heapless::Vec<u8, 13>,
    tag_length: usize,
    header_length: usize,
    total_length: usize,
    /// The header and the plaintext so far. It has room for all of them, so it never moves.
    message: Bytes,
}

impl Ccm {
    pub fn new(
        encrypts: bool,
        key: &[u8],
        nonce: &[u8],
        tag_length: usize,
        [header_length, payload_length]: [u64; 2],
        allocate: Allocate,
    ) -> Result<Self> {
        let total_length = header_length.saturating_add(payload_length);
        // The nonce and the payload's length share 15 bytes of a block.
        let is_supported = (7..=13).contains(&nonce.len())
            && (4..=BLOCK).contains(&tag_length)
            && tag_length.is_multiple_of(2)
            && u128::from(payload_length) >> (8 * (15 - nonce.len())) == 0
            && total_length <= LONGEST;
        if !is_supported {
            return Err(Error::NOT_SUPPORTED);
        }
        // RFC 3610's A_1.
        let mut first = 1_u128.to_be_bytes();
        first[0] = 14 - nonce.len() as u8;
        first[1..][..nonce.len()].copy_from_slice(nonce);
        Ok(Self {
            aes: Aes::new(key)?,
            encrypts,
            counter: Counter::new(first, u128::MAX),
            nonce: nonce.try_into().or(Err(Error::NOT_SUPPORTED))?,
            tag_length,
            header_length: header_length as usize,
            total_length: total_length as usize,
            message: allocate(total_length as usize)?.into(),
        })
    }

    pub fn duplicate(&self, allocate: Allocate) -> Result<Self> {
        let mut message = Bytes::from(allocate(self.total_length)?);
        message.extend_from_slice(&self.message);
        Ok(Self {
            aes: self.aes.clone(),
            counter: self.counter.clone(),
            nonce: self.nonce.clone(),
            message,
            ..*self
        })
    }

    pub fn update_header(&mut self, bytes: &[u8]) -> Result {
        if self.message.len() + bytes.len() > self.header_length {
            return Err(Error::BAD_STATE);
        }
        self.message.extend_from_slice(bytes);
        Ok(())
    }

    pub fn update(&mut self, data: &mut [u8]) -> Result {
        let start = self.message.len();
        if start < self.header_length || start + data.len() > self.total_length {
            return Err(Error::BAD_STATE);
        }
        if self.encrypts {
            self.message.extend_from_slice(data);
            self.counter.apply(&self.aes, data);
        } else {
            self.counter.apply(&self.aes, data);
            self.message.extend_from_slice(data);
        }
        Ok(())
    }

    pub fn tag_length(&self) -> usize {
        self.tag_length
    }

    /// The tag, if the message has the lengths that were promised.
    #[inline(never)]
    pub fn finish(mut self: Box<Self>, room: &mut [u8; BLOCK]) -> Result<&[u8]> {
        if self.message.len() != self.total_length {
            return Err(Error::BAD_STATE);
        }
        let tag = &mut room[..self.tag_length];
        let seal = match self.nonce.len() {
            7 => sealer::<U7>,
            8 => sealer::<U8>,
            9 => sealer::<U9>,
            10 => sealer::<U10>,
            11 => sealer::<U11>,
            12 => sealer::<U12>,
            _ => sealer::<U13>,
        }(tag.len());
        let (header, payload) = self.message.split_at_mut(self.header_length);
        seal(&self.aes, &self.nonce, header, payload, tag)?;
        Ok(tag)
    }
}

type Seal = fn(&Aes, &[u8], &[u8], &mut [u8], &mut [u8]) -> Result;

/// The crate has a type for each pair of lengths.
fn sealer<Nonce: ArrayLength<u8> + NonceSize>(tag_length: usize) -> Seal {
    match tag_length {
        4 => seal::<U4, Nonce>,
        6 => seal::<U6, Nonce>,
        8 => seal::<U8, Nonce>,
        10 => seal::<U10, Nonce>,
        12 => seal::<U12, Nonce>,
        14 => seal::<U14, Nonce>,
        _ => seal::<U16, Nonce>,
    }
}

fn seal<Tag: ArrayLength<u8> + TagSize, Nonce: ArrayLength<u8> + NonceSize>(
    aes: &Aes,
    nonce: &[u8],
    header: &[u8],
    payload: &mut [u8],
    tag: &mut [u8],
) -> Result {
    let cipher = ccm::Ccm::<_, Tag, Nonce>::from(aes);
    let made = cipher.encrypt_in_place_detached(nonce.into(), header, payload);
    tag.copy_from_slice(&made.or(Err(Error::BAD_STATE))?);
    Ok(())
}
