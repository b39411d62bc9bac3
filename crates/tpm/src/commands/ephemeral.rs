//! The first step of ECDAA, and both steps of a two-phase key exchange.

use super::{Call, Output};
use crate::algorithm::{Curve, MAX_COORDINATE, Scheme, id};
use crate::code::{Blame, Code, Rejected, Result, require};
use crate::nonces::Terms;
use crate::platform::Point;
use crate::public::{Attributes, Kind};
use crate::software::ecc;
use crate::tpm::Tpm;
use crate::wire::{MAX_SEALED, Reader, Writer};
use crate::wrap::exchange;

fn read_point(reader: &mut Reader) -> Result<Point> {
    reader.nested(Point::read)
}

/// The point at the curve's size, if it is on the curve.
fn checked(tpm: &mut Tpm, curve: Curve, point: &Point) -> Result<Point> {
    let point = curve.point(point)?;
    (tpm.platform.ecc_check(curve, &point)).if_rejected(Code::ECC_POINT)?;
    Ok(point)
}

pub fn commit(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let p1 = call.next(read_point)?;
    let s2 = call.next(|reader| reader.sized(MAX_SEALED))?;
    let y2 = call.last(|reader| reader.sized(MAX_COORDINATE))?;
    let key = tpm.object(call.handles[0]).ok_or(Code::KEY.handle(1))?;
    let Kind::Ecc { curve, .. } = key.public.kind else {
        return Err(Code::KEY.handle(1));
    };
    require(key.public.scheme.is_anonymous(), Code::SCHEME.handle(1))?;
    require(s2.is_empty() == y2.is_empty(), Code::SIZE.parameter(3))?;
    let mut p2 = None;
    if !s2.is_empty() {
        let hash = key.public.hash.ok_or(Code::HASH.handle(1))?;
        let point = Point {
            x: ecc::coordinate(curve, &hash.digest(&[s2]))?,
            y: y2.to_vec().into(),
        };
        p2 = Some(checked(tpm, curve, &point).in_parameter(2)?);
    }
    let p1 = (p1 != Point::default()).then(|| checked(tpm, curve, &p1));
    let p1 = p1.transpose().in_parameter(1)?;

    let signer = Some(&key.name[..]);
    let (nonce, counter) = (tpm.nonces).make(&mut tpm.platform, Terms { curve, signer })?;
    let [mut k, mut l, mut e]: [Point; 3] = Default::default();
    if let Some(p2) = &p2 {
        k = exchange(&mut tpm.platform, &key, p2)?;
        l = tpm.platform.ecc_multiply(curve, &nonce, Some(p2))?;
    }
    if p1.is_some() || p2.is_none() {
        e = tpm.platform.ecc_multiply(curve, &nonce, p1.as_ref())?;
    }
    for point in [k, l, e] {
        out.nested(|out| point.write(out));
    }
    out.u16(counter);
    Ok(())
}

pub fn start_exchange(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (curve, signer) = (call.last(Curve::read)?, None);
    let (nonce, counter) = (tpm.nonces).make(&mut tpm.platform, Terms { curve, signer })?;
    let point = tpm.platform.ecc_multiply(curve, &nonce, None)?;
    out.nested(|out| point.write(out)).u16(counter);
    Ok(())
}

pub fn finish_exchange(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (lasting, ephemeral) = (call.next(read_point)?, call.next(read_point)?);
    call.next(|reader| require(reader.u16()? == id::ECDH, Code::SCHEME))?;
    let counter = call.last(Reader::u16)?;
    let key = tpm.object(call.handles[0]).ok_or(Code::KEY.handle(1))?;
    let Kind::Ecc { curve, .. } = key.public.kind else {
        return Err(Code::KEY.handle(1));
    };
    let may = key.public.is(Attributes::DECRYPT) && !key.public.is(Attributes::RESTRICTED);
    require(may, Code::ATTRIBUTES.handle(1))?;
    let suits = matches!(key.public.scheme, Scheme::Null | Scheme::Ecdh(_));
    require(suits, Code::SCHEME.parameter(3))?;
    let lasting = checked(tpm, curve, &lasting).in_parameter(1)?;
    let ephemeral = checked(tpm, curve, &ephemeral).in_parameter(2)?;

    let signer = None;
    let nonce = (tpm.nonces.take(counter, Terms { curve, signer })).in_parameter(4)?;
    let z1 = exchange(&mut tpm.platform, &key, &lasting)?;
    let z2 = tpm.platform.ecc_multiply(curve, &nonce, Some(&ephemeral))?;
    out.nested(|out| z1.write(out)).nested(|out| z2.write(out));
    Ok(())
}
