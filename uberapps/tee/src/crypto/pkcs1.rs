//! RSA's paddings, from RFC 8017. A decrypted block is checked without a branch on its bytes.

use ravelin_optee_abi::algorithm::*;
use ravelin_optee_abi::object::{
    ATTR_RSA_OAEP_LABEL, ATTR_RSA_OAEP_MGF_HASH, ATTR_RSA_PSS_SALT_LENGTH,
};
use ravelin_optee_abi::{Error, Result};
use subtle::{Choice, ConditionallySelectable, ConstantTimeEq, ConstantTimeGreater};

use super::bytes::{Bytes, Random, random_bytes, require, zeros};
use super::cipher::xor;
use super::hash::Hash;
use crate::attribute::Parts;

/// The fewest bytes of filler in version 1.5.
const FILLER: usize = 8;

/// A version 1.5 block of this type that ends in `payload`. Its filler is all ones.
fn frame(kind: u8, payload: &[u8], length: usize) -> Result<Bytes> {
    require(payload.len() + FILLER + 3 <= length)?;
    let mut block = zeros(length);
    let start = length - payload.len();
    block[1] = kind;
    block[2..start - 1].fill(0xff);
    block[start..].copy_from_slice(payload);
    Ok(block)
}

pub fn pad_digest(algorithm: Option<u32>, digest: &[u8], length: usize) -> Result<Bytes> {
    let Some(algorithm) = algorithm else {
        return frame(1, digest, length);
    };
    require(digest.len() == Hash::digest(algorithm)?.size())?;
    let nist = |last| [0x60, 0x86, 0x48, 1, 0x65, 3, 4, 2, last];
    let name: &[u8] = match algorithm {
        MD5 => &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 2, 5],
        SHA1 => &[0x2b, 0x0e, 3, 2, 0x1a],
        SHA224 => &nist(4),
        SHA256..=SHA512 => &nist((algorithm - SHA256) as u8 + 1),
        _ => &nist((algorithm - SHA3_224) as u8 + 7),
    };
    // In DER: SEQUENCE { SEQUENCE { OBJECT IDENTIFIER, NULL }, OCTET STRING }.
    let (named, size) = (name.len() as u8, digest.len() as u8);
    let start = [0x30, named + size + 8, 0x30, named + 4, 6, named];
    frame(
        1,
        &[&start, name, &[5, 0, 4, size], digest].concat(),
        length,
    )
}

pub fn pad_message(message: &[u8], length: usize, random: Random) -> Result<Bytes> {
    let mut block = frame(2, message, length)?;
    let filler = &mut block[2..length - message.len() - 1];
    random(filler)?;
    for byte in filler {
        while *byte == 0 {
            random(core::slice::from_mut(byte))?;
        }
    }
    Ok(block)
}

/// The position after the first byte that `is_wanted` and that byte, or zeros.
fn find(bytes: &[u8], is_wanted: impl Fn(u8) -> Choice) -> (u32, u8) {
    let (mut after, mut found) = (0, 0);
    for (index, &byte) in bytes.iter().enumerate().rev() {
        after.conditional_assign(&(index as u32 + 1), is_wanted(byte));
        found.conditional_assign(&byte, is_wanted(byte));
    }
    (after, found)
}

fn rest_if(is_valid: Choice, bytes: &[u8], start: u32) -> Result<Bytes> {
    require(is_valid.into())?;
    Ok(bytes[start as usize..].to_vec().into())
}

pub fn unpad_message(block: &[u8]) -> Result<Bytes> {
    let (head, body) = block.split_at_checked(2).ok_or(Error::BAD_PARAMETERS)?;
    let (start, _) = find(body, |byte| byte.ct_eq(&0));
    rest_if(
        head.ct_eq(&[0, 2]) & start.ct_gt(&(FILLER as u32)),
        body,
        start,
    )
}

/// Applies the mask that MGF1 makes of `seed`.
fn mask(hash: &Hash, seed: &[u8], data: &mut [u8]) {
    for (counter, piece) in (0_u32..).zip(data.chunks_mut(hash.size())) {
        xor(piece, &hash.of(&[seed, &counter.to_be_bytes()]));
    }
}

pub struct Oaep {
    /// The label's digest.
    label: Bytes,
    masker: Hash,
}

impl Oaep {
    pub fn new(digest: u32, parameters: Parts) -> Result<Self> {
        let masker = match parameters.find(ATTR_RSA_OAEP_MGF_HASH) {
            Some(bytes) => u32::from_le_bytes(bytes.try_into().or(Err(Error::BAD_PARAMETERS))?),
            None => 0,
        };
        let label = parameters.find(ATTR_RSA_OAEP_LABEL).unwrap_or_default();
        Ok(Self {
            label: Hash::digest(digest)?.of(&[label]),
            masker: Hash::digest(if masker == 0 { digest } else { masker })?,
        })
    }

    pub fn pad(&self, message: &[u8], length: usize, random: Random) -> Result<Bytes> {
        let size = self.label.len();
        require(message.len() + 2 * size + 2 <= length)?;
        let mut block = zeros(length);
        block[length - message.len() - 1] = 1;
        block[length - message.len()..].copy_from_slice(message);
        let (seed, data) = block[1..].split_at_mut(size);
        data[..size].copy_from_slice(&self.label);
        random(seed)?;
        mask(&self.masker, seed, data);
        mask(&self.masker, data, seed);
        Ok(block)
    }

    pub fn unpad(&self, mut block: Bytes) -> Result<Bytes> {
        let size = self.label.len();
        require(2 * size + 2 <= block.len())?;
        let starts_with_zero = block[0].ct_eq(&0);
        let (seed, data) = block[1..].split_at_mut(size);
        mask(&self.masker, data, seed);
        mask(&self.masker, seed, data);
        let (label, body) = data.split_at(size);
        let (start, marker) = find(body, |byte| byte.ct_ne(&0));
        rest_if(
            starts_with_zero & label.ct_eq(&self.label) & marker.ct_eq(&1),
            body,
            start,
        )
    }
}

pub struct Pss<'a> {
    hash: Hash,
    digest: &'a [u8],
    salt_length: usize,
    /// The bits in a block, one fewer than in the modulus.
    bits: usize,
}

impl<'a> Pss<'a> {
    const TRAILER: u8 = 0xbc;

    pub fn new(
        algorithm: u32,
        parameters: Parts,
        digest: &'a [u8],
        modulus_bits: u32,
    ) -> Result<Self> {
        let hash = Hash::digest(algorithm)?;
        require(digest.len() == hash.size())?;
        let salt_length = parameters.value(ATTR_RSA_PSS_SALT_LENGTH);
        Ok(Self {
            hash,
            digest,
            salt_length: salt_length.map_or(digest.len(), |length| length as usize),
            bits: modulus_bits as usize - 1,
        })
    }

    /// The length of the masked part of a block, which ends in the salt.
    fn masked_length(&self) -> Result<usize> {
        let length = self.bits.div_ceil(8).saturating_sub(self.digest.len() + 1);
        require(self.salt_length < length).map(|()| length)
    }

    fn pad_with(&self, salt: &[u8], masked_length: usize) -> Bytes {
        let seed = self.hash.of(&[&[0; 8], self.digest, salt]);
        let filler = zeros(masked_length - salt.len() - 1);
        let mut block = Bytes::new([&filler[..], &[1], salt, &seed, &[Self::TRAILER]].concat());
        mask(&self.hash, &seed, &mut block[..masked_length]);
        block[0] &= 0xff >> (self.bits.next_multiple_of(8) - self.bits);
        block
    }

    pub fn pad(&self, random: Random) -> Result<Bytes> {
        let masked_length = self.masked_length()?;
        Ok(self.pad_with(&random_bytes(self.salt_length, random)?, masked_length))
    }

    /// Whether a block as long as the modulus is the one that its own salt gives.
    pub fn matches(&self, block: &[u8]) -> bool {
        let Ok(masked_length) = self.masked_length() else {
            return false;
        };
        let (spare, block) = block.split_at(block.len() - self.bits.div_ceil(8));
        let mut data = block[..masked_length].to_vec();
        mask(
            &self.hash,
            &block[masked_length..block.len() - 1],
            &mut data,
        );
        let expected = self.pad_with(&data[masked_length - self.salt_length..], masked_length);
        spare.iter().all(|&byte| byte == 0) && *expected == block
    }
}
