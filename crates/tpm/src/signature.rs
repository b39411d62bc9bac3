//! Making and checking `TPMT_SIGNATURE`s.

use alloc::vec::Vec;

use crate::algorithm::{MAX_COORDINATE, Scheme, id};
use crate::code::{Code, Rejected, Result, require};
use crate::hash::{Hash, same};
use crate::nonces::Terms;
use crate::object::Object;
use crate::platform::{Crypto, RsaScheme};
use crate::public::{Attributes, Kind};
use crate::software::ecc;
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};
use crate::wrap::random;

pub(crate) struct Signature<'a> {
    pub scheme: Scheme,
    /// The whole of it, or ECDSA's `r`.
    value: &'a [u8],
    s: &'a [u8],
}

fn padding(scheme: Scheme) -> RsaScheme {
    match scheme {
        Scheme::RsaPss(_) => RsaScheme::Pss,
        _ => RsaScheme::Pkcs1,
    }
}

impl<'a> Signature<'a> {
    pub fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let scheme = match reader.skip(id::ECDAA) {
            // A signature has no counter.
            true => Scheme::Ecdaa(Hash::read(reader)?, 0),
            false => Scheme::read_signing(reader)?,
        };
        let (value, s) = match scheme {
            Scheme::Null => return Err(Code::SCHEME),
            Scheme::Hmac(hash) => (reader.bytes(hash.size())?, &[][..]),
            Scheme::Ecdsa(_) | Scheme::Ecdaa(..) => {
                (reader.sized(MAX_COORDINATE)?, reader.sized(MAX_COORDINATE)?)
            }
            _ => (reader.block()?, &[][..]),
        };
        Ok(Self { scheme, value, s })
    }

    pub fn verify(&self, crypto: &mut dyn Crypto, key: &Object, digest: &[u8]) -> Result {
        match (key.public.kind, self.scheme) {
            (Kind::Rsa { size, .. }, Scheme::RsaSsa(hash) | Scheme::RsaPss(hash)) => {
                let sizes_suit = self.value.len() == size && digest.len() == hash.size();
                require(sizes_suit, Code::SIGNATURE)?;
                let key = key.rsa_key().ok_or(Code::KEY)?;
                (crypto.rsa_verify(key, padding(self.scheme), hash, digest, self.value))
                    .if_rejected(Code::SIGNATURE)
            }
            (Kind::Ecc { curve, .. }, Scheme::Ecdsa(_)) => {
                let parts = curve.scalar(self.value).zip(curve.scalar(self.s));
                let (r, s) = parts.ok_or(Code::SIGNATURE)?;
                let point = curve.point(&key.public.point).or(Err(Code::SIGNATURE))?;
                (crypto.ecdsa_verify(curve, &point, digest, &[&r[..], &s].concat()))
                    .if_rejected(Code::SIGNATURE)
            }
            (Kind::KeyedHash, scheme) => {
                let secret = key.secret().or(Err(Code::HANDLE))?;
                let Scheme::Hmac(hash) = scheme else {
                    return Err(Code::SCHEME);
                };
                let is_right = key.public.scheme.choose(scheme).is_some()
                    && same(self.value, &hash.hmac(secret, &[digest]));
                require(is_right, Code::SIGNATURE)
            }
            _ => Err(Code::SCHEME),
        }
    }
}

/// The scheme with which `key` signs when a command asks for `asked`. The key is that command's
/// handle `in_handle`, and the scheme its parameter `in_parameter`.
pub(crate) fn choose_scheme(
    (key, in_handle): (&Object, usize),
    (asked, in_parameter): (Scheme, usize),
) -> Result<Scheme> {
    let signs = key.public.is(Attributes::SIGN) && key.public.kind != Kind::Cipher;
    require(signs, Code::KEY.handle(in_handle))?;
    let suits = |scheme: &Scheme| {
        matches!(
            (key.public.kind, scheme),
            (Kind::Rsa { .. }, Scheme::RsaSsa(_) | Scheme::RsaPss(_))
                | (Kind::Ecc { .. }, Scheme::Ecdsa(_) | Scheme::Ecdaa(..))
                | (Kind::KeyedHash, Scheme::Hmac(_))
        )
    };
    let scheme = key.public.scheme.choose(asked).filter(suits);
    scheme.ok_or(Code::SCHEME.parameter(in_parameter))
}

pub(crate) fn sign(
    tpm: &mut Tpm,
    key: &Object,
    scheme: Scheme,
    digest: &[u8],
    out: &mut Vec<u8>,
) -> Result {
    let (crypto, secret) = (&mut tpm.platform, key.secret()?);
    out.u16(scheme.id()).u16(Hash::id_or_null(scheme.hash()));
    match (key.public.kind, scheme) {
        (Kind::Rsa { .. }, Scheme::RsaSsa(hash) | Scheme::RsaPss(hash)) => {
            let key = key.rsa_key().ok_or(Code::KEY)?;
            let signature = crypto.rsa_sign(key, padding(scheme), hash, digest);
            out.sized(&signature.if_rejected(Code::VALUE)?)
        }
        (Kind::Ecc { curve, .. }, Scheme::Ecdsa(_)) => {
            let scalar = curve.scalar(secret).ok_or(Code::KEY)?;
            let signature = crypto.ecdsa_sign(curve, &scalar, digest)?;
            let (r, s) = signature.split_at(signature.len() / 2);
            out.sized(r).sized(s)
        }
        (Kind::Ecc { curve, .. }, Scheme::Ecdaa(hash, counter)) => {
            let (scalar, signer) = (curve.scalar(secret).ok_or(Code::KEY)?, Some(&key.name[..]));
            let nonce = tpm.nonces.take(counter, Terms { curve, signer })?;
            // It keeps the caller from choosing the challenge.
            let salt = random(crypto, curve.size())?;
            let challenge = hash.digest(&[&salt, digest]);
            let s = ecc::schnorr_response(curve, &nonce, &challenge, &scalar)?;
            out.sized(&salt).sized(&s)
        }
        (Kind::KeyedHash, Scheme::Hmac(hash)) => out.bytes(&hash.hmac(secret, &[digest])),
        _ => return Err(Code::SCHEME),
    };
    Ok(())
}
