//! Moving an object to another parent, in this TPM or another.

use alloc::vec::Vec;

use super::object::{parent, protect, read_private};
use super::{Call, Output};
use crate::Secret;
use crate::algorithm::Aes;
use crate::code::{Blame, Code, Result, require};
use crate::handle::NULL;
use crate::object::{Object, Sensitive, check_parts};
use crate::public::{Attributes, Public};
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};
use crate::wrap::{Outer, random, recover_seed, share_seed, unwrap_inner, wrap_inner};

const LABEL: &[u8] = b"DUPLICATE\0";

pub fn duplicate(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let [object, new_parent, _] = call.handles;
    let (given_key, inner) = (call.next(Reader::data)?, call.last(Aes::read_or_null)?);
    let object = tpm.object(object).ok_or(Code::TYPE.handle(1))?;
    let public = &object.public;
    require(
        !public.is(Attributes::FIXED_PARENT),
        Code::ATTRIBUTES.handle(1),
    )?;
    let hash = public.hash.ok_or(Code::TYPE.handle(1))?;
    let is_storage = |key: &Object| key.public.is_asymmetric_storage();
    let new_parent = (new_parent != NULL)
        .then(|| tpm.object_that(new_parent, is_storage, Code::TYPE.handle(2)))
        .transpose()?;
    if public.is(Attributes::ENCRYPTED_DUPLICATION) {
        require(inner.is_some(), Code::SYMMETRIC.parameter(2))?;
        require(new_parent.is_some(), Code::HIERARCHY.handle(2))?;
    }
    let key_size = inner.map_or(0, |aes| aes.key_size);
    require(
        [0, key_size].contains(&given_key.len()),
        Code::SIZE.parameter(1),
    )?;

    let crypto = &mut tpm.platform;
    let mut blob = object.sensitive.as_ref().ok_or(Code::KEY)?.to_bytes(public);
    let (mut made_key, mut encrypted_seed) = (Secret::default(), Vec::new());
    if inner.is_some() {
        if given_key.is_empty() {
            made_key = random(crypto, key_size)?;
        }
        let key = if given_key.is_empty() {
            &made_key
        } else {
            given_key
        };
        blob = wrap_inner(crypto, key, (hash, &object.name), &blob)?;
    }
    if let Some(new_parent) = new_parent {
        let seed;
        (seed, encrypted_seed) = share_seed(crypto, &new_parent, LABEL)?;
        let outer = Outer::new(&new_parent.public, &seed, &object.name)?;
        blob = outer.wrap(crypto, false, &blob)?.into();
    }
    out.sized(&made_key).sized(&blob).sized(&encrypted_seed);
    Ok(())
}

pub fn import(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (key, public) = (call.next(Reader::data)?, call.next(Public::read)?);
    let (blob, encrypted_seed) = (call.next(read_private)?, call.next(Reader::block)?);
    let inner = call.last(Aes::read_or_null)?;
    let is_fixed = (public.attributes).intersects(Attributes::FIXED_TPM | Attributes::FIXED_PARENT);
    require(!is_fixed, Code::ATTRIBUTES.parameter(2))?;
    let parent = parent(tpm, call)?;
    let key_size = inner.map_or(0, |aes| aes.key_size);
    require(key.len() == key_size, Code::SIZE.parameter(1))?;
    if public.is(Attributes::ENCRYPTED_DUPLICATION) {
        require(inner.is_some(), Code::ATTRIBUTES.parameter(1))?;
        require(!encrypted_seed.is_empty(), Code::ATTRIBUTES.parameter(4))?;
    }

    let (crypto, name) = (&mut tpm.platform, public.name());
    let mut blob = Secret::new(blob.to_vec());
    if !encrypted_seed.is_empty() {
        require(parent.public.kind.is_asymmetric(), Code::TYPE.handle(1))?;
        let seed = recover_seed(crypto, &parent, LABEL, encrypted_seed).in_parameter(4)?;
        let outer = Outer::new(&parent.public, &seed, &name)?;
        blob = outer.unwrap(crypto, false, &blob).in_parameter(3)?;
    }
    if inner.is_some() {
        let hash = public.hash.ok_or(Code::HASH.parameter(2))?;
        blob = unwrap_inner(crypto, key, (hash, &name), &blob).in_parameter(3)?;
    }
    let mut reader = Reader(&blob);
    let size = reader.u16().in_parameter(3)?;
    require(reader.0.len() == size.into(), Code::SIZE.parameter(3))?;
    let sensitive = Sensitive::read_area(&mut reader).in_parameter(3)?;
    reader.end().in_parameter(3)?;
    // `Load` trusts the blobs of such a parent. Under any other, it makes these checks itself.
    if parent.public.is(Attributes::FIXED_TPM) {
        public.check(None).in_parameter(2)?;
        check_parts(crypto, (&public, 2), (Some(&sensitive), 3))?;
    }
    out.sized(&protect(tpm, &parent, &public, &sensitive)?);
    Ok(())
}
