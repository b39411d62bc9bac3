//! The unauthenticated ciphers behind one type. AES's own modes are in [`super::cipher`].

use alloc::boxed::Box;

use cipher::inout::InOutBuf;
use cipher::{
    BlockCipher, BlockDecrypt, BlockDecryptMut, BlockEncrypt, BlockEncryptMut, InnerIvInit,
    KeyInit, KeyIvInit, StreamCipher,
};
use des::{Des, TdesEde2, TdesEde3};
use ravelin_optee_abi::{Error, Result, algorithm};
use sm4::Sm4;

use super::bytes::require;
use super::cipher::{Aes, AesMode, Mode};
use super::xts::Xts;

/// An unauthenticated cipher in progress.
pub struct Cipher(Box<dyn Mode>);

#[derive(Clone)]
struct Encrypting<T>(T);

impl<T: BlockEncryptMut + Clone + Send + 'static> Mode for Encrypting<T> {
    fn update(&mut self, data: &mut [u8]) -> Result {
        let (blocks, rest) = InOutBuf::from(data).into_chunks();
        require(rest.is_empty()).map(|()| self.0.encrypt_blocks_inout_mut(blocks))
    }

    fn duplicate(&self) -> Box<dyn Mode> {
        Box::new(self.clone())
    }
}

#[derive(Clone)]
struct Decrypting<T>(T);

impl<T: BlockDecryptMut + Clone + Send + 'static> Mode for Decrypting<T> {
    fn update(&mut self, data: &mut [u8]) -> Result {
        let (blocks, rest) = InOutBuf::from(data).into_chunks();
        require(rest.is_empty()).map(|()| self.0.decrypt_blocks_inout_mut(blocks))
    }

    fn duplicate(&self) -> Box<dyn Mode> {
        Box::new(self.clone())
    }
}

impl Mode for ctr::Ctr128BE<Sm4> {
    fn update(&mut self, data: &mut [u8]) -> Result {
        self.try_apply_keystream(data).or(Err(Error::OVERFLOW))
    }

    fn duplicate(&self) -> Box<dyn Mode> {
        Box::new(self.clone())
    }
}

/// CBC if there is an IV, and otherwise ECB.
fn block_mode<C>(encrypts: bool, key: &[u8], iv: Option<&[u8]>) -> Result<Box<dyn Mode>>
where
    C: BlockCipher + BlockEncrypt + BlockDecrypt + KeyInit + Clone + Send + 'static,
{
    let cipher = C::new_from_slice(key).or(Err(Error::BAD_PARAMETERS))?;
    let wrong_length = |_| Error::BAD_PARAMETERS;
    Ok(match (iv, encrypts) {
        (None, true) => Box::new(Encrypting(cipher)),
        (None, false) => Box::new(Decrypting(cipher)),
        (Some(iv), true) => Box::new(Encrypting(
            cbc::Encryptor::inner_iv_slice_init(cipher, iv).map_err(wrong_length)?,
        )),
        (Some(iv), false) => Box::new(Decrypting(
            cbc::Decryptor::inner_iv_slice_init(cipher, iv).map_err(wrong_length)?,
        )),
    })
}

impl Cipher {
    // Out of line, so that a chain of TAs' calls does not hold key schedules in its frames.
    #[inline(never)]
    pub(crate) fn new(algorithm: u32, encrypts: bool, key: &[u8], iv: &[u8]) -> Result<Self> {
        use algorithm::*;
        let is_cbc = [DES_CBC_NOPAD, DES3_CBC_NOPAD, SM4_CBC_NOPAD].contains(&algorithm);
        let chain = is_cbc.then_some(iv);
        Ok(Self(match algorithm {
            DES_ECB_NOPAD | DES_CBC_NOPAD => block_mode::<Des>(encrypts, key, chain)?,
            DES3_ECB_NOPAD | DES3_CBC_NOPAD => block_mode::<TdesEde2>(encrypts, key, chain)
                .or_else(|_| block_mode::<TdesEde3>(encrypts, key, chain))?,
            SM4_ECB_NOPAD | SM4_CBC_NOPAD => block_mode::<Sm4>(encrypts, key, chain)?,
            SM4_CTR => Box::new(
                ctr::Ctr128BE::<Sm4>::new_from_slices(key, iv).or(Err(Error::BAD_PARAMETERS))?,
            ),
            _ => Box::new(AesMode::new(algorithm, encrypts, key, iv)?),
        }))
    }

    /// XTS, with the data's key and the tweak's.
    #[inline(never)]
    pub(crate) fn xts(algorithm: u32, encrypts: bool, keys: [&[u8]; 2], iv: &[u8]) -> Result<Self> {
        let [first, second] = keys;
        require(first.len() == second.len())?;
        let sm4 = |key| Sm4::new_from_slice(key).or(Err(Error::BAD_PARAMETERS));
        Ok(Self(match algorithm {
            algorithm::AES_XTS => {
                Box::new(Xts::new(encrypts, Aes::new(first)?, Aes::new(second)?, iv)?)
            }
            algorithm::SM4_XTS => Box::new(Xts::new(encrypts, sm4(first)?, sm4(second)?, iv)?),
            _ => return Err(Error::BAD_STATE),
        }))
    }

    /// Encrypts or decrypts the next bytes in place. Only CTR takes part of a block.
    pub fn update(&mut self, data: &mut [u8]) -> Result {
        self.0.update(data)
    }

    /// Whether it steals ciphertext, and so needs a message's last two blocks in [`Self::finish`].
    pub fn steals(&self) -> bool {
        self.0.steals()
    }

    /// Encrypts or decrypts a message's last bytes in place.
    pub fn finish(&mut self, data: &mut [u8]) -> Result {
        self.0.finish(data)
    }
}

impl Clone for Cipher {
    fn clone(&self) -> Self {
        Self(self.0.duplicate())
    }
}
