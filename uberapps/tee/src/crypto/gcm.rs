//! AES-GCM fed in pieces, which the `aes-gcm` crate does not offer.

use ravelin_optee_abi::{Error, Result};

use super::backend::Ghash;
use super::cipher::{Aes, BLOCK, Counter, xor};

/// Past this many bytes the counter would repeat.
const LONGEST_PAYLOAD: u64 = (1 << 36) - 32;

/// One message in progress.
#[derive(Clone)]
pub struct Gcm {
    aes: Aes,
    encrypts: bool,
    counter: Counter,
    hash: Authenticator,
    tag_mask: [u8; BLOCK],
    tag_length: usize,
    header_length: u64,
    payload_length: u64,
}

#[derive(Clone)]
struct Authenticator {
    hash: Ghash,
    partial: [u8; BLOCK],
    filled: usize,
}

impl Authenticator {
    fn update(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min((BLOCK - self.filled) % BLOCK));
        self.keep(head);
        let (blocks, tail) = rest.as_chunks();
        self.hash.update(blocks);
        self.keep(tail);
    }

    /// Adds bytes that fit the partial block.
    fn keep(&mut self, bytes: &[u8]) {
        self.partial[self.filled..][..bytes.len()].copy_from_slice(bytes);
        self.filled += bytes.len();
        if self.filled == BLOCK {
            self.pad();
        }
    }

    fn pad(&mut self) {
        if self.filled != 0 {
            self.hash.update(&[core::mem::take(&mut self.partial)]);
            self.filled = 0;
        }
    }

    fn finish(mut self, first_length: u64, second_length: u64) -> [u8; BLOCK] {
        self.pad();
        self.update(&(first_length * 8).to_be_bytes());
        self.update(&(second_length * 8).to_be_bytes());
        self.hash.finish()
    }
}

impl Gcm {
    pub(crate) fn new(encrypts: bool, key: &[u8], nonce: &[u8], tag_length: usize) -> Result<Self> {
        if nonce.is_empty() || !(12..=BLOCK).contains(&tag_length) {
            return Err(Error::NOT_SUPPORTED);
        }
        let aes = Aes::new(key)?;
        let mut hash_key = [0; BLOCK];
        aes.ecb(true, &mut hash_key);
        let hash = Authenticator {
            hash: Ghash::new(&hash_key),
            partial: [0; BLOCK],
            filled: 0,
        };
        let mut first = 1_u128.to_be_bytes();
        if nonce.len() == 12 {
            first[..12].copy_from_slice(nonce);
        } else {
            let mut hash = hash.clone();
            hash.update(nonce);
            first = hash.finish(0, nonce.len() as u64);
        }
        let (mut counter, mut tag_mask) = (Counter::new(first, u32::MAX.into()), [0; BLOCK]);
        counter.apply(&aes, &mut tag_mask);
        Ok(Self {
            aes,
            encrypts,
            counter,
            hash,
            tag_mask,
            tag_length,
            header_length: 0,
            payload_length: 0,
        })
    }

    /// Adds bytes that are authenticated but not encrypted. They come before the payload.
    pub fn update_header(&mut self, bytes: &[u8]) -> Result {
        if self.payload_length != 0 {
            return Err(Error::BAD_STATE);
        }
        self.header_length += bytes.len() as u64;
        self.hash.update(bytes);
        Ok(())
    }

    /// Encrypts or decrypts the next bytes in place.
    pub fn update(&mut self, data: &mut [u8]) -> Result {
        if self.payload_length + data.len() as u64 > LONGEST_PAYLOAD {
            return Err(Error::OVERFLOW);
        }
        if self.payload_length == 0 && !data.is_empty() {
            self.hash.pad();
        }
        self.payload_length += data.len() as u64;
        if self.encrypts {
            self.counter.apply(&self.aes, data);
            self.hash.update(data);
        } else {
            self.hash.update(data);
            self.counter.apply(&self.aes, data);
        }
        Ok(())
    }

    /// The length of the tag.
    pub fn tag_length(&self) -> usize {
        self.tag_length
    }

    /// The tag of the message so far.
    pub fn tag<'a>(&self, room: &'a mut [u8; BLOCK]) -> &'a [u8] {
        *room = self
            .hash
            .clone()
            .finish(self.header_length, self.payload_length);
        xor(room, &self.tag_mask);
        &room[..self.tag_length]
    }
}
