//! XTS (IEEE 1619) fed in pieces, over AES or SM4. The crates for it take only whole sectors.

use alloc::boxed::Box;

use cipher::inout::InOutBuf;
use cipher::{BlockDecrypt, BlockEncrypt};
use ravelin_optee_abi::{Error, Result};
use sm4::Sm4;

use super::bytes::require;
use super::cipher::{Aes, BLOCK, Mode};

/// A cipher that encrypts or decrypts whole blocks, each alone.
pub trait Ecb: Clone + Send + 'static {
    fn ecb(&self, encrypts: bool, blocks: &mut [u8]);
}

impl Ecb for Aes {
    fn ecb(&self, encrypts: bool, blocks: &mut [u8]) {
        Aes::ecb(self, encrypts, blocks);
    }
}

impl Ecb for Sm4 {
    fn ecb(&self, encrypts: bool, blocks: &mut [u8]) {
        let (blocks, _) = InOutBuf::from(blocks).into_chunks();
        match encrypts {
            true => self.encrypt_blocks_inout(blocks),
            false => self.decrypt_blocks_inout(blocks),
        }
    }
}

/// One sector in progress.
#[derive(Clone)]
pub struct Xts<C> {
    cipher: C,
    encrypts: bool,
    /// The next block's.
    tweak: u128,
}

fn next(tweak: u128) -> u128 {
    tweak << 1 ^ (tweak as i128 >> 127) as u128 & 0x87
}

/// Adds to each block its tweak, and gives the one that follows them.
fn mask(blocks: &mut [u8], mut tweak: u128) -> u128 {
    for block in blocks.as_chunks_mut().0 {
        *block = (u128::from_le_bytes(*block) ^ tweak).to_le_bytes();
        tweak = next(tweak);
    }
    tweak
}

impl<C: Ecb> Xts<C> {
    pub fn new(encrypts: bool, cipher: C, tweak_cipher: C, iv: &[u8]) -> Result<Self> {
        let mut tweak: [u8; BLOCK] = iv.try_into().or(Err(Error::BAD_PARAMETERS))?;
        tweak_cipher.ecb(true, &mut tweak);
        Ok(Self {
            cipher,
            encrypts,
            tweak: u128::from_le_bytes(tweak),
        })
    }

    fn apply(&self, blocks: &mut [u8], tweak: u128) -> u128 {
        mask(blocks, tweak);
        self.cipher.ecb(self.encrypts, blocks);
        mask(blocks, tweak)
    }
}

impl<C: Ecb> Mode for Xts<C> {
    fn update(&mut self, data: &mut [u8]) -> Result {
        require(data.len().is_multiple_of(BLOCK))?;
        self.tweak = self.apply(data, self.tweak);
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn Mode> {
        Box::new(self.clone())
    }

    fn steals(&self) -> bool {
        true
    }

    fn finish(&mut self, data: &mut [u8]) -> Result {
        let (blocks, tail) = data.as_chunks_mut::<BLOCK>();
        let (last, earlier) = blocks.split_last_mut().ok_or(Error::BAD_STATE)?;
        self.update(earlier.as_flattened_mut())?;
        if tail.is_empty() {
            return self.update(last);
        }
        let mut tweaks = [self.tweak, next(self.tweak)];
        if !self.encrypts {
            tweaks.reverse();
        }
        self.apply(last, tweaks[0]);
        last[..tail.len()].swap_with_slice(tail);
        self.apply(last, tweaks[1]);
        Ok(())
    }
}
