//! The cryptographic operations that TAs can ask for.

mod cipher;
mod gcm;
mod hash;

use alloc::boxed::Box;

use ravelin_optee_abi::object::ATTR_SECRET_VALUE;
use ravelin_optee_abi::{Error, Result, algorithm, object};

pub use self::cipher::Cipher;
pub use self::gcm::Gcm;
pub use self::hash::Hash;
use crate::key::Key;

/// One algorithm in one mode, and how far it has got.
#[derive(Clone)]
pub struct Operation {
    algorithm: u32,
    mode: u32,
    state: State,
}

#[derive(Clone)]
enum State {
    Idle,
    Hash(Hash),
    Cipher(Box<Cipher>),
    Gcm(Box<Gcm>),
}

impl Operation {
    /// An operation that will use a key of type `key_kind`.
    pub fn new(algorithm: u32, mode: u32, key_kind: Option<u32>) -> Result<Self> {
        use algorithm::*;
        const BOTH_WAYS: &[u32] = &[MODE_ENCRYPT, MODE_DECRYPT];
        let (wanted_kind, modes) = match algorithm {
            SHA1 | SHA224 | SHA256 | SHA384 | SHA512 => (None, &[MODE_DIGEST][..]),
            HMAC_SHA1 => (Some(object::TYPE_HMAC_SHA1), &[MODE_MAC][..]),
            HMAC_SHA224 => (Some(object::TYPE_HMAC_SHA224), &[MODE_MAC][..]),
            HMAC_SHA256 => (Some(object::TYPE_HMAC_SHA256), &[MODE_MAC][..]),
            HMAC_SHA384 => (Some(object::TYPE_HMAC_SHA384), &[MODE_MAC][..]),
            HMAC_SHA512 => (Some(object::TYPE_HMAC_SHA512), &[MODE_MAC][..]),
            AES_ECB_NOPAD | AES_CBC_NOPAD | AES_CTR | AES_GCM => {
                (Some(object::TYPE_AES), BOTH_WAYS)
            }
            _ => return Err(Error::NOT_SUPPORTED),
        };
        if key_kind != wanted_kind || !modes.contains(&mode) {
            return Err(Error::BAD_PARAMETERS);
        }
        Ok(Self {
            algorithm,
            mode,
            state: State::Idle,
        })
    }

    /// Takes on the progress of an operation of the same algorithm and mode.
    pub fn resume_from(&mut self, source: Self) -> Result {
        if (self.algorithm, self.mode) != (source.algorithm, source.mode) {
            return Err(Error::BAD_PARAMETERS);
        }
        *self = source;
        Ok(())
    }

    /// Starts a digest or a MAC.
    pub fn start_hash(&mut self, key: Option<&Key>) -> Result {
        let secret = key.map_or(Ok(&[][..]), |key| key.attribute(ATTR_SECRET_VALUE))?;
        self.state = State::Hash(Hash::new(self.algorithm, secret)?);
        Ok(())
    }

    /// Starts a cipher.
    pub fn start_cipher(&mut self, key: &Key, iv: &[u8]) -> Result {
        let cipher = Cipher::new(
            self.algorithm,
            self.encrypts(),
            key.attribute(ATTR_SECRET_VALUE)?,
            iv,
        )?;
        self.state = State::Cipher(Box::new(cipher));
        Ok(())
    }

    /// Starts authenticated encryption or decryption.
    pub fn start_authenticated(&mut self, key: &Key, nonce: &[u8], tag_length: usize) -> Result {
        if self.algorithm != algorithm::AES_GCM {
            return Err(Error::BAD_STATE);
        }
        let gcm = Gcm::new(
            self.encrypts(),
            key.attribute(ATTR_SECRET_VALUE)?,
            nonce,
            tag_length,
        )?;
        self.state = State::Gcm(Box::new(gcm));
        Ok(())
    }

    /// The digest or MAC that has been started.
    pub fn hash(&mut self) -> Result<&mut Hash> {
        match &mut self.state {
            State::Hash(hash) => Ok(hash),
            _ => Err(Error::BAD_STATE),
        }
    }

    /// The cipher that has been started.
    pub fn cipher(&mut self) -> Result<&mut Cipher> {
        match &mut self.state {
            State::Cipher(cipher) => Ok(cipher),
            _ => Err(Error::BAD_STATE),
        }
    }

    /// The authenticated cipher that has been started.
    pub fn authenticated(&mut self) -> Result<&mut Gcm> {
        match &mut self.state {
            State::Gcm(gcm) => Ok(gcm),
            _ => Err(Error::BAD_STATE),
        }
    }

    /// Ends it, so that its nonce cannot serve a second message.
    pub fn stop(&mut self) {
        self.state = State::Idle;
    }

    fn encrypts(&self) -> bool {
        self.mode == algorithm::MODE_ENCRYPT
    }
}
