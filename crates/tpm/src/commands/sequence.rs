//! Hashes, HMACs and events that take several commands.

use super::asymmetric::write_hash_check;
use super::pcr::record_event;
use super::symmetric::hmac_key;
use super::{Call, Output};
use crate::code::{Code, Result, require};
use crate::handle::{self, slot};
use crate::hash::Hash;
use crate::sequence::Sequence;
use crate::tpm::{Loaded, Tpm};
use crate::wire::{Reader, Writer};

/// A copy of the sequence that is the command's `number`th handle, with `data` added.
fn with_data(tpm: &Tpm, call: &Call, number: usize, data: &[u8]) -> Result<Sequence> {
    let Some(Loaded::Sequence(sequence)) = tpm.loaded(call.handles[number - 1]) else {
        return Err(Code::MODE.handle(number));
    };
    let mut sequence = sequence.clone();
    sequence.update(data);
    Ok(sequence)
}

pub fn start_hash(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (auth, hash) = (call.next(Reader::auth)?, call.last(Hash::read_or_null)?);
    out.u32(tpm.load(Loaded::Sequence(Sequence::hash(auth, hash)))?);
    Ok(())
}

pub fn start_hmac(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (auth, asked) = (call.next(Reader::auth)?, call.last(Hash::read_or_null)?);
    let (key, hash) = hmac_key(tpm, call, asked)?;
    out.u32(tpm.load(Loaded::Sequence(Sequence::hmac(auth, hash, key.secret()?)))?);
    Ok(())
}

pub fn update(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let data = call.last(Reader::buffer)?;
    let sequence = with_data(tpm, call, 1, data)?;
    tpm.objects[slot(call.handles[0])] = Some(Loaded::Sequence(sequence));
    Ok(())
}

pub fn complete(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, hierarchy) = (
        call.next(Reader::buffer)?,
        call.last(handle::read_hierarchy)?,
    );
    let sequence = with_data(tpm, call, 1, data)?;
    require(!sequence.is_event(), Code::MODE.handle(1))?;
    let is_safe = sequence.is_safe_to_sign == Some(true) && !sequence.is_hmac();
    let (hash, digest) = sequence.finish().pop().ok_or(Code::FAILURE)?;
    out.sized(&digest);
    write_hash_check(tpm, hierarchy, is_safe, (hash, &digest), out);
    Ok(())
}

pub fn complete_event(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let data = call.last(Reader::buffer)?;
    let sequence = with_data(tpm, call, 2, data)?;
    require(sequence.is_event(), Code::MODE.handle(2))?;
    record_event(tpm, call.handles[0], &sequence.finish(), out)
}
