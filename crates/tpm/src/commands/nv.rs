//! NV indices. Every change is durable before it is answered, in an orderly index too.

use alloc::sync::Arc;

use super::{Call, Output};
use crate::code::{Code, Result, require};
use crate::entity::Entity;
use crate::handle::{PLATFORM, PLATFORM_NV};
use crate::index::{Flags, Index, Type};
use crate::state::{MOST_INDEX_BYTES, MOST_INDICES};
use crate::tpm::Tpm;
use crate::wire::{MAX_BUFFER, Reader, Writer};

pub fn define(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (auth, mut index) = (call.next(Reader::auth)?, call.last(Index::read_public)?);
    let (by, size) = (call.handles[0], index.hash.size());
    require(
        [0, size].contains(&index.policy.len()),
        Code::SIZE.parameter(2),
    )?;
    require(auth.len() <= size, Code::SIZE.parameter(1))?;
    require(
        by != PLATFORM || tpm.is_enabled(PLATFORM_NV),
        Code::HIERARCHY.handle(1),
    )?;
    index.check_definition(by)?;
    let indices = &tpm.state.indices;
    require(!indices.contains_key(&index.handle), Code::NV_DEFINED)?;
    let used: usize = indices.values().map(|index| index.data.len()).sum();
    let fits = indices.len() < MOST_INDICES && used + index.data.len() <= MOST_INDEX_BYTES;
    require(fits, Code::NV_SPACE)?;
    index.auth = auth.to_vec().into();
    tpm.commit(|state| _ = state.indices.insert(index.handle, Arc::new(index)))
}

fn remove(tpm: &mut Tpm, handle: u32) -> Result {
    tpm.commit(|state| state.remove_indices(|index| index.handle == handle))
}

pub fn undefine(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let index = tpm.index(call.handles[1])?;
    require(!index.is(Flags::POLICY_DELETE), Code::ATTRIBUTES.handle(2))?;
    let may = call.handles[0] == PLATFORM || !index.is(Flags::PLATFORM_CREATE);
    require(may, Code::NV_AUTHORIZATION)?;
    remove(tpm, index.handle)
}

pub fn undefine_special(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let index = tpm.index(call.handles[0])?;
    require(index.is(Flags::POLICY_DELETE), Code::ATTRIBUTES.handle(1))?;
    remove(tpm, index.handle)
}

pub fn read_public(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    call.none()?;
    let index = tpm.index(call.handles[0])?;
    out.sized(&index.public()).sized(&index.name());
    Ok(())
}

pub fn read(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (size, offset) = (call.next(Reader::u16)?.into(), call.last(Reader::u16)?);
    let index = tpm.index(call.handles[1])?;
    index.check_reader(call.handles[0])?;
    require(size <= MAX_BUFFER, Code::VALUE.parameter(1))?;
    let rest = index
        .data
        .get(offset.into()..)
        .ok_or(Code::VALUE.parameter(2))?;
    out.sized(rest.get(..size).ok_or(Code::NV_RANGE)?);
    Ok(())
}

/// The index that is the second handle, if the first may write to it.
fn writable(tpm: &Tpm, call: &Call) -> Result<Arc<Index>> {
    let index = tpm.index(call.handles[1])?;
    index.check_writer(call.handles[0]).map(|()| index)
}

/// Writes data that fits. A write that changes nothing is left out only for a writer who can read.
fn put(tpm: &mut Tpm, by: u32, index: &Index, offset: usize, data: &[u8]) -> Result {
    // A policy may allow writing alone.
    let is_by_password = match tpm.entity(by) {
        Entity::Fixed(_, access) => access.policy.is_empty(),
        _ => index.is(Flags::AUTH_READ) && !index.is(Flags::POLICY_WRITE),
    };
    if !is_by_password || index.check_reader(by).is_err() {
        tpm.write_regardless();
    }
    tpm.commit_index(index.handle, |index| index.put(offset, data))
}

/// Replaces all of an index of this kind with what `next` makes of it.
fn update<T: AsRef<[u8]>>(
    tpm: &mut Tpm,
    call: &Call,
    kind: Type,
    next: impl FnOnce(&Index) -> T,
) -> Result {
    let index = writable(tpm, call)?;
    require(index.kind() == kind, Code::ATTRIBUTES.handle(2))?;
    put(tpm, call.handles[0], &index, 0, next(&index).as_ref())
}

pub fn write(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (data, offset) = (call.next(Reader::buffer)?, call.last(Reader::u16)?.into());
    let index = writable(tpm, call)?;
    require(
        index.kind() == Type::Ordinary || index.is_pin(),
        Code::ATTRIBUTES,
    )?;
    let room = index
        .data
        .len()
        .checked_sub(offset)
        .ok_or(Code::VALUE.parameter(2))?;
    let is_enough = !index.is(Flags::WRITE_ALL) || data.len() == index.data.len();
    require(data.len() <= room && is_enough, Code::NV_RANGE)?;
    put(tpm, call.handles[0], &index, offset, data)
}

pub fn increment(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let start = tpm.state.highest_count;
    update(tpm, call, Type::Counter, |index| {
        (index.number().unwrap_or(start).saturating_add(1)).to_be_bytes()
    })
}

pub fn set_bits(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let bits = call.last(Reader::u64)?;
    update(tpm, call, Type::Bits, |index| {
        (index.number().unwrap_or(0) | bits).to_be_bytes()
    })
}

pub fn extend(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let data = call.last(Reader::buffer)?;
    update(tpm, call, Type::Extend, |index| {
        match index.is(Flags::WRITTEN) {
            true => index.hash.digest(&[&index.data, data]),
            false => index.hash.digest(&[&[0; 64][..index.hash.size()], data]),
        }
    })
}

pub fn write_lock(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let index = match writable(tpm, call) {
        Err(Code::NV_LOCKED) => return Ok(()),
        index => index?,
    };
    let can_lock = index
        .flags
        .intersects(Flags::WRITE_DEFINE | Flags::WRITE_ST_CLEAR);
    require(can_lock, Code::ATTRIBUTES.handle(2))?;
    tpm.commit_index(index.handle, |index| index.flags |= Flags::WRITE_LOCKED)
}

pub fn global_write_lock(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let lock = |index: &mut Index| {
        if index.is(Flags::GLOBAL_LOCK) {
            index.flags |= Flags::WRITE_LOCKED;
        }
    };
    tpm.commit(|state| state.change_indices(lock))
}

pub fn read_lock(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let index = tpm.index(call.handles[1])?;
    match index.check_reader(call.handles[0]) {
        Err(Code::NV_LOCKED) => return Ok(()),
        Err(Code::NV_UNINITIALIZED) => {}
        other => other?,
    }
    require(index.is(Flags::READ_ST_CLEAR), Code::ATTRIBUTES.handle(2))?;
    tpm.commit_index(index.handle, |index| index.flags |= Flags::READ_LOCKED)
}

pub fn change_auth(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (auth, index) = (call.last(Reader::auth)?, tpm.index(call.handles[0])?);
    require(auth.len() <= index.hash.size(), Code::SIZE.parameter(1))?;
    if !index.auth.is_empty() {
        tpm.write_regardless();
    }
    tpm.commit_index(index.handle, |index| index.auth = auth.to_vec().into())
}
