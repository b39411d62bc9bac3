//! Which `.ta` files may run.

use alloc::vec::Vec;

use ravelin_optee_abi::signed::SignedTa;
use ravelin_optee_abi::{Uuid, algorithm, object};
use sha2::{Digest, Sha256};
use zerocopy::IntoBytes;

use crate::key::{Attribute, Key};
use crate::operation::Operation;

const LARGEST_KEY: u32 = 4096;

/// The keys that may sign TAs.
#[derive(Default)]
pub struct TrustedKeys(Vec<Key>);

impl core::fmt::Debug for TrustedKeys {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(formatter, "{} trusted keys", self.0.len())
    }
}

impl TrustedKeys {
    /// Adds an RSA key, given as big-endian numbers. False if it is not a valid key.
    pub fn add(&mut self, modulus: &[u8], exponent: &[u8]) -> bool {
        let key = Key::new(object::TYPE_RSA_PUBLIC_KEY, LARGEST_KEY).and_then(|mut key| {
            key.populate(alloc::vec![
                Attribute::new(object::ATTR_RSA_MODULUS, modulus),
                Attribute::new(object::ATTR_RSA_PUBLIC_EXPONENT, exponent),
            ])?;
            Ok(key)
        });
        key.map(|key| self.0.push(key)).is_ok()
    }

    /// Checks that `file` is the TA `uuid`, as one of the keys signed it, or says why it is not.
    pub fn verify<'a>(&self, file: &'a [u8], uuid: Uuid) -> Result<SignedTa<'a>, &'static str> {
        let ta = SignedTa::parse(file).map_err(|error| error.message())?;
        let digest = digest(ta.header.as_bytes(), ta.subject.as_bytes(), ta.elf);
        if digest != ta.digest {
            return Err("it is damaged: copy it again");
        }
        let signed_by = |key: &Key| match ta.header.algorithm {
            scheme @ (algorithm::RSASSA_PKCS1_PSS_MGF1_SHA256
            | algorithm::RSASSA_PKCS1_V1_5_SHA256) => {
                Operation::new(scheme, algorithm::MODE_VERIFY, Some(key.kind))
                    .and_then(|operation| operation.verify(key, &[], &digest, ta.signature))
                    .is_ok()
            }
            _ => false,
        };
        if !self.0.iter().any(signed_by) {
            return Err("no key in board.toml signed it");
        }
        if ta.subject.uuid != uuid {
            return Err("the file holds another TA: name it after its UUID");
        }
        Ok(ta)
    }
}

fn digest(header: &[u8], subject: &[u8], elf: &[u8]) -> [u8; 32] {
    let hash = Sha256::new_with_prefix(header).chain_update(subject);
    hash.chain_update(elf).finalize().into()
}
