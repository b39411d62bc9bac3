//! Digests and MACs.

use alloc::boxed::Box;

use cipher::crypto_common::InnerInit;
use cipher::{Block, BlockEncrypt};
use cmac::{Cmac, CmacCore};
use des::{Des, TdesEde2, TdesEde3};
use hmac::Hmac;
use md5::Md5;
use ravelin_optee_abi::{Error, Result, algorithm};
use sha2::digest::{FixedOutput, KeyInit, Update};
use sha2::{Sha384, Sha512};
use sha3::{Sha3_224, Sha3_256, Sha3_384, Sha3_512};
use sm3::Sm3;

use super::backend::{Sha1, Sha224, Sha256};
use super::bytes::Bytes;
use super::cipher::Aes;

/// A digest or a MAC in progress.
pub struct Hash(Box<dyn Engine>);

trait Engine: Send {
    fn absorb(&mut self, bytes: &[u8]);
    fn size(&self) -> usize;
    fn result(&self, into: &mut [u8]);
    fn duplicate(&self) -> Box<dyn Engine>;
    fn can_finish(&self) -> bool {
        true
    }
}

impl<T: Update + FixedOutput + Clone + Send + 'static> Engine for T {
    fn absorb(&mut self, bytes: &[u8]) {
        self.update(bytes);
    }

    fn size(&self) -> usize {
        T::output_size()
    }

    fn result(&self, into: &mut [u8]) {
        into.copy_from_slice(&self.clone().finalize_fixed());
    }

    fn duplicate(&self) -> Box<dyn Engine> {
        Box::new(self.clone())
    }
}

fn keyed<T: Engine + KeyInit + 'static>(key: &[u8]) -> Result<Box<dyn Engine>> {
    Ok(Box::new(
        T::new_from_slice(key).or(Err(Error::BAD_PARAMETERS))?,
    ))
}

#[derive(Clone)]
struct CbcMac<C: BlockEncrypt> {
    cipher: C,
    chain: Block<C>,
    /// How much of the next block is in `chain`.
    used: usize,
    pads: bool,
}

impl<C: BlockEncrypt + Clone + Send + 'static> Engine for CbcMac<C> {
    fn absorb(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.chain[self.used] ^= byte;
            self.used = (self.used + 1) % self.size();
            if self.used == 0 {
                self.cipher.encrypt_block(&mut self.chain);
            }
        }
    }

    fn size(&self) -> usize {
        self.chain.len()
    }

    fn result(&self, into: &mut [u8]) {
        let mut last = self.clone();
        if self.pads {
            let count = self.size() - self.used;
            last.absorb(&[count as u8; 16][..count]);
        }
        into.copy_from_slice(&last.chain);
    }

    fn duplicate(&self) -> Box<dyn Engine> {
        Box::new(self.clone())
    }

    fn can_finish(&self) -> bool {
        self.pads || self.used == 0
    }
}

fn cbc_mac<C>(algorithm: u32, key: &[u8]) -> Result<Box<dyn Engine>>
where
    C: BlockEncrypt + KeyInit + Clone + Send + 'static,
{
    let cipher = C::new_from_slice(key).or(Err(Error::BAD_PARAMETERS))?;
    Ok(chained(algorithm, cipher))
}

fn chained<C: BlockEncrypt + Clone + Send + 'static>(algorithm: u32, cipher: C) -> Box<dyn Engine> {
    use algorithm::*;
    Box::new(CbcMac {
        cipher,
        chain: Block::<C>::default(),
        used: 0,
        pads: [AES_CBC_MAC_PKCS5, DES_CBC_MAC_PKCS5, DES3_CBC_MAC_PKCS5].contains(&algorithm),
    })
}

impl Hash {
    /// The longest result.
    pub const MAX_SIZE: usize = 64;

    pub(crate) fn new(algorithm: u32, key: &[u8]) -> Result<Self> {
        use algorithm::*;
        Ok(Self(match algorithm {
            MD5 => Box::new(Md5::default()),
            SHA1 => Box::new(Sha1::default()),
            SHA224 => Box::new(Sha224::default()),
            SHA256 => Box::new(Sha256::default()),
            SHA384 => Box::new(Sha384::default()),
            SHA512 => Box::new(Sha512::default()),
            SHA3_224 => Box::new(Sha3_224::default()),
            SHA3_256 => Box::new(Sha3_256::default()),
            SHA3_384 => Box::new(Sha3_384::default()),
            SHA3_512 => Box::new(Sha3_512::default()),
            SM3 => Box::new(Sm3::default()),
            HMAC_MD5 => keyed::<Hmac<Md5>>(key)?,
            HMAC_SHA1 => keyed::<Hmac<Sha1>>(key)?,
            HMAC_SHA224 => keyed::<Hmac<Sha224>>(key)?,
            HMAC_SHA256 => keyed::<Hmac<Sha256>>(key)?,
            HMAC_SHA384 => keyed::<Hmac<Sha384>>(key)?,
            HMAC_SHA512 => keyed::<Hmac<Sha512>>(key)?,
            HMAC_SHA3_224 => keyed::<Hmac<Sha3_224>>(key)?,
            HMAC_SHA3_256 => keyed::<Hmac<Sha3_256>>(key)?,
            HMAC_SHA3_384 => keyed::<Hmac<Sha3_384>>(key)?,
            HMAC_SHA3_512 => keyed::<Hmac<Sha3_512>>(key)?,
            HMAC_SM3 => keyed::<Hmac<Sm3>>(key)?,
            AES_CMAC => Box::new(Cmac::from_core(CmacCore::inner_init(Aes::new(key)?))),
            DES3_CMAC => keyed::<Cmac<TdesEde2>>(key).or_else(|_| keyed::<Cmac<TdesEde3>>(key))?,
            AES_CBC_MAC_NOPAD | AES_CBC_MAC_PKCS5 => chained(algorithm, Aes::new(key)?),
            DES_CBC_MAC_NOPAD | DES_CBC_MAC_PKCS5 => cbc_mac::<Des>(algorithm, key)?,
            DES3_CBC_MAC_NOPAD | DES3_CBC_MAC_PKCS5 => cbc_mac::<TdesEde2>(algorithm, key)
                .or_else(|_| cbc_mac::<TdesEde3>(algorithm, key))?,
            _ => return Err(Error::BAD_PARAMETERS),
        }))
    }

    /// A plain digest, which a TA may have named.
    pub(crate) fn digest(algorithm: u32) -> Result<Self> {
        match algorithm & !0xf == algorithm::MD5 & !0xf {
            true => Self::new(algorithm, &[]).or(Err(Error::NOT_SUPPORTED)),
            false => Err(Error::NOT_SUPPORTED),
        }
    }

    /// The HMAC that goes with a digest.
    pub(crate) fn hmac(digest: u32, key: &[u8]) -> Result<Self> {
        Self::digest(digest)?;
        Self::new(digest - algorithm::MD5 + algorithm::HMAC_MD5, key)
    }

    /// The result if these pieces were added.
    pub(crate) fn of(&self, pieces: &[&[u8]]) -> Bytes {
        let mut hash = self.clone();
        pieces.iter().for_each(|piece| hash.update(piece));
        let mut result = super::bytes::zeros(self.size());
        hash.0.result(&mut result);
        result
    }

    /// False in the middle of a block of a CBC-MAC that does not pad.
    pub fn can_finish(&self) -> bool {
        self.0.can_finish()
    }

    /// Adds to the message.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.absorb(bytes);
    }

    /// The length of the result.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// The result for the message so far.
    pub fn finish<'a>(&self, room: &'a mut [u8; Self::MAX_SIZE]) -> &'a [u8] {
        let result = &mut room[..self.size()];
        self.0.result(result);
        result
    }
}

impl Clone for Hash {
    fn clone(&self) -> Self {
        Self(self.0.duplicate())
    }
}
