//! Signatures, RSA encryption and ECDH.

use super::{Call, Output};
use crate::algorithm::{Curve, Scheme, id};
use crate::code::{Blame, Code, Rejected, Result, require};
use crate::handle::NULL;
use crate::hash::Hash;
use crate::object::Object;
use crate::platform::{Padding, Point};
use crate::public::{Attributes, Kind};
use crate::signature::{self, Signature, choose_scheme};
use crate::ticket::{HASH_CHECK, Ticket, VERIFIED};
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};
use crate::wrap::{ephemeral, exchange};

pub fn sign(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (digest, scheme) = (call.next(Reader::digest)?, call.next(Scheme::read_signing)?);
    let ticket = call.last(|reader| Ticket::read(reader, &[HASH_CHECK]))?;
    let key = tpm.object(call.handles[0]).ok_or(Code::KEY.handle(1))?;
    let scheme = choose_scheme((&key, 1), (scheme, 2))?;
    require(
        !key.public.is(Attributes::X509_SIGN),
        Code::ATTRIBUTES.handle(1),
    )?;
    let hash = scheme.hash().ok_or(Code::SCHEME)?;
    if key.public.is(Attributes::RESTRICTED) || !ticket.hmac.is_empty() {
        let is_checked = tpm.is_valid(&ticket, &[&(hash as u16).to_be_bytes(), digest]);
        require(is_checked, Code::TICKET.parameter(3))?;
    }
    require(digest.len() == hash.size(), Code::SIZE.parameter(1))?;
    signature::sign(tpm, &key, scheme, digest, out)
}

/// Writes the ticket that lets a restricted key sign `digest`, or else a null one.
pub fn write_hash_check(
    tpm: &Tpm,
    hierarchy: u32,
    is_safe: bool,
    (hash, digest): (Hash, &[u8]),
    out: &mut Output,
) {
    match is_safe && hierarchy != NULL {
        true => tpm.write_ticket(
            HASH_CHECK,
            hierarchy,
            &[&(hash as u16).to_be_bytes(), digest],
            out,
        ),
        false => Ticket::write_null(HASH_CHECK, out),
    }
}

pub fn verify(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (digest, signature) = (call.next(Reader::digest)?, call.last(Signature::read)?);
    let signs = |key: &Object| key.public.is(Attributes::SIGN);
    let key = tpm.object_that(call.handles[0], signs, Code::ATTRIBUTES.handle(1))?;
    signature
        .verify(&mut tpm.platform, &key, digest)
        .in_parameter(2)?;
    match key.hierarchy != NULL && key.public.hash.is_some() {
        true => tpm.write_ticket(VERIFIED, key.hierarchy, &[digest, &key.name], out),
        false => Ticket::write_null(VERIFIED, out),
    }
    Ok(())
}

pub fn rsa_encrypt(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    rsa(tpm, call, out, false)
}

pub fn rsa_decrypt(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    rsa(tpm, call, out, true)
}

fn rsa(tpm: &mut Tpm, call: &mut Call, out: &mut Output, decrypts: bool) -> Result {
    let input = call.next(Reader::block)?;
    let scheme = call.next(|reader| Scheme::read(reader, &[id::RSAES, id::OAEP], Code::VALUE))?;
    let label = call.last(Reader::data)?;
    let object = tpm.object(call.handles[0]).ok_or(Code::KEY.handle(1))?;
    let (key, public) = (object.rsa_key().ok_or(Code::KEY.handle(1))?, &object.public);
    let may = public.is(Attributes::DECRYPT) && !(decrypts && public.is(Attributes::RESTRICTED));
    require(may, Code::ATTRIBUTES.handle(1))?;
    require(
        label.last().is_none_or(|&last| last == 0),
        Code::VALUE.parameter(3),
    )?;
    let padding = match public.scheme.choose(scheme) {
        Some(Scheme::Null) => Padding::None,
        Some(Scheme::RsaEs) => Padding::Pkcs1,
        Some(Scheme::Oaep(hash)) => Padding::Oaep(hash, label),
        _ => return Err(Code::SCHEME.parameter(2)),
    };
    let output = match decrypts {
        true if input.len() != key.modulus.len() => return Err(Code::SIZE),
        true => tpm.platform.rsa_decrypt(key, padding, input),
        false => tpm
            .platform
            .rsa_encrypt(key, padding, input)
            .map(Into::into),
    };
    out.sized(&output.if_rejected(Code::VALUE)?);
    Ok(())
}

pub fn ecdh_key(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    call.none()?;
    let key = tpm.object(call.handles[0]).ok_or(Code::KEY.handle(1))?;
    let Kind::Ecc { curve, .. } = key.public.kind else {
        return Err(Code::KEY.handle(1));
    };
    let points = ephemeral(&mut tpm.platform, curve, &key.public.point);
    for point in points.map_err(|code| code.handle(1))? {
        out.nested(|out| point.write(out));
    }
    Ok(())
}

pub fn ecdh_z(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let peer = call.last(|reader| reader.nested(Point::read))?;
    let is_ecc = |key: &Object| matches!(key.public.kind, Kind::Ecc { .. });
    let key = tpm.object_that(call.handles[0], is_ecc, Code::KEY.handle(1))?;
    let may = key.public.is(Attributes::DECRYPT) && !key.public.is(Attributes::RESTRICTED);
    require(may, Code::ATTRIBUTES.handle(1))?;
    let shared = exchange(&mut tpm.platform, &key, &peer).in_parameter(1)?;
    out.nested(|out| shared.write(out));
    Ok(())
}

pub fn ecc_parameters(_: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let curve = call.last(Curve::read)?;
    out.u16(curve as u16).u16(curve.size() as u16 * 8);
    let hash = match curve {
        Curve::P256 => Hash::Sha256,
        Curve::P384 => Hash::Sha384,
    };
    Scheme::Kdf(id::KDF_56A, hash).write(out);
    Scheme::Null.write(out);
    for number in curve.parameters() {
        out.sized(number);
    }
    // The cofactor.
    out.sized(&[1]);
    Ok(())
}
