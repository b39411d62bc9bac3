//! AES in ECB, CBC, CTS and CTR, in pieces. One type serves all key sizes, which keeps it small.

use alloc::boxed::Box;

use aes::cipher::consts::U16;
use aes::cipher::inout::InOutBuf;
use aes::cipher::{BlockCipher, BlockDecrypt, BlockEncrypt, InnerIvInit, KeyInit};
use aes::{Aes128, Aes192, Aes256};
use cts::{CbcCs3Dec, CbcCs3Enc, Decrypt, Encrypt};
use ravelin_optee_abi::{Error, Result, algorithm};

pub(crate) const BLOCK: usize = 16;
/// The constant-time AES does this many bytes for the price of one block.
const BATCH: usize = 4 * BLOCK;

/// A cipher in one of its modes.
pub(super) trait Mode: Send {
    fn update(&mut self, data: &mut [u8]) -> Result;
    fn duplicate(&self) -> Box<dyn Mode>;
    fn steals(&self) -> bool {
        false
    }
    fn finish(&mut self, data: &mut [u8]) -> Result {
        self.update(data)
    }
}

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

// So that RustCrypto's modes can use it.
impl BlockCipher for Aes {}
aes::cipher::impl_simple_block_encdec!(
    Aes, U16, aes, block,
    encrypt: {
        *block.get_out() = block.clone_in();
        aes.encrypt(block.get_out());
    }
    decrypt: {
        *block.get_out() = block.clone_in();
        aes.decrypt(block.get_out());
    }
);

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

#[derive(Clone)]
pub(super) struct AesMode {
    aes: Aes,
    encrypts: bool,
    /// CTS is CBC but for the last two blocks.
    steals: bool,
    chaining: Chaining,
}

#[derive(Clone)]
enum Chaining {
    None,
    Previous([u8; BLOCK]),
    Counter(Counter),
}

impl AesMode {
    pub fn new(algorithm: u32, encrypts: bool, key: &[u8], iv: &[u8]) -> Result<Self> {
        let iv = iv.try_into().or(Err(Error::BAD_PARAMETERS));
        let chaining = match algorithm {
            algorithm::AES_ECB_NOPAD => Chaining::None,
            algorithm::AES_CBC_NOPAD | algorithm::AES_CTS => Chaining::Previous(iv?),
            algorithm::AES_CTR => Chaining::Counter(Counter::new(iv?, u128::MAX)),
            _ => return Err(Error::BAD_STATE),
        };
        Ok(Self {
            aes: Aes::new(key)?,
            encrypts,
            steals: algorithm == algorithm::AES_CTS,
            chaining,
        })
    }
}

impl Mode for AesMode {
    fn update(&mut self, data: &mut [u8]) -> Result {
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

    fn duplicate(&self) -> Box<dyn Mode> {
        Box::new(self.clone())
    }

    fn steals(&self) -> bool {
        self.steals
    }

    fn finish(&mut self, data: &mut [u8]) -> Result {
        let (true, Chaining::Previous(previous)) = (self.steals, &self.chaining) else {
            return self.update(data);
        };
        // OP-TEE refuses a lone block too, which `cts` would encrypt twice.
        if data.len() <= BLOCK {
            return Err(Error::BAD_STATE);
        }
        match self.encrypts {
            true => CbcCs3Enc::inner_iv_init(&self.aes, previous.into()).encrypt(data),
            false => CbcCs3Dec::inner_iv_init(&self.aes, previous.into()).decrypt(data),
        }
        .or(Err(Error::BAD_STATE))
    }
}
