//! Ciphers, curves and schemes, as commands name them.

use alloc::vec::Vec;

use hex_literal::hex;
use subtle::{Choice, ConstantTimeEq, ConstantTimeLess};

use crate::Secret;
use crate::code::{Code, Result, require};
use crate::hash::Hash;
use crate::platform::Point;
use crate::wire::{Reader, Writer};

/// Values of `TPM_ALG_ID`.
pub(crate) mod id {
    pub const RSA: u16 = 0x01;
    pub const HMAC: u16 = 0x05;
    pub const AES: u16 = 0x06;
    pub const MGF1: u16 = 0x07;
    pub const KEYED_HASH: u16 = 0x08;
    pub const XOR: u16 = 0x0a;
    pub const NULL: u16 = 0x10;
    pub const RSASSA: u16 = 0x14;
    pub const RSAES: u16 = 0x15;
    pub const RSAPSS: u16 = 0x16;
    pub const OAEP: u16 = 0x17;
    pub const ECDSA: u16 = 0x18;
    pub const ECDH: u16 = 0x19;
    pub const ECDAA: u16 = 0x1a;
    pub const KDF_56A: u16 = 0x20;
    pub const KDF_108: u16 = 0x22;
    pub const ECC: u16 = 0x23;
    pub const SYMCIPHER: u16 = 0x25;
}

pub(crate) const AES_BLOCK: usize = 16;

/// A block cipher's mode. Its value is its `TPM_ALG_ID`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(u16)]
pub enum Mode {
    /// Counter.
    Ctr = 0x40,
    /// Output feedback.
    Ofb,
    /// Cipher block chaining.
    Cbc,
    /// Cipher feedback.
    Cfb,
    /// Electronic codebook.
    Ecb,
}

impl Mode {
    pub(crate) const ALL: [Self; 5] = [Self::Ctr, Self::Ofb, Self::Cbc, Self::Cfb, Self::Ecb];

    pub(crate) fn read_or_null(reader: &mut Reader) -> Result<Option<Self>> {
        let id = reader.u16()?;
        let mode = Self::ALL.into_iter().find(|&mode| mode as u16 == id);
        require(mode.is_some() || id == id::NULL, Code::MODE).map(|()| mode)
    }
}

/// `TPMT_SYM_DEF_OBJECT`, when it is not null.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Aes {
    pub key_size: usize,
    pub mode: Option<Mode>,
}

impl Aes {
    pub fn read(reader: &mut Reader) -> Result<Self> {
        require(reader.u16()? == id::AES, Code::SYMMETRIC)?;
        let bits = reader.u16()?;
        require(matches!(bits, 128 | 256), Code::VALUE)?;
        Ok(Self {
            key_size: usize::from(bits / 8),
            mode: Mode::read_or_null(reader)?,
        })
    }

    pub fn read_or_null(reader: &mut Reader) -> Result<Option<Self>> {
        (!reader.skip(id::NULL))
            .then(|| Self::read(reader))
            .transpose()
    }

    pub fn write(aes: Option<Self>, out: &mut Vec<u8>) {
        match aes {
            None => out.u16(id::NULL),
            Some(Self { key_size, mode }) => (out.u16(id::AES).u16(key_size as u16 * 8))
                .u16(mode.map_or(id::NULL, |mode| mode as u16)),
        };
    }
}

/// An elliptic curve. Its value is its `TPM_ECC_CURVE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(u16)]
pub enum Curve {
    /// NIST P-256.
    P256 = 3,
    /// NIST P-384.
    P384 = 4,
}

impl Curve {
    pub(crate) const ALL: [Self; 2] = [Self::P256, Self::P384];

    /// The bytes in a scalar or a coordinate.
    pub const fn size(self) -> usize {
        match self {
            Self::P256 => 32,
            Self::P384 => 48,
        }
    }

    pub(crate) fn read(reader: &mut Reader) -> Result<Self> {
        let id = reader.u16()?;
        let known = Self::ALL.into_iter().find(|&curve| curve as u16 == id);
        known.ok_or(Code::CURVE)
    }

    /// The prime, `a`, `b`, the generator's `x` and `y`, and the order.
    pub(crate) fn parameters(self) -> [&'static [u8]; 6] {
        match self {
            Self::P256 => [
                &hex!("ffffffff00000001000000000000000000000000ffffffffffffffffffffffff"),
                &hex!("ffffffff00000001000000000000000000000000fffffffffffffffffffffffc"),
                &hex!("5ac635d8aa3a93e7b3ebbd55769886bc651d06b0cc53b0f63bce3c3e27d2604b"),
                &hex!("6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"),
                &hex!("4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"),
                &hex!("ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551"),
            ],
            Self::P384 => [
                &hex!("ffffffffffffffffffffffffffffffffffffffffffffffff"
                      "fffffffffffffffeffffffff0000000000000000ffffffff"),
                &hex!("ffffffffffffffffffffffffffffffffffffffffffffffff"
                      "fffffffffffffffeffffffff0000000000000000fffffffc"),
                &hex!("b3312fa7e23ee7e4988e056be3f82d19181d9c6efe814112"
                      "0314088f5013875ac656398d8a2ed19d2a85c8edd3ec2aef"),
                &hex!("aa87ca22be8b05378eb1c71ef320ad746e1d3b628ba79b98"
                      "59f741e082542a385502f25dbf55296c3a545e3872760ab7"),
                &hex!("3617de4a96262c6f5d9e98bf9292dc29f8f41dbd289a147c"
                      "e9da3113b5f0b8c00a60b1ce1d7e819d7a431d7c90ea0e5f"),
                &hex!("ffffffffffffffffffffffffffffffffffffffffffffffff"
                      "c7634d81f4372ddf581a0db248b0a77aecec196accc52973"),
            ],
        }
    }

    /// A number at the curve's size, if it fits.
    pub(crate) fn widen(self, number: &[u8]) -> Option<Secret> {
        let (spare, number) = number.split_at(number.len().saturating_sub(self.size()));
        let mut wide = Secret::new(alloc::vec![0; self.size()]);
        wide[self.size() - number.len()..].copy_from_slice(number);
        spare.iter().all(|&byte| byte == 0).then_some(wide)
    }

    /// A private key at the curve's size, if it is above zero and below the order.
    pub(crate) fn scalar(self, number: &[u8]) -> Option<Secret> {
        let (scalar, [.., order]) = (self.widen(number)?, self.parameters());
        let (mut is_below, mut is_zero) = (Choice::from(0), Choice::from(1));
        for (byte, limit) in scalar.iter().zip(order).rev() {
            is_below = byte.ct_lt(limit) | byte.ct_eq(limit) & is_below;
            is_zero &= byte.ct_eq(&0);
        }
        bool::from(is_below & !is_zero).then_some(scalar)
    }

    pub(crate) fn point(self, point: &Point) -> Result<Point> {
        let (x, y) = (self.widen(&point.x).zip(self.widen(&point.y))).ok_or(Code::ECC_POINT)?;
        Ok(Point { x, y })
    }
}

/// The most bytes that a command may give for a coordinate or a scalar.
pub(crate) const MAX_COORDINATE: usize = 80;

impl Point {
    pub(crate) fn read(reader: &mut Reader) -> Result<Self> {
        Ok(Self {
            x: reader.sized(MAX_COORDINATE)?.to_vec().into(),
            y: reader.sized(MAX_COORDINATE)?.to_vec().into(),
        })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.sized(&self.x).sized(&self.y);
    }
}

/// A way to sign, to encrypt or to derive.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scheme {
    Null,
    Hmac(Hash),
    /// With the id of a key derivation.
    Xor(Hash, u16),
    RsaSsa(Hash),
    RsaEs,
    RsaPss(Hash),
    Oaep(Hash),
    Ecdsa(Hash),
    Ecdh(Hash),
    /// With the counter that `Commit` gave.
    Ecdaa(Hash, u16),
    Kdf(u16, Hash),
}

const KDFS: [u16; 3] = [id::MGF1, id::KDF_56A, id::KDF_108];

impl Scheme {
    /// Reads the null scheme or one of `allowed`, and gives `otherwise` for the rest.
    pub fn read(reader: &mut Reader, allowed: &[u16], otherwise: Code) -> Result<Self> {
        let id = reader.u16()?;
        require(id == id::NULL || allowed.contains(&id), otherwise)?;
        Ok(match id {
            id::NULL => Self::Null,
            id::HMAC => Self::Hmac(Hash::read(reader)?),
            id::XOR => {
                let (hash, kdf) = (Hash::read(reader)?, reader.u16()?);
                require(kdf == id::NULL || KDFS.contains(&kdf), Code::KDF)?;
                Self::Xor(hash, kdf)
            }
            id::RSASSA => Self::RsaSsa(Hash::read(reader)?),
            id::RSAES => Self::RsaEs,
            id::RSAPSS => Self::RsaPss(Hash::read(reader)?),
            id::OAEP => Self::Oaep(Hash::read(reader)?),
            id::ECDSA => Self::Ecdsa(Hash::read(reader)?),
            id::ECDH => Self::Ecdh(Hash::read(reader)?),
            id::ECDAA => Self::Ecdaa(Hash::read(reader)?, reader.u16()?),
            kdf => Self::Kdf(kdf, Hash::read(reader)?),
        })
    }

    pub fn read_signing(reader: &mut Reader) -> Result<Self> {
        let allowed = [id::HMAC, id::RSASSA, id::RSAPSS, id::ECDSA, id::ECDAA];
        Self::read(reader, &allowed, Code::SCHEME)
    }

    pub fn read_kdf(reader: &mut Reader) -> Result<Self> {
        Self::read(reader, &KDFS, Code::KDF)
    }

    fn parts(self) -> (u16, Option<Hash>) {
        match self {
            Self::Null => (id::NULL, None),
            Self::Hmac(hash) => (id::HMAC, Some(hash)),
            Self::Xor(hash, _) => (id::XOR, Some(hash)),
            Self::RsaSsa(hash) => (id::RSASSA, Some(hash)),
            Self::RsaEs => (id::RSAES, None),
            Self::RsaPss(hash) => (id::RSAPSS, Some(hash)),
            Self::Oaep(hash) => (id::OAEP, Some(hash)),
            Self::Ecdsa(hash) => (id::ECDSA, Some(hash)),
            Self::Ecdh(hash) => (id::ECDH, Some(hash)),
            Self::Ecdaa(hash, _) => (id::ECDAA, Some(hash)),
            Self::Kdf(kdf, hash) => (kdf, Some(hash)),
        }
    }

    pub fn id(self) -> u16 {
        self.parts().0
    }

    pub fn hash(self) -> Option<Hash> {
        self.parts().1
    }

    pub fn write(self, out: &mut Vec<u8>) {
        let (id, hash) = self.parts();
        out.u16(id);
        if let Some(hash) = hash {
            out.u16(hash as u16);
        }
        if let Self::Xor(_, detail) | Self::Ecdaa(_, detail) = self {
            out.u16(detail);
        }
    }

    pub fn signs(self) -> bool {
        matches!(
            self,
            Self::Hmac(_) | Self::RsaSsa(_) | Self::RsaPss(_) | Self::Ecdsa(_) | Self::Ecdaa(..)
        )
    }

    pub fn is_anonymous(self) -> bool {
        matches!(self, Self::Ecdaa(..))
    }

    /// The scheme to use when a key has `self` and a command asks for `asked`, unless they clash.
    pub fn choose(self, asked: Self) -> Option<Self> {
        match (self, asked) {
            // Only the command can name the nonce.
            (Self::Ecdaa(own, _), Self::Ecdaa(hash, _)) if own == hash => Some(asked),
            (Self::Ecdaa(..), _) => None,
            (Self::Null, scheme) | (scheme, Self::Null) => Some(scheme),
            _ => (self == asked).then_some(self),
        }
    }
}
