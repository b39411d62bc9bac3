//! A caller's half of a session.

use hmac::{Hmac, Mac};
use ravelin_tpm::{Crypto, Curve, Direction, Hash, Mode, Padding, RsaKey};

use super::{Bytes, alg};
use crate::Host;
use crate::crypto::with_hash;
use crate::keys::{RSA_MODULUS, known_scalar, public_point};

pub const NONCE: &[u8] = b"the caller's nonce";

/// How to start a session.
#[derive(Clone)]
pub struct Start {
    /// `TPM_SE`: 0 for HMAC, 1 for a policy, 3 for a trial.
    pub kind: u8,
    /// Its hash.
    pub hash: Hash,
    /// `TPMT_SYM_DEF`.
    pub cipher: Vec<u16>,
    /// The handle and password to bind it to.
    pub bind: Option<(u32, Vec<u8>)>,
    /// The handle and type of a [known](crate::keys::Template::known) key to salt it with.
    pub salt: Option<(u32, u16)>,
}

impl Start {
    /// With SHA-256 and AES, neither bound nor salted.
    pub fn new(kind: u8) -> Self {
        Self {
            kind,
            hash: Hash::Sha256,
            cipher: crate::keys::AES_CFB.to_vec(),
            bind: None,
            salt: None,
        }
    }

    /// The salt, and what the TPM is sent for it.
    pub(super) fn salt(&self) -> (Vec<u8>, Vec<u8>) {
        let (mut host, label) = (Host::new(0, &[]), b"SECRET\0");
        match self.salt {
            None => Default::default(),
            Some((_, alg::RSA)) => {
                let key = RsaKey {
                    modulus: &RSA_MODULUS,
                    exponent: 65537,
                    prime: &[],
                };
                let block = host.rsa_encrypt(key, Padding::Oaep(Hash::Sha256, label), &[9; 32]);
                (vec![9; 32], block.unwrap())
            }
            Some(_) => {
                let mut multiply = |by: &[u8], at| host.ecc_multiply(Curve::P256, by, at).unwrap();
                let (own, key) = (
                    multiply(&[9; 32], None),
                    multiply(&known_scalar(Curve::P256), None),
                );
                let z = multiply(&[9; 32], Some(&key));
                let salt = Hash::Sha256.digest(&[&[0, 0, 0, 1], &z.x, label, &own.x, &key.x]);
                (salt, public_point(Curve::P256, &[9; 32]).0)
            }
        }
    }
}

pub fn hmac(hash: Hash, key: &[u8], message: &[u8]) -> Vec<u8> {
    with_hash!(hash, D => {
        let mac = Hmac::<D>::new_from_slice(key).unwrap();
        mac.chain_update(message).finalize().into_bytes().to_vec()
    })
}

pub fn kdfa(hash: Hash, key: &[u8], label: &str, context: [&[u8]; 2], size: usize) -> Vec<u8> {
    let block = |count| {
        let start = Bytes::new().u32(count).raw(label.as_bytes()).u8(0);
        hmac(
            hash,
            key,
            &start.raw(&context.concat()).u32(size as u32 * 8),
        )
    };
    (1..).flat_map(block).take(size).collect()
}

pub struct Session {
    pub start: Start,
    pub key: Vec<u8>,
    pub nonce: Vec<u8>,
    /// The name that its entity had when it was bound.
    pub bound_name: Option<Vec<u8>>,
}

impl Session {
    /// Leaves alone a parameter that is not whole, which the TPM will refuse.
    pub fn crypt(&self, direction: Direction, auth: &[u8], parameters: &mut [u8]) {
        let Some((size, rest)) = parameters.split_first_chunk_mut() else {
            return;
        };
        let Some(data) = rest.get_mut(..u16::from_be_bytes(*size).into()) else {
            return;
        };
        let nonces = match direction {
            Direction::Encrypt => [NONCE, &self.nonce],
            Direction::Decrypt => [&self.nonce, NONCE],
        };
        let derive = |label, size| {
            kdfa(
                self.start.hash,
                &[&self.key, auth].concat(),
                label,
                nonces,
                size,
            )
        };
        if let [alg::AES, bits, _] = self.start.cipher[..] {
            let derived = derive("CFB", usize::from(bits / 8) + 16);
            let (key, iv) = derived.split_last_chunk().unwrap();
            let mut blocks = data.to_vec();
            blocks.resize(data.len().next_multiple_of(16), 0);
            (Host::new(0, &[]).aes(key, Mode::Cfb, direction, iv, &mut blocks)).unwrap();
            data.copy_from_slice(&blocks[..data.len()]);
        } else {
            let mask = derive("XOR", data.len());
            data.iter_mut()
                .zip(mask)
                .for_each(|(byte, mask)| *byte ^= mask);
        }
    }
}
