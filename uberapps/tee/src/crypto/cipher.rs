//! AES in ECB, CBC and CTR, fed in pieces. One type serves all key sizes, which keeps it small.

use aes::cipher::inout::InOutBuf;
use aes::cipher::{BlockDecrypt, BlockEncrypt, KeyInit};
use aes::{Aes128, Aes192, Aes256};
use ravelin_optee_abi::{Error, Result, algorithm};

pub(crate) const BLOCK: usize = 16;
/// The constant-time AES does this many bytes for the price of one block.
const BATCH: usize = 4 * BLOCK;

#[derive(Clone)]
pub(crate) enum Aes {
    Bits128(Aes128),
    Bits192(Aes192),
    Bits256(Aes256),
}

impl Aes {
    pub fn new(key: &[u8]) -> Result<Self> {
        (Aes128::new_from_slice(key).map(Self::Bits128))
            .or_else(|_| Aes192::new_from_slice(key).map(Self::Bits192))
            .or_else(|_| Aes256::new_from_slice(key).map(Self::Bits256))
            .or(Err(Error::BAD_PARAMETERS))
    }

    pub fn encrypt(&self, blocks: &mut [u8]) {
        let (blocks, _) = InOutBuf::from(blocks).into_chunks();
        match self {
            Self::Bits128(aes) => aes.encrypt_blocks_inout(blocks),
            Self::Bits192(aes) => aes.encrypt_blocks_inout(blocks),
            Self::Bits256(aes) => aes.encrypt_blocks_inout(blocks),
        }
    }

    fn decrypt(&self, blocks: &mut [u8]) {
        let (blocks, _) = InOutBuf::from(blocks).into_chunks();
        match self {
            Self::Bits128(aes) => aes.decrypt_blocks_inout(blocks),
            Self::Bits192(aes) => aes.decrypt_blocks_inout(blocks),
            Self::Bits256(aes) => aes.decrypt_blocks_inout(blocks),
        }
    }
}

/// The key stream of a counter mode.
#[derive(Clone)]
pub(crate) struct Counter {
    next: u128,
    /// The bits that count. The others never change.
    counting: u128,
    stream: [u8; BATCH],
    used: usize,
}

impl Counter {
    pub fn new(first: [u8; BLOCK], counting: u128) -> Self {
        Self {
            next: u128::from_be_bytes(first),
            counting,
            stream: [0; BATCH],
            used: BATCH,
        }
    }

    pub fn apply(&mut self, aes: &Aes, mut data: &mut [u8]) {
        while !data.is_empty() {
            if self.used == BATCH {
                for block in self.stream.as_chunks_mut().0 {
                    *block = self.next.to_be_bytes();
                    self.next =
                        self.next & !self.counting | self.next.wrapping_add(1) & self.counting;
                }
                aes.encrypt(&mut self.stream);
                self.used = 0;
            }
            let (piece, rest) = data.split_at_mut(data.len().min(BATCH - self.used));
            xor(piece, &self.stream[self.used..]);
            self.used += piece.len();
            data = rest;
        }
    }
}

pub(crate) fn xor(data: &mut [u8], mask: &[u8]) {
    data.iter_mut()
        .zip(mask)
        .for_each(|(byte, mask)| *byte ^= mask);
}

/// An unauthenticated cipher in progress.
#[derive(Clone)]
pub struct Cipher {
    aes: Aes,
    encrypts: bool,
    chaining: Chaining,
}

#[derive(Clone)]
enum Chaining {
    None,
    Previous([u8; BLOCK]),
    Counter(Counter),
}

impl Cipher {
    pub(crate) fn new(algorithm: u32, encrypts: bool, key: &[u8], iv: &[u8]) -> Result<Self> {
        let iv = iv.try_into().or(Err(Error::BAD_PARAMETERS));
        let chaining = match algorithm {
            algorithm::AES_ECB_NOPAD => Chaining::None,
            algorithm::AES_CBC_NOPAD => Chaining::Previous(iv?),
            algorithm::AES_CTR => Chaining::Counter(Counter::new(iv?, u128::MAX)),
            _ => return Err(Error::BAD_STATE),
        };
        Ok(Self {
            aes: Aes::new(key)?,
            encrypts,
            chaining,
        })
    }

    /// Encrypts or decrypts the next bytes in place. Only CTR takes part of a block.
    pub fn update(&mut self, data: &mut [u8]) -> Result {
        match &mut self.chaining {
            Chaining::Counter(counter) => counter.apply(&self.aes, data),
            _ if !data.len().is_multiple_of(BLOCK) => return Err(Error::BAD_PARAMETERS),
            Chaining::None if self.encrypts => self.aes.encrypt(data),
            Chaining::None => self.aes.decrypt(data),
            Chaining::Previous(previous) if self.encrypts => {
                for block in data.as_chunks_mut::<BLOCK>().0 {
                    xor(block, previous);
                    self.aes.encrypt(block);
                    *previous = *block;
                }
            }
            Chaining::Previous(previous) => {
                for batch in data.chunks_mut(BATCH) {
                    let mut chain = [0; BLOCK + BATCH];
                    chain[..BLOCK].copy_from_slice(previous);
                    chain[BLOCK..][..batch.len()].copy_from_slice(batch);
                    previous.copy_from_slice(&chain[batch.len()..][..BLOCK]);
                    self.aes.decrypt(batch);
                    xor(batch, &chain);
                }
            }
        }
        Ok(())
    }
}
