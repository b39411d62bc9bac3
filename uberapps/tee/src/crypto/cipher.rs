//! AES in ECB, CBC, CTS and CTR, in pieces. One type serves all key sizes, which keeps it small.

use alloc::boxed::Box;

use cipher::BlockCipher;
use cipher::InnerIvInit;
use cipher::consts::U16;
use cts::{CbcCs3Dec, CbcCs3Enc, Decrypt, Encrypt};
use ravelin_optee_abi::{Error, Result, algorithm};

use super::backend::AesKey;

pub(crate) const BLOCK: usize = 16;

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
pub(crate) struct Aes(AesKey);

impl Aes {
    pub fn new(key: &[u8]) -> Result<Self> {
        AesKey::new(key).map(Self).ok_or(Error::BAD_PARAMETERS)
    }

    /// Encrypts or decrypts whole blocks, each alone.
    pub fn ecb(&self, encrypts: bool, blocks: &mut [u8]) {
        self.0.ecb(encrypts, blocks.as_chunks_mut().0);
    }
}

// So that RustCrypto's modes can use it.
impl BlockCipher for Aes {}
cipher::impl_simple_block_encdec!(
    Aes, U16, aes, block,
    encrypt: {
        *block.get_out() = block.clone_in();
        aes.ecb(true, block.get_out());
    }
    decrypt: {
        *block.get_out() = block.clone_in();
        aes.ecb(false, block.get_out());
    }
);

/// The key stream of a counter mode.
#[derive(Clone)]
pub(crate) struct Counter {
    next: u128,
    /// The bits that count, which are the last 32 or more. The others never change.
    counting: u128,
    /// The stream's latest block, if a piece ended inside it.
    stream: [u8; BLOCK],
    used: usize,
}

impl Counter {
    pub fn new(first: [u8; BLOCK], counting: u128) -> Self {
        Self {
            next: u128::from_be_bytes(first),
            counting,
            stream: [0; BLOCK],
            used: BLOCK,
        }
    }

    pub fn apply(&mut self, aes: &Aes, data: &mut [u8]) {
        let (head, rest) = data.split_at_mut(data.len().min(BLOCK - self.used));
        xor(head, &self.stream[self.used..]);
        self.used += head.len();
        let (blocks, tail) = rest.as_chunks_mut();
        self.apply_to_blocks(aes, blocks);
        if !tail.is_empty() {
            let mut stream = [[0; BLOCK]];
            self.apply_to_blocks(aes, &mut stream);
            ([self.stream], self.used) = (stream, tail.len());
            xor(tail, &self.stream);
        }
    }

    fn apply_to_blocks(&mut self, aes: &Aes, mut blocks: &mut [[u8; BLOCK]]) {
        while !blocks.is_empty() {
            // The back end carries no further than 32 bits.
            let before_carry = (!self.next as u32 as usize).saturating_add(1);
            let (run, rest) = blocks.split_at_mut(blocks.len().min(before_carry));
            aes.0.ctr32(&self.next.to_be_bytes(), run);
            let sum = self.next.wrapping_add(run.len() as u128);
            self.next = self.next & !self.counting | sum & self.counting;
            blocks = rest;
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
            Chaining::None => self.aes.ecb(self.encrypts, data),
            Chaining::Previous(iv) => self.aes.0.cbc(self.encrypts, iv, data.as_chunks_mut().0),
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
