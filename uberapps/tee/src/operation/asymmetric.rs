//! The operations that take one call: signing, verifying, encrypting and deriving.

use ravelin_optee_abi::algorithm::{MODE_DECRYPT, MODE_ENCRYPT, MODE_SIGN, MODE_VERIFY};
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result};

use super::scheme::Scheme;
use super::state::Operation;
use crate::attribute::{Attribute, Parts};
use crate::crypto::dh::Dh;
use crate::crypto::dsa::Dsa;
use crate::crypto::modular::trimmed;
use crate::crypto::pkcs1::{self, Oaep, Pss};
use crate::crypto::rsa::Rsa;
use crate::crypto::{Bytes, Random, curve25519, kdf, nist, require, sm2, sm2_exchange};
use crate::key::Key;

impl Operation {
    /// The length of its result, if it signs.
    pub fn signature_length(&self, key: &Key) -> Result<Option<usize>> {
        if self.mode != MODE_SIGN {
            return Ok(None);
        }
        let length = |id| Ok(trimmed(key.parts()?.get(id)?).len());
        Ok(Some(match self.scheme {
            Scheme::Dsa => 2 * length(ATTR_DSA_SUBPRIME)?,
            Scheme::Ecdsa | Scheme::Ed25519 | Scheme::Sm2Signature => {
                2 * key.size.div_ceil(8) as usize
            }
            _ => length(ATTR_RSA_MODULUS)?,
        }))
    }

    /// Signs, encrypts or decrypts.
    pub fn operate(
        &self,
        key: &Key,
        parameters: &[Attribute],
        input: &[u8],
        random: Random,
    ) -> Result<Bytes> {
        let (key, parameters) = (key.parts()?, Parts(parameters));
        match (self.scheme, self.mode) {
            (Scheme::Dsa, MODE_SIGN) => Dsa::new(key)?.sign(input, random),
            (Scheme::Ecdsa, MODE_SIGN) => nist::curve(key)?.sign(key, input, random),
            (Scheme::Ed25519, MODE_SIGN) => curve25519::sign(key, parameters, input),
            (Scheme::Sm2Signature, MODE_SIGN) => sm2::sign(key, input, random),
            (Scheme::Sm2Cipher, MODE_ENCRYPT) => sm2::encrypt(key, input, random),
            (Scheme::Sm2Cipher, MODE_DECRYPT) => sm2::decrypt(key, input),
            _ => self.operate_rsa(&Rsa::new(key)?, parameters, input, random),
        }
    }

    fn operate_rsa(
        &self,
        rsa: &Rsa,
        parameters: Parts,
        input: &[u8],
        random: Random,
    ) -> Result<Bytes> {
        // OP-TEE drops a raw result's leading zeros, and TAs expect that.
        let shortest = |block: Bytes| {
            let length = trimmed(&block).len().max(1);
            block[block.len() - length..].to_vec().into()
        };
        let open = |random| {
            require(input.len() == rsa.length())?;
            rsa.private(input, random)
        };
        match (self.scheme, self.mode) {
            (Scheme::RsaRaw, MODE_ENCRYPT) => rsa.public(input).map(shortest),
            (Scheme::RsaRaw, MODE_DECRYPT) => rsa.private(input, random).map(shortest),
            (Scheme::RsaPkcs1Cipher, MODE_ENCRYPT) => {
                rsa.public(&pkcs1::pad_message(input, rsa.length(), random)?)
            }
            (Scheme::RsaPkcs1Cipher, MODE_DECRYPT) => pkcs1::unpad_message(&open(random)?),
            (Scheme::RsaOaep(digest), MODE_ENCRYPT) => {
                rsa.public(&Oaep::new(digest, parameters)?.pad(input, rsa.length(), random)?)
            }
            (Scheme::RsaOaep(digest), MODE_DECRYPT) => {
                Oaep::new(digest, parameters)?.unpad(open(random)?)
            }
            (Scheme::RsaPkcs1Signature(digest), MODE_SIGN) => {
                rsa.private(&pkcs1::pad_digest(digest, input, rsa.length())?, random)
            }
            (Scheme::RsaPss(digest), MODE_SIGN) => {
                let block = Pss::new(digest, parameters, input, rsa.bits())?.pad(random)?;
                rsa.private(&block, random)
            }
            _ => Err(Error::BAD_PARAMETERS),
        }
    }

    /// Checks the signature of a digest, or for Ed25519 of a message.
    pub fn verify(
        &self,
        key: &Key,
        parameters: &[Attribute],
        signed: &[u8],
        signature: &[u8],
    ) -> Result {
        require(self.mode == MODE_VERIFY)?;
        let (key, parameters) = (key.parts()?, Parts(parameters));
        let open = |rsa: &Rsa| {
            rsa.public(signature)
                .ok()
                .filter(|block| block.len() == signature.len())
        };
        let is_valid = match self.scheme {
            Scheme::RsaPkcs1Signature(digest) => {
                let rsa = Rsa::new(key)?;
                open(&rsa) == Some(pkcs1::pad_digest(digest, signed, rsa.length())?)
            }
            Scheme::RsaPss(digest) => {
                let rsa = Rsa::new(key)?;
                let pss = Pss::new(digest, parameters, signed, rsa.bits())?;
                open(&rsa).is_some_and(|block| pss.matches(&block))
            }
            Scheme::Dsa => Dsa::new(key)?.verify(signed, signature) == Ok(true),
            Scheme::Ecdsa => nist::curve(key)?.verify(key, signed, signature).is_ok(),
            Scheme::Ed25519 => curve25519::verify(key, parameters, signed, signature)?,
            Scheme::Sm2Signature => sm2::verify(key, signed, signature).is_ok(),
            _ => false,
        };
        is_valid.then_some(()).ok_or(Error::SIGNATURE_INVALID)
    }

    /// SM2's key exchange, with a lasting key and an ephemeral one. Gives `length` bytes of secret,
    /// and the confirmation for the peer.
    pub fn agree(
        &self,
        keys: [&Key; 2],
        parameters: &[Attribute],
        length: usize,
    ) -> Result<(Bytes, Bytes)> {
        let [key, ephemeral] = keys;
        require(matches!(self.scheme, Scheme::Sm2Exchange) && key.kind == ephemeral.kind)?;
        let agreed =
            sm2_exchange::agree(key.parts()?, ephemeral.parts()?, Parts(parameters), length)?;
        Ok((agreed.secret, agreed.confirmation))
    }

    /// Derives a secret.
    pub fn derive(&self, key: &Key, parameters: &[Attribute]) -> Result<Bytes> {
        let (key, parameters) = (key.parts()?, Parts(parameters));
        match self.scheme {
            Scheme::Dh => Dh::new(key)?.exchange(parameters),
            Scheme::Ecdh => nist::curve(key)?.exchange(key, parameters),
            Scheme::X25519 => curve25519::exchange(key, parameters),
            Scheme::Hkdf(digest) => kdf::hkdf_with(digest, key.get(ATTR_HKDF_IKM)?, parameters),
            Scheme::ConcatKdf(digest) => {
                kdf::concat(digest, key.get(ATTR_CONCAT_KDF_Z)?, parameters)
            }
            Scheme::Pbkdf2 => kdf::pbkdf2(key.get(ATTR_PBKDF2_PASSWORD)?, parameters),
            _ => Err(Error::BAD_PARAMETERS),
        }
    }
}
