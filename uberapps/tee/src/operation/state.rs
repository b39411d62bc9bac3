//! An operation's state, and the operations that take several calls.

use ravelin_optee_abi::object::ATTR_SECRET_VALUE;
use ravelin_optee_abi::{Error, Result, algorithm};

use super::scheme::Scheme;
use crate::crypto::{Aead, Allocate, Cipher, Hash, Shake, require};
use crate::key::Key;

/// One algorithm in one mode, and how far it has got.
pub struct Operation {
    algorithm: u32,
    pub(super) scheme: Scheme,
    pub(super) mode: u32,
    state: State,
}

enum State {
    Idle,
    Hash(Hash),
    Shake(Shake),
    Cipher(Cipher),
    Aead(Aead),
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

    /// A copy of it, as far as it has got.
    #[inline(never)]
    pub fn duplicate(&self, allocate: Allocate) -> Result<Self> {
        let state = match &self.state {
            State::Idle => State::Idle,
            State::Hash(hash) => State::Hash(hash.clone()),
            State::Shake(shake) => State::Shake(shake.clone()),
            State::Cipher(cipher) => State::Cipher(cipher.clone()),
            State::Aead(aead) => State::Aead(aead.duplicate(allocate)?),
        };
        Ok(Self { state, ..*self })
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
        self.state = match Shake::new(self.algorithm) {
            Some(shake) => State::Shake(shake),
            None => State::Hash(Hash::new(self.algorithm, secret)?),
        };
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
        self.state = State::Cipher(cipher);
        Ok(())
    }

    /// Whether it takes a second key of the same type.
    pub fn takes_two_keys(&self) -> bool {
        [algorithm::AES_XTS, algorithm::SM4_XTS, algorithm::SM2_KEP].contains(&self.algorithm)
    }

    /// Starts XTS, with the data's key and the tweak's.
    pub fn start_xts(&mut self, keys: [&Key; 2], iv: &[u8]) -> Result {
        require(keys[0].kind == keys[1].kind)?;
        let [first, second] = keys.map(|key| key.attribute(ATTR_SECRET_VALUE));
        let cipher = Cipher::xts(self.algorithm, self.encrypts(), [first?, second?], iv)?;
        self.state = State::Cipher(cipher);
        Ok(())
    }

    /// Starts authenticated encryption or decryption. CCM needs the `lengths` of the header and the
    /// payload, and allocates room for both.
    pub fn start_authenticated(
        &mut self,
        key: &Key,
        nonce: &[u8],
        tag_length: usize,
        lengths: [u64; 2],
        allocate: Allocate,
    ) -> Result {
        self.stop();
        self.state = State::Aead(Aead::new(
            self.algorithm,
            self.encrypts(),
            key.attribute(ATTR_SECRET_VALUE)?,
            nonce,
            tag_length,
            lengths,
            allocate,
        )?);
        Ok(())
    }

    /// The SHAKE digest that has been started, if it is one.
    pub fn shake(&mut self) -> Option<&mut Shake> {
        match &mut self.state {
            State::Shake(shake) => Some(shake),
            _ => None,
        }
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
    pub fn authenticated(&mut self) -> Result<&mut Aead> {
        match &mut self.state {
            State::Aead(aead) => Ok(aead),
            _ => Err(Error::BAD_STATE),
        }
    }

    /// Takes that cipher to finish it, so that its nonce cannot serve a second message.
    pub fn take_authenticated(&mut self) -> Result<Aead> {
        match core::mem::replace(&mut self.state, State::Idle) {
            State::Aead(aead) => Ok(aead),
            _ => Err(Error::BAD_STATE),
        }
    }

    /// Ends it.
    pub fn stop(&mut self) {
        self.state = State::Idle;
    }

    fn encrypts(&self) -> bool {
        self.mode == algorithm::MODE_ENCRYPT
    }
}
