//! Starting a session, and a policy session's housekeeping.

use alloc::boxed::Box;

use super::{Call, Output};
use crate::Secret;
use crate::algorithm::Mode;
use crate::code::{Code, Result, require};
use crate::entity::Entity;
use crate::handle::NULL;
use crate::hash::Hash;
use crate::public::Attributes;
use crate::session::{Cipher, Policy, Purpose, Session};
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};
use crate::wrap::{random, recover_seed};

const SHORTEST_NONCE: usize = 16;

fn read_purpose(reader: &mut Reader) -> Result<Purpose> {
    match reader.u8()? {
        0 => Ok(Purpose::Hmac),
        1 => Ok(Purpose::Policy),
        3 => Ok(Purpose::Trial),
        _ => Err(Code::VALUE),
    }
}

fn recover_salt(tpm: &mut Tpm, key: u32, encrypted: &[u8]) -> Result<Secret> {
    let bad_salt = Code::VALUE.parameter(2);
    if key == NULL {
        return require(encrypted.is_empty(), bad_salt).map(|()| Secret::default());
    }
    let key = tpm.object_that(
        key,
        |key| key.public.kind.is_asymmetric(),
        Code::KEY.handle(1),
    )?;
    require(!encrypted.is_empty(), bad_salt)?;
    require(key.sensitive.is_some(), Code::HANDLE.handle(1))?;
    require(
        key.public.is(Attributes::DECRYPT),
        Code::ATTRIBUTES.handle(1),
    )?;
    recover_seed(&mut tpm.platform, &key, b"SECRET\0", encrypted).or(Err(bad_salt))
}

pub fn start(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let [key, bind, _] = call.handles;
    let caller_nonce = call.next(Reader::digest)?;
    let encrypted_salt = call.next(Reader::block)?;
    let purpose = call.next(read_purpose)?;
    let cipher = call.next(Cipher::read)?;
    let hash = call.last(Hash::read)?;

    let nonce_suits = (SHORTEST_NONCE..=hash.size()).contains(&caller_nonce.len());
    require(nonce_suits, Code::SIZE.parameter(1))?;
    let salt = recover_salt(tpm, key, encrypted_salt)?;
    let bound = tpm.entity(bind);
    let can_bind = match &bound {
        Entity::Object(object) => object.sensitive.is_some(),
        // Guesses through the session would not count against its limit.
        Entity::Index(index) => !index.is_pin(),
        _ => true,
    };
    require(can_bind, Code::HANDLE.handle(2))?;
    if let Cipher::Aes(aes) = cipher {
        require(aes.mode == Some(Mode::Cfb), Code::MODE.parameter(4))?;
    }
    let slot = tpm.sessions.iter().position(Option::is_none);
    let slot = slot.ok_or(Code::SESSION_HANDLES)?;

    let nonce = random(&mut tpm.platform, caller_nonce.len())?;
    let secrets = Secret::new([bound.auth(), &salt].concat());
    let has_key = bind != NULL || !salt.is_empty();
    let key_size = if has_key { hash.size() } else { 0 };
    let mut session = Session {
        purpose,
        hash,
        cipher,
        key: hash.kdfa(&secrets, b"ATH\0", [&nonce, caller_nonce], key_size),
        nonce,
        binding: (bind != NULL && purpose == Purpose::Hmac).then(|| bound.binding()),
        guard: bound.guard(),
        audit: None,
        start: tpm.clock.time,
        policy: Policy::default(),
        saved_as: None,
    };
    session.restart_policy();
    out.u32(session.handle(slot)).sized(&session.nonce);
    tpm.sessions[slot] = Some(Box::new(session));
    Ok(())
}

pub fn restart(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    tpm.session_mut(call.handles[0])?.restart_policy();
    Ok(())
}

pub fn digest(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    call.none()?;
    out.sized(&tpm.session(call.handles[0])?.policy.digest);
    Ok(())
}
