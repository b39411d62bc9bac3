//! Making and checking a key pair of any type.

use alloc::vec::Vec;

use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result};

use super::bytes::{Random, require};
use super::dh::Dh;
use super::dsa::Dsa;
use super::rsa::{self, Rsa};
use super::{curve25519, nist, sm2};
use crate::attribute::{Attribute, Parts};

/// The parts of a new key pair.
pub fn generate_pair(
    kind: u32,
    size: u32,
    parameters: Parts,
    random: Random,
) -> Result<Vec<Attribute>> {
    match kind {
        TYPE_RSA_KEYPAIR => rsa::generate(size, parameters, random),
        TYPE_DSA_KEYPAIR => Dsa::new(parameters)?.generate(random),
        TYPE_ECDSA_KEYPAIR | TYPE_ECDH_KEYPAIR => {
            nist::curve(parameters)?.generate(parameters, random)
        }
        TYPE_DH_KEYPAIR => Dh::new(parameters)?.generate(size, random),
        TYPE_SM2_DSA_KEYPAIR | TYPE_SM2_KEP_KEYPAIR | TYPE_SM2_PKE_KEYPAIR => sm2::generate(random),
        TYPE_ED25519_KEYPAIR => curve25519::generate_signer(random),
        TYPE_X25519_KEYPAIR => curve25519::generate_exchanger(random),
        _ => Err(Error::BAD_PARAMETERS),
    }
}

/// Checks the numbers of a key pair or a public key as far as is quick, and gives its size in bits.
pub fn measure_pair(kind: u32, key: Parts) -> Result<u32> {
    match kind | TYPE_FLAG_PAIR {
        TYPE_RSA_KEYPAIR => Ok(Rsa::new(key)?.bits()),
        TYPE_DSA_KEYPAIR => Ok(Dsa::new(key)?.bits()),
        TYPE_ECDSA_KEYPAIR | TYPE_ECDH_KEYPAIR => nist::curve(key)?.measure(key),
        TYPE_DH_KEYPAIR => Dh::new(key)?.measure(),
        TYPE_SM2_DSA_KEYPAIR | TYPE_SM2_KEP_KEYPAIR | TYPE_SM2_PKE_KEYPAIR => sm2::measure(key),
        _ => require(key.0.iter().all(|part| part.bytes.len() == 32)).map(|()| 256),
    }
}
