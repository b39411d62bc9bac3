//! An operation's state, and the operations that take several calls.

use alloc::boxed::Box;

use ravelin_optee_abi::object::ATTR_SECRET_VALUE;
use ravelin_optee_abi::{Error, Result, algorithm};

use super::scheme::Scheme;
use crate::crypto::{Cipher, Gcm, Hash, require};
use crate::key::Key;

/// One algorithm in one mode, and how far it has got.
#[derive(Clone)]
pub struct Operation {
    algorithm: u32,
    pub(super) scheme: Scheme,
    pub(super) mode: u32,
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
        let scheme = Scheme::of(algorithm).ok_or(Error::NOT_SUPPORTED)?;
        require(scheme.allows(mode, key_kind))?;
        Ok(Self {
            algorithm,
            scheme,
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
