//! Which `.ta` files may run.

use alloc::vec::Vec;

use ravelin_optee_abi::signed::{Header, SignedTa, Subkey};
use ravelin_optee_abi::{Uuid, algorithm, object};
use sha2::{Digest, Sha256, Sha512};
use zerocopy::IntoBytes;

use crate::crypto::Aead;
use crate::key::{Attribute, Key};
use crate::operation::Operation;

const LARGEST_KEY: u32 = 4096;
/// In bytes, as for the keys in board.toml.
const SMALLEST_SUBKEY: usize = 256;
const MOST_SUBKEYS: usize = 8;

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

    /// Checks that `file` is the TA `uuid`, as one of the keys or its subkeys signed it, or says why
    /// it is not. An encrypted file must have been through [`decrypt`].
    pub fn verify<'a>(&self, file: &'a [u8], uuid: Uuid) -> Result<SignedTa<'a>, &'static str> {
        let ta = SignedTa::parse(file).map_err(|error| error.message())?;
        if ta.subkeys().count() > MOST_SUBKEYS {
            return Err("it has more than 8 subkeys");
        }
        let mut delegate: Option<Delegate> = None;
        for subkey in ta.subkeys() {
            let Subkey {
                header,
                digest,
                signature,
                body,
                fields,
                ..
            } = subkey;
            let signer = Delegate::signer(delegate.as_ref(), self, fields.uuid)?;
            signer.check(&header, &[body], digest, signature)?;
            if delegate.is_some_and(|parent| fields.max_depth >= parent.max_depth) {
                return Err("its chain of subkeys is longer than one of them allows");
            }
            delegate = Some(Delegate::new(&subkey)?);
        }
        let (fields, nonce, tag) = match &ta.encryption {
            Some((fields, nonce, tag)) => (fields.as_bytes(), *nonce, *tag),
            None => Default::default(),
        };
        let parts = [ta.subject.as_bytes(), fields, nonce, tag, ta.elf];
        let signer = Delegate::signer(delegate.as_ref(), self, ta.subject.uuid)?;
        signer.check(&ta.header, &parts, ta.digest, ta.signature)?;
        if ta.subject.uuid != uuid {
            return Err("the file holds another TA: name it after its UUID");
        }
        Ok(ta)
    }

    fn check(
        &self,
        header: &Header,
        parts: &[&[u8]],
        claimed: &[u8],
        signature: &[u8],
    ) -> Result<(), &'static str> {
        let hash = Sha256::new_with_prefix(header.as_bytes());
        let digest = parts.iter().fold(hash, Sha256::chain_update).finalize();
        if *digest != *claimed {
            return Err("it is damaged: copy it again");
        }
        let signed_by = |key: &Key| match header.algorithm {
            scheme @ (algorithm::RSASSA_PKCS1_PSS_MGF1_SHA256
            | algorithm::RSASSA_PKCS1_V1_5_SHA256) => {
                Operation::new(scheme, algorithm::MODE_VERIFY, Some(key.kind))
                    .and_then(|operation| operation.verify(key, &[], &digest, signature))
                    .is_ok()
            }
            _ => false,
        };
        let is_signed = self.0.iter().any(signed_by);
        is_signed
            .then_some(())
            .ok_or("no key in board.toml signed it")
    }
}

/// A verified subkey.
struct Delegate {
    key: TrustedKeys,
    /// The only UUID that it may sign in this file.
    next: Uuid,
    max_depth: u32,
}

impl Delegate {
    fn new(subkey: &Subkey) -> Result<Self, &'static str> {
        let number = |id| {
            let bytes = subkey.attribute(id).unwrap_or_default();
            &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..]
        };
        let (modulus, mut key) = (number(object::ATTR_RSA_MODULUS), TrustedKeys::default());
        let exponent = number(object::ATTR_RSA_PUBLIC_EXPONENT);
        let sizes = SMALLEST_SUBKEY..=LARGEST_KEY as usize / 8;
        if !sizes.contains(&modulus.len()) || exponent.len() > 8 || !key.add(modulus, exponent) {
            return Err("one of its subkeys is not an RSA key of 2048 to 4096 bits");
        }
        Ok(Self {
            key,
            next: match subkey.name {
                [] => subkey.fields.uuid,
                name => uuid_under(subkey.fields.uuid, name),
            },
            max_depth: subkey.fields.max_depth,
        })
    }

    /// The keys that may sign `uuid` at this point of a chain.
    fn signer<'a>(
        last: Option<&'a Self>,
        roots: &'a TrustedKeys,
        uuid: Uuid,
    ) -> Result<&'a TrustedKeys, &'static str> {
        match last {
            None => Ok(roots),
            Some(subkey) if subkey.next == uuid => Ok(&subkey.key),
            Some(_) => Err("one of its subkeys signs a UUID outside its own namespace"),
        }
    }
}

/// The UUID of a name in a subkey's namespace: RFC 4122's version 5, but with SHA-512.
pub fn uuid_under(namespace: Uuid, name: &[u8]) -> Uuid {
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
    let digest = Sha512::new_with_prefix(namespace.0)
        .chain_update(name)
        .finalize();
    let mut bytes: [u8; 16] = core::array::from_fn(|index| digest[index]);
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Uuid(bytes)
}

/// Decrypts the ELF file in an encrypted `.ta` file, in place.
pub fn decrypt(file: &mut [u8], key: &[u8; 32]) -> Result<(), &'static str> {
    const WRONG_KEY: &str = "it is damaged, or encrypted under another key";
    let ta = SignedTa::parse(file).map_err(|error| error.message())?;
    let Some((fields, nonce, tag)) = ta.encryption else {
        return Ok(());
    };
    let (algorithm::AES_GCM, Ok(tag)) = (fields.algorithm, <[u8; 16]>::try_from(tag)) else {
        return Err("it is not encrypted with AES-GCM and a 16-byte tag");
    };
    let (start, lengths) = (file.len() - ta.elf.len(), [0, ta.elf.len() as u64]);
    let no_room = |_| Err(ravelin_optee_abi::Error::OUT_OF_MEMORY);
    let cipher = Aead::new(
        fields.algorithm,
        false,
        key,
        nonce,
        tag.len(),
        lengths,
        no_room,
    );
    let mut cipher = cipher.or(Err(WRONG_KEY))?;
    cipher.update(&mut file[start..]).or(Err(WRONG_KEY))?;
    cipher.verify(&tag).or(Err(WRONG_KEY))
}
