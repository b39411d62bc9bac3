//! An object's public area (`TPMT_PUBLIC`), and the rules that make one consistent.

use alloc::vec::Vec;

use crate::algorithm::{Aes, Curve, Scheme, id};
use crate::code::{Code, Result, require};
use crate::hash::Hash;
use crate::platform::Point;
use crate::wire::{Reader, Writer, written};

bitflags::bitflags! {
    /// `TPMA_OBJECT`.
    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct Attributes: u32 {
        const FIXED_TPM = 1 << 1;
        const ST_CLEAR = 1 << 2;
        const FIXED_PARENT = 1 << 4;
        const SENSITIVE_DATA_ORIGIN = 1 << 5;
        const USER_WITH_AUTH = 1 << 6;
        const ADMIN_WITH_POLICY = 1 << 7;
        const NO_DA = 1 << 10;
        const ENCRYPTED_DUPLICATION = 1 << 11;
        const RESTRICTED = 1 << 16;
        const DECRYPT = 1 << 17;
        const SIGN = 1 << 18;
        const X509_SIGN = 1 << 19;
    }
}

/// An object's type, with the parameters that only it has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Rsa { size: usize, exponent: u32 },
    Ecc { curve: Curve, kdf: Scheme },
    KeyedHash,
    Cipher,
}

impl Kind {
    pub fn read_id(reader: &mut Reader) -> Result<u16> {
        let id = reader.u16()?;
        let known = [id::RSA, id::ECC, id::KEYED_HASH, id::SYMCIPHER];
        require(known.contains(&id), Code::TYPE).map(|()| id)
    }

    pub fn id(self) -> u16 {
        match self {
            Self::Rsa { .. } => id::RSA,
            Self::Ecc { .. } => id::ECC,
            Self::KeyedHash => id::KEYED_HASH,
            Self::Cipher => id::SYMCIPHER,
        }
    }

    pub fn is_asymmetric(self) -> bool {
        matches!(self, Self::Rsa { .. } | Self::Ecc { .. })
    }
}

/// Reads the `TPMU_PUBLIC_PARMS` of the type `id`.
pub(crate) fn read_parameters(id: u16, reader: &mut Reader) -> Result<(Kind, Option<Aes>, Scheme)> {
    Ok(match id {
        id::RSA => {
            let cipher = Aes::read_or_null(reader)?;
            let schemes = [id::RSASSA, id::RSAES, id::RSAPSS, id::OAEP];
            let scheme = Scheme::read(reader, &schemes, Code::VALUE)?;
            let bits = reader.u16()?;
            require(matches!(bits, 1024 | 2048 | 3072), Code::VALUE)?;
            let (size, exponent) = (usize::from(bits / 8), reader.u32()?);
            (Kind::Rsa { size, exponent }, cipher, scheme)
        }
        id::ECC => {
            let cipher = Aes::read_or_null(reader)?;
            let scheme = Scheme::read(reader, &[id::ECDSA, id::ECDH, id::ECDAA], Code::SCHEME)?;
            let (curve, kdf) = (Curve::read(reader)?, Scheme::read_kdf(reader)?);
            (Kind::Ecc { curve, kdf }, cipher, scheme)
        }
        id::KEYED_HASH => {
            let scheme = Scheme::read(reader, &[id::HMAC, id::XOR], Code::VALUE)?;
            (Kind::KeyedHash, None, scheme)
        }
        _ => (Kind::Cipher, Some(Aes::read(reader)?), Scheme::Null),
    })
}

#[derive(Clone, PartialEq)]
pub(crate) struct Public {
    pub kind: Kind,
    /// The name's algorithm. Only an external object may have none.
    pub hash: Option<Hash>,
    pub attributes: Attributes,
    pub policy: Vec<u8>,
    pub cipher: Option<Aes>,
    pub scheme: Scheme,
    /// A modulus, or a digest of a symmetric object's secret.
    pub unique: Vec<u8>,
    /// Takes the place of `unique` in an ECC key.
    pub point: Point,
}

impl Public {
    /// `TPM2B_PUBLIC`.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        reader.nested(|reader| Self::read_area(reader, false))
    }

    /// `TPM2B_PUBLIC+`.
    pub fn read_external(reader: &mut Reader) -> Result<Self> {
        reader.nested(|reader| Self::read_area(reader, true))
    }

    pub fn read_area(reader: &mut Reader, may_be_nameless: bool) -> Result<Self> {
        let (id, hash) = (Kind::read_id(reader)?, Hash::read_or_null(reader)?);
        require(hash.is_some() || may_be_nameless, Code::HASH)?;
        let attributes = Attributes::from_bits(reader.u32()?).ok_or(Code::RESERVED_BITS)?;
        let policy = reader.digest()?.to_vec();
        let (kind, cipher, scheme) = read_parameters(id, reader)?;
        let (unique, point) = match kind {
            Kind::Rsa { .. } => (reader.block()?.to_vec(), Point::default()),
            Kind::Ecc { .. } => (Vec::new(), Point::read(reader)?),
            _ => (reader.digest()?.to_vec(), Point::default()),
        };
        Ok(Self {
            kind,
            hash,
            attributes,
            policy,
            cipher,
            scheme,
            unique,
            point,
        })
    }

    /// `TPMT_PUBLIC`.
    pub fn to_bytes(&self) -> Vec<u8> {
        written(|out| {
            out.u16(self.kind.id()).u16(Hash::id_or_null(self.hash));
            out.u32(self.attributes.bits()).sized(&self.policy);
            if self.kind != Kind::KeyedHash {
                Aes::write(self.cipher, out);
            }
            if self.kind != Kind::Cipher {
                self.scheme.write(out);
            }
            match self.kind {
                Kind::Rsa { size, exponent } => {
                    out.u16(size as u16 * 8).u32(exponent).sized(&self.unique);
                }
                Kind::Ecc { curve, kdf } => {
                    kdf.write(out.u16(curve as u16));
                    self.point.write(out);
                }
                _ => _ = out.sized(&self.unique),
            }
        })
    }

    pub fn name(&self) -> Vec<u8> {
        let name = self.hash.map(|hash| hash.tagged(&[&self.to_bytes()]));
        name.unwrap_or_default()
    }

    pub fn digest_size(&self) -> usize {
        self.hash.map_or(0, Hash::size)
    }

    /// Whether it has all of these attributes.
    pub fn is(&self, attributes: Attributes) -> bool {
        self.attributes.contains(attributes)
    }

    /// Whether its attributes are those of a key that protects other objects.
    pub fn is_storage(&self) -> bool {
        self.is(Attributes::RESTRICTED | Attributes::DECRYPT) && !self.is(Attributes::SIGN)
    }

    /// Whether it is an RSA or ECC key to which objects and credentials can be sent.
    pub fn is_asymmetric_storage(&self) -> bool {
        self.is_storage() && self.kind.is_asymmetric()
    }

    /// Checks a template, with which a client gave or did not give the secret.
    pub fn check_template(&self, parent: Option<&Self>, has_data: bool) -> Result {
        use Attributes as A;
        let is_generated = self.is(A::SENSITIVE_DATA_ORIGIN);
        let has_any = |attributes| self.attributes.intersects(attributes);
        // A primary key may have both: the data then enters its derivation.
        let has_one_origin = match is_generated {
            true => !has_data || parent.is_none(),
            false => has_data,
        };
        let origin_suits = match self.kind {
            Kind::Rsa { .. } | Kind::Ecc { .. } => is_generated,
            Kind::KeyedHash if !has_any(A::SIGN | A::DECRYPT) && is_generated => false,
            _ => {
                is_generated || !self.is(A::RESTRICTED) || !has_any(A::FIXED_PARENT | A::FIXED_TPM)
            }
        };
        require(has_one_origin && origin_suits, Code::ATTRIBUTES)?;
        self.check(parent)
    }

    /// Checks the attributes and schemes of a whole object, under `parent` or else a hierarchy.
    pub fn check(&self, parent: Option<&Self>) -> Result {
        use Attributes as A;
        let hash = self.hash.ok_or(Code::HASH)?;
        require([0, hash.size()].contains(&self.policy.len()), Code::SIZE)?;
        let duplication_suits = match parent.filter(|parent| !parent.is(A::FIXED_TPM)) {
            None => self.is(A::FIXED_TPM) == self.is(A::FIXED_PARENT),
            Some(movable) => {
                !self.is(A::FIXED_TPM)
                    && self.is(A::ENCRYPTED_DUPLICATION) == movable.is(A::ENCRYPTED_DUPLICATION)
            }
        };
        let use_suits = self.is(A::SIGN) != self.is(A::DECRYPT)
            || !self.is(A::RESTRICTED) && (self.is(A::SIGN) || self.kind == Kind::KeyedHash);
        let is_contradictory = self.is(A::FIXED_TPM | A::ENCRYPTED_DUPLICATION);
        require(
            duplication_suits && use_suits && !is_contradictory,
            Code::ATTRIBUTES,
        )?;
        self.check_schemes(parent)
    }

    pub fn check_schemes(&self, parent: Option<&Self>) -> Result {
        use Attributes as A;
        let (is_null, is_restricted) = (self.scheme == Scheme::Null, self.is(A::RESTRICTED));
        let suits = match (self.kind, self.is(A::SIGN), self.is(A::DECRYPT)) {
            (Kind::Cipher, ..) => true,
            (_, true, true) | (_, false, false) => is_null,
            (Kind::KeyedHash, true, _) => self.scheme.signs(),
            (Kind::KeyedHash, ..) => {
                matches!(self.scheme, Scheme::Xor(_, kdf) if !is_restricted || kdf == id::KDF_108)
            }
            (_, true, _) => self.scheme.signs() || is_null && !is_restricted,
            _ => is_null || !is_restricted && !self.scheme.signs(),
        };
        require(suits, Code::SCHEME)?;
        let protects = self.is(A::RESTRICTED | A::DECRYPT);
        if self.kind.is_asymmetric() {
            require(protects || self.cipher.is_none(), Code::SYMMETRIC)?;
        }
        if let Kind::Ecc { kdf, .. } = self.kind {
            require(kdf == Scheme::Null, Code::KDF)?;
        }
        if protects && self.kind != Kind::KeyedHash {
            require(self.cipher.is_some(), Code::SYMMETRIC)?;
            // A parent that cannot be moved by itself must be as strong as its own.
            if let Some(parent) = parent.filter(|_| self.is(A::FIXED_PARENT)) {
                require(self.hash == parent.hash, Code::HASH)?;
                require(self.cipher == parent.cipher, Code::SYMMETRIC)?;
            }
        }
        Ok(())
    }
}
