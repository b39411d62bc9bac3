//! The types of key: their sizes and their parts.

use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result};

use crate::attribute::Parts;
use crate::crypto;

pub struct Type {
    kind: u32,
    /// In bits: the least, the most, and the step between.
    sizes: (u32, u32, u32),
    parts: &'static [u32],
}

/// An RSA key pair has all of these or none.
const RSA_FACTORS: [u32; 5] = [
    ATTR_RSA_PRIME1,
    ATTR_RSA_PRIME2,
    ATTR_RSA_EXPONENT1,
    ATTR_RSA_EXPONENT2,
    ATTR_RSA_COEFFICIENT,
];
/// A DH key pair may have either of these, or both.
const DH_OPTIONS: [u32; 2] = [ATTR_DH_SUBPRIME, ATTR_DH_X_BITS];

impl Type {
    pub fn of(kind: u32) -> Result<Self> {
        const SECRET: &[u32] = &[ATTR_SECRET_VALUE];
        const ANY_SECRET: (u32, u32, u32) = (0, 4096, 8);
        // A public key has the public ones of its pair's parts.
        let (sizes, parts): (_, &[u32]) = match kind {
            TYPE_DATA => ((0, 0, 1), SECRET),
            TYPE_GENERIC_SECRET => (ANY_SECRET, SECRET),
            TYPE_AES => ((128, 256, 64), SECRET),
            TYPE_DES => ((64, 64, 64), SECRET),
            TYPE_DES3 => ((128, 192, 64), SECRET),
            TYPE_SM4 => ((128, 128, 128), SECRET),
            TYPE_HMAC_MD5..=TYPE_HMAC_SHA3_512 => ((64, 1024, 8), SECRET),
            TYPE_HKDF_IKM => (ANY_SECRET, &[ATTR_HKDF_IKM]),
            TYPE_CONCAT_KDF_Z => (ANY_SECRET, &[ATTR_CONCAT_KDF_Z]),
            TYPE_PBKDF2_PASSWORD => (ANY_SECRET, &[ATTR_PBKDF2_PASSWORD]),
            TYPE_RSA_PUBLIC_KEY | TYPE_RSA_KEYPAIR => (
                (256, 4096, 1),
                &[
                    ATTR_RSA_MODULUS,
                    ATTR_RSA_PUBLIC_EXPONENT,
                    ATTR_RSA_PRIVATE_EXPONENT,
                ],
            ),
            TYPE_DSA_PUBLIC_KEY | TYPE_DSA_KEYPAIR => (
                (512, 3072, 64),
                &[
                    ATTR_DSA_PRIME,
                    ATTR_DSA_SUBPRIME,
                    ATTR_DSA_BASE,
                    ATTR_DSA_PUBLIC_VALUE,
                    ATTR_DSA_PRIVATE_VALUE,
                ],
            ),
            TYPE_DH_KEYPAIR => (
                (256, 4096, 1),
                &[
                    ATTR_DH_PRIME,
                    ATTR_DH_BASE,
                    ATTR_DH_PUBLIC_VALUE,
                    ATTR_DH_PRIVATE_VALUE,
                ],
            ),
            TYPE_SM2_DSA_PUBLIC_KEY
            | TYPE_SM2_DSA_KEYPAIR
            | TYPE_SM2_KEP_PUBLIC_KEY
            | TYPE_SM2_KEP_KEYPAIR
            | TYPE_SM2_PKE_PUBLIC_KEY
            | TYPE_SM2_PKE_KEYPAIR => (
                (256, 256, 1),
                &[
                    ATTR_ECC_PUBLIC_VALUE_X,
                    ATTR_ECC_PUBLIC_VALUE_Y,
                    ATTR_ECC_PRIVATE_VALUE,
                ],
            ),
            TYPE_ECDSA_PUBLIC_KEY
            | TYPE_ECDSA_KEYPAIR
            | TYPE_ECDH_PUBLIC_KEY
            | TYPE_ECDH_KEYPAIR => (
                (192, 521, 1),
                &[
                    ATTR_ECC_CURVE,
                    ATTR_ECC_PUBLIC_VALUE_X,
                    ATTR_ECC_PUBLIC_VALUE_Y,
                    ATTR_ECC_PRIVATE_VALUE,
                ],
            ),
            TYPE_ED25519_PUBLIC_KEY | TYPE_ED25519_KEYPAIR => (
                (256, 256, 1),
                &[ATTR_ED25519_PUBLIC_VALUE, ATTR_ED25519_PRIVATE_VALUE],
            ),
            TYPE_X25519_PUBLIC_KEY | TYPE_X25519_KEYPAIR => (
                (256, 256, 1),
                &[ATTR_X25519_PUBLIC_VALUE, ATTR_X25519_PRIVATE_VALUE],
            ),
            _ => return Err(Error::NOT_SUPPORTED),
        };
        Ok(Self { kind, sizes, parts })
    }

    /// Older TAs give a DES key's size without its parity bits.
    fn with_parity(&self, size: u32) -> u32 {
        match (self.kind, size) {
            (TYPE_DES | TYPE_DES3, 56 | 112 | 168) => size / 7 * 8,
            _ => size,
        }
    }

    pub fn check_size(&self, size: u32) -> Result {
        let ((least, most, step), size) = (self.sizes, self.with_parity(size));
        let fits = (least..=most).contains(&size) && size.is_multiple_of(step);
        fits.then_some(()).ok_or(Error::NOT_SUPPORTED)
    }

    /// The one part of a symmetric key, and its length at this size.
    pub fn secret(&self, size: u32) -> Option<(u32, usize)> {
        match self.parts {
            &[id] => Some((id, self.with_parity(size) as usize / 8)),
            _ => None,
        }
    }

    /// Checks that these parts make a key, and gives its size.
    pub fn measure(&self, parts: Parts, max_size: u32) -> Result<u32> {
        let is_public = self.parts.len() > 1 && self.kind & TYPE_FLAG_PAIR == 0;
        let has_factors = self.kind == TYPE_RSA_KEYPAIR && parts.0.len() > self.parts.len();
        let is_chosen = |&&id: &&u32| self.kind == TYPE_DH_KEYPAIR && parts.find(id).is_some();
        let mut wanted = (self.parts.iter())
            .filter(|&id| !is_public || id & ATTR_FLAG_PUBLIC != 0)
            .chain(RSA_FACTORS.iter().filter(|_| has_factors))
            .chain(DH_OPTIONS.iter().filter(is_chosen));
        if wanted.clone().count() != parts.0.len() || !wanted.all(|&id| parts.find(id).is_some()) {
            return Err(Error::ITEM_NOT_FOUND);
        }
        if let [secret] = parts.0
            && !is_public
        {
            let bits_in_byte = if self.with_parity(max_size) == max_size {
                8
            } else {
                7
            };
            return Ok(secret.bytes.len() as u32 * bits_in_byte);
        }
        let bits = crypto::measure_pair(self.kind, parts)?;
        // A modulus that is a few bits short counts as whole bytes, as on OP-TEE.
        Ok(match self.kind | TYPE_FLAG_PAIR {
            TYPE_RSA_KEYPAIR | TYPE_DSA_KEYPAIR | TYPE_DH_KEYPAIR => {
                bits.next_multiple_of(8).min(max_size.max(bits))
            }
            _ => bits,
        })
    }
}
