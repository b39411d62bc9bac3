//! Keys and sealed data: their secrets, and the check that those match their public areas.

use alloc::vec::Vec;

use crate::Secret;
use crate::algorithm::{MAX_COORDINATE, id};
use crate::code::{Blame, Code, Rejected, Result, require};
use crate::handle;
use crate::hash::{Hash, same};
use crate::platform::{Crypto, RsaKey};
use crate::public::{Attributes, Kind, Public};
use crate::wire::{MAX_RSA, MAX_SEALED, Reader, Writer, without_trailing_zeros};

/// What an exponent of zero stands for.
pub(crate) const DEFAULT_EXPONENT: u32 = 65537;

/// `TPMT_SENSITIVE`.
#[derive(Clone, PartialEq)]
pub(crate) struct Sensitive {
    pub kind: u16,
    pub auth: Secret,
    /// Protects a parent's children, or hides a symmetric object's secret in its `unique`.
    pub seed: Secret,
    /// A prime, a scalar, a key or sealed data.
    pub value: Secret,
}

impl Sensitive {
    pub fn read_area(reader: &mut Reader) -> Result<Self> {
        let kind = Kind::read_id(reader)?;
        let (auth, seed) = (reader.auth()?, reader.digest()?);
        let value = reader.sized(match kind {
            id::RSA => MAX_RSA / 2 * 5,
            id::ECC => MAX_COORDINATE,
            id::KEYED_HASH => MAX_SEALED,
            _ => 32,
        })?;
        Ok(Self {
            kind,
            auth: auth.to_vec().into(),
            seed: seed.to_vec().into(),
            value: value.to_vec().into(),
        })
    }

    /// `TPM2B_SENSITIVE`, which may be empty.
    pub fn read(reader: &mut Reader) -> Result<Option<Self>> {
        (!reader.skip(0))
            .then(|| reader.nested(Self::read_area))
            .transpose()
    }

    /// `TPM2B_SENSITIVE`. The password is padded, so that a blob's size does not show its length.
    pub fn to_bytes(&self, public: &Public) -> Secret {
        let padding = public.digest_size().saturating_sub(self.auth.len());
        let mut bytes = Secret::default();
        bytes.nested(|out| {
            out.u16(self.kind);
            out.nested(|out| _ = out.bytes(&self.auth).bytes(&[0; 64][..padding]));
            out.sized(&self.seed).sized(&self.value);
        });
        bytes
    }

    /// The `unique` of a symmetric object that has this secret.
    pub fn unique(&self, public: &Public, hash: Hash) -> Vec<u8> {
        match public.is(Attributes::RESTRICTED | Attributes::DECRYPT) {
            true => hash.hmac(&self.seed, &[&self.value]),
            false => hash.digest(&[&self.seed, &self.value]),
        }
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Object {
    pub public: Public,
    pub sensitive: Option<Sensitive>,
    pub name: Vec<u8>,
    pub qualified_name: Vec<u8>,
    pub hierarchy: u32,
    /// It came from `LoadExternal`, so others may know its secrets.
    pub is_external: bool,
    /// It or an ancestor has `ST_CLEAR`.
    pub is_st_clear: bool,
}

/// Where an object is loaded.
#[derive(Clone, Copy)]
pub(crate) enum Parent<'a> {
    Hierarchy(u32),
    Key(&'a Object),
    /// In this hierarchy, under no key.
    External(u32),
}

impl Object {
    pub fn new(public: Public, sensitive: Option<Sensitive>, parent: Parent) -> Self {
        let name = public.name();
        let qualify = |parent: &[u8]| {
            let qualified = public.hash.map(|hash| hash.tagged(&[parent, &name]));
            qualified.unwrap_or_default()
        };
        let (hierarchy, qualified_name, inherits_st_clear) = match parent {
            Parent::Hierarchy(handle) => (handle, qualify(&handle.to_be_bytes()), false),
            Parent::Key(key) => (key.hierarchy, qualify(&key.qualified_name), key.is_st_clear),
            Parent::External(hierarchy) => (hierarchy, name.clone(), false),
        };
        Self {
            is_st_clear: inherits_st_clear || public.is(Attributes::ST_CLEAR),
            is_external: matches!(parent, Parent::External(_)),
            public,
            sensitive,
            name,
            qualified_name,
            hierarchy,
        }
    }

    /// Reads what [`write`](Self::write) wrote. Persistent objects are stored in this form.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let public = Public::read_external(reader)?;
        Ok(Self {
            name: public.name(),
            public,
            sensitive: Sensitive::read(reader)?,
            qualified_name: reader.data()?.to_vec(),
            hierarchy: handle::read_hierarchy(reader)?,
            is_external: reader.flag()?,
            is_st_clear: reader.flag()?,
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.sized(&self.public.to_bytes());
        match &self.sensitive {
            Some(sensitive) => out.bytes(&sensitive.to_bytes(&self.public)),
            None => out.u16(0),
        };
        out.sized(&self.qualified_name).u32(self.hierarchy);
        out.flag(self.is_external).flag(self.is_st_clear);
    }

    pub fn auth(&self) -> &[u8] {
        let auth = self.sensitive.as_ref().map(|secrets| &secrets.auth[..]);
        without_trailing_zeros(auth.unwrap_or_default())
    }

    /// Its prime, scalar, key or data, if more than its public area is loaded.
    pub fn secret(&self) -> Result<&[u8]> {
        Ok(&self.sensitive.as_ref().ok_or(Code::KEY)?.value)
    }

    pub fn rsa_key(&self) -> Option<RsaKey<'_>> {
        rsa_key(&self.public, self.secret().unwrap_or_default())
    }

    /// The seed that protects its children, if it can have any.
    pub fn storage_seed(&self) -> Option<&[u8]> {
        let is_parent = self.public.is_storage() && self.public.kind != Kind::KeyedHash;
        let sensitive = self.sensitive.as_ref()?;
        (is_parent && !self.is_external).then_some(&sensitive.seed)
    }
}

pub(crate) fn rsa_key<'a>(public: &'a Public, prime: &'a [u8]) -> Option<RsaKey<'a>> {
    let Kind::Rsa { exponent, .. } = public.kind else {
        return None;
    };
    Some(RsaKey {
        modulus: &public.unique,
        exponent: if exponent == 0 {
            DEFAULT_EXPONENT
        } else {
            exponent
        },
        prime,
    })
}

/// Checks the parts of an object that was made elsewhere. They are the command's parameters
/// `in_public` and `in_sensitive`.
pub(crate) fn check_parts(
    crypto: &mut dyn Crypto,
    (public, in_public): (&Public, usize),
    (sensitive, in_sensitive): (Option<&Sensitive>, usize),
) -> Result {
    if let Some(sensitive) = sensitive {
        let fits = |part: &[u8]| public.hash.is_none_or(|hash| part.len() <= hash.size());
        require(fits(&sensitive.seed), Code::KEY_SIZE)
            .and(require(sensitive.kind == public.kind.id(), Code::TYPE))
            .and(require(fits(&sensitive.auth), Code::SIZE))
            .in_parameter(in_sensitive)?;
    }
    check_public_key(crypto, public, sensitive.is_some()).in_parameter(in_public)?;
    let Some(sensitive) = sensitive else {
        return Ok(());
    };
    let (value, wrong_size) = (&sensitive.value, Code::KEY_SIZE.parameter(in_sensitive));
    match public.kind {
        Kind::Rsa { size, .. } => {
            require(value.len() == size / 2 && value[0] >= 0x80, wrong_size)?;
            let key = rsa_key(public, value).ok_or(Code::FAILURE)?;
            (crypto.rsa_check(key)).if_rejected(Code::BINDING)?;
        }
        Kind::Ecc { curve, .. } => {
            let scalar = curve.scalar(value).ok_or(Code::KEY_SIZE)?;
            if public.hash.is_some() {
                let point = crypto.ecc_multiply(curve, &scalar, None)?;
                require(curve.point(&public.point) == Ok(point), Code::BINDING)?;
            }
        }
        Kind::KeyedHash | Kind::Cipher => {
            require(is_symmetric_key(public, value), wrong_size)?;
            if let Some(hash) = public.hash {
                require(sensitive.seed.len() == hash.size(), wrong_size)?;
                let unique = sensitive.unique(public, hash);
                require(same(&unique, &public.unique), Code::BINDING)?;
            }
        }
    }
    let has_seed = !public.is_storage() || sensitive.seed.len() >= public.digest_size() / 2;
    require(has_seed, Code::SIZE.parameter(in_sensitive))
}

fn check_public_key(crypto: &mut dyn Crypto, public: &Public, has_secret: bool) -> Result {
    let (unique, point) = (&public.unique, &public.point);
    match public.kind {
        Kind::Rsa { size, exponent } => {
            require(unique.len() == size && unique[0] >= 0x80, Code::KEY)?;
            require(exponent == 0 || exponent >= 7, Code::VALUE)
        }
        _ if has_secret => Ok(()),
        Kind::Ecc { .. } if public.hash.is_none() => Ok(()),
        Kind::Ecc { curve, .. } => {
            require(
                [point.x.len(), point.y.len()] == [curve.size(); 2],
                Code::KEY,
            )?;
            crypto.ecc_check(curve, point).if_rejected(Code::ECC_POINT)
        }
        _ => require(unique.len() == public.digest_size(), Code::KEY),
    }
}

/// Whether `value` has a size that suits a cipher or a keyed-hash object.
pub(crate) fn is_symmetric_key(public: &Public, value: &[u8]) -> bool {
    match public.cipher {
        Some(cipher) => value.len() == cipher.key_size,
        None => value.len() <= public.scheme.hash().map_or(MAX_SEALED, Hash::block_size),
    }
}
