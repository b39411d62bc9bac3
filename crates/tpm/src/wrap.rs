//! The specification's protection of secrets outside the TPM: the outer and inner wrappers, and
//! the sharing of a seed with a key's holder.

use alloc::vec::Vec;

use crate::Secret;
use crate::algorithm::{AES_BLOCK, Curve, Mode, Scheme};
use crate::code::{Code, Rejected, Result, require};
use crate::hash::{Hash, same};
use crate::object::Object;
use crate::platform::{Crypto, Direction, Padding, Point};
use crate::public::{Kind, Public};
use crate::wire::{Reader, Writer, written};

pub(crate) const ZERO_IV: [u8; AES_BLOCK] = [0; AES_BLOCK];

pub(crate) fn random(crypto: &mut dyn Crypto, size: usize) -> Result<Secret> {
    let mut bytes = Secret::new(alloc::vec![0; size]);
    crypto.random(&mut bytes)?;
    Ok(bytes)
}

/// `data` and then zeros, up to a whole number of blocks.
pub(crate) fn whole_blocks(data: &[u8]) -> Secret {
    let mut blocks = Secret::new(alloc::vec![0; data.len().next_multiple_of(AES_BLOCK)]);
    blocks[..data.len()].copy_from_slice(data);
    blocks
}

/// AES in CFB mode, on data of any size.
pub(crate) fn cfb(
    crypto: &mut dyn Crypto,
    direction: Direction,
    key: &[u8],
    iv: &[u8],
    data: &[u8],
) -> Result<Secret> {
    let (mut blocks, iv) = (whole_blocks(data), iv.try_into().or(Err(Code::VALUE))?);
    crypto.aes(key, Mode::Cfb, direction, iv, &mut blocks)?;
    blocks.truncate(data.len());
    Ok(blocks)
}

/// The keys with which a storage key protects what belongs to one name.
pub(crate) struct Outer<'a> {
    hash: Hash,
    name: &'a [u8],
    cipher_key: Secret,
    hmac_key: Secret,
}

impl<'a> Outer<'a> {
    pub fn new(protector: &Public, seed: &[u8], name: &'a [u8]) -> Result<Self> {
        let hash = protector.hash.ok_or(Code::HASH)?;
        let key_size = protector.cipher.ok_or(Code::SYMMETRIC)?.key_size;
        Ok(Self {
            hash,
            name,
            cipher_key: hash.kdfa(seed, b"STORAGE\0", [name, &[]], key_size),
            hmac_key: hash.kdfa(seed, b"INTEGRITY\0", [&[], &[]], hash.size()),
        })
    }

    /// A parent's seed is used again and again, so its blobs need an IV. A shared seed is used once.
    pub fn wrap(&self, crypto: &mut dyn Crypto, with_iv: bool, data: &[u8]) -> Result<Vec<u8>> {
        let (mut body, mut iv) = (Vec::new(), ZERO_IV);
        if with_iv {
            crypto.random(&mut iv)?;
            body.sized(&iv);
        }
        body.bytes(&cfb(
            crypto,
            Direction::Encrypt,
            &self.cipher_key,
            &iv,
            data,
        )?);
        let hmac = self.hash.hmac(&self.hmac_key, &[&body, self.name]);
        Ok(written(|out| _ = out.sized(&hmac).bytes(&body)))
    }

    pub fn unwrap(&self, crypto: &mut dyn Crypto, with_iv: bool, blob: &[u8]) -> Result<Secret> {
        let mut reader = Reader(blob);
        let hmac = reader.digest()?;
        let expected = self.hash.hmac(&self.hmac_key, &[reader.0, self.name]);
        require(same(hmac, &expected), Code::INTEGRITY)?;
        let iv = match with_iv {
            true => reader.sized(AES_BLOCK)?,
            false => &ZERO_IV,
        };
        cfb(crypto, Direction::Decrypt, &self.cipher_key, iv, reader.0)
    }
}

pub(crate) fn wrap_inner(
    crypto: &mut dyn Crypto,
    key: &[u8],
    (hash, name): (Hash, &[u8]),
    data: &[u8],
) -> Result<Secret> {
    let mut plain = Secret::default();
    plain.sized(&hash.digest(&[data, name])).bytes(data);
    cfb(crypto, Direction::Encrypt, key, &ZERO_IV, &plain)
}

pub(crate) fn unwrap_inner(
    crypto: &mut dyn Crypto,
    key: &[u8],
    (hash, name): (Hash, &[u8]),
    blob: &[u8],
) -> Result<Secret> {
    let plain = cfb(crypto, Direction::Decrypt, key, &ZERO_IV, blob)?;
    let mut reader = Reader(&plain);
    let digest = reader.digest()?;
    require(
        same(digest, &hash.digest(&[reader.0, name])),
        Code::INTEGRITY,
    )?;
    Ok(reader.0.to_vec().into())
}

/// ECDH with a new key. Gives the shared point, and the new key's public point.
pub(crate) fn ephemeral(crypto: &mut dyn Crypto, curve: Curve, peer: &Point) -> Result<[Point; 2]> {
    // The chance that two draws in a row are out of range is 2^-64.
    let scalar = match curve.scalar(&random(crypto, curve.size())?) {
        Some(scalar) => scalar,
        None => (curve.scalar(&random(crypto, curve.size())?)).ok_or(Code::FAILURE)?,
    };
    let peer = curve.point(peer).or(Err(Code::KEY))?;
    let shared = (crypto.ecc_multiply(curve, &scalar, Some(&peer))).if_rejected(Code::KEY)?;
    Ok([shared, crypto.ecc_multiply(curve, &scalar, None)?])
}

/// ECDH with a loaded key.
pub(crate) fn exchange(crypto: &mut dyn Crypto, key: &Object, peer: &Point) -> Result<Point> {
    let Kind::Ecc { curve, .. } = key.public.kind else {
        return Err(Code::KEY);
    };
    let scalar = curve.scalar(key.secret()?).ok_or(Code::KEY)?;
    (crypto.ecc_multiply(curve, &scalar, Some(&curve.point(peer)?))).if_rejected(Code::ECC_POINT)
}

/// Makes a seed, and the `TPM2B_ENCRYPTED_SECRET` from which only `key`'s holder can recover it.
pub(crate) fn share_seed(
    crypto: &mut dyn Crypto,
    key: &Object,
    label: &[u8],
) -> Result<(Secret, Vec<u8>)> {
    let hash = key.public.hash.ok_or(Code::HASH)?;
    if let Kind::Ecc { curve, .. } = key.public.kind {
        let [shared, own] = ephemeral(crypto, curve, &key.public.point)?;
        let seed = hash.kdfe(&shared.x, label, [&own.x, &key.public.point.x]);
        return Ok((seed, written(|out| own.write(out))));
    }
    let (key, seed) = (
        key.rsa_key().ok_or(Code::KEY)?,
        random(crypto, hash.size())?,
    );
    let block = crypto.rsa_encrypt(key, Padding::Oaep(hash, label), &seed);
    Ok((seed, block.if_rejected(Code::VALUE)?))
}

/// Recovers what [`share_seed`] made.
pub(crate) fn recover_seed(
    crypto: &mut dyn Crypto,
    key: &Object,
    label: &[u8],
    encrypted: &[u8],
) -> Result<Secret> {
    let Some(rsa) = key.rsa_key() else {
        let (peer, hash) = (Point::read(&mut Reader(encrypted))?, key.public.hash);
        let shared = exchange(crypto, key, &peer)?;
        return Ok((hash.ok_or(Code::HASH)?).kdfe(
            &shared.x,
            label,
            [&peer.x, &key.public.point.x],
        ));
    };
    let hash = match key.public.scheme {
        Scheme::Null => key.public.hash.ok_or(Code::SCHEME)?,
        Scheme::Oaep(hash) => hash,
        _ => return Err(Code::SCHEME),
    };
    require(encrypted.len() == rsa.modulus.len(), Code::SIZE)?;
    let seed = crypto.rsa_decrypt(rsa, Padding::Oaep(hash, label), encrypted);
    let seed = seed.if_rejected(Code::VALUE)?;
    require(seed.len() <= hash.size(), Code::VALUE).map(|()| seed)
}
