//! Swapping objects and sessions out and in, flushing them, and making objects persistent.
//!
//! A context's blob is a version, an HMAC and then ciphertext. Its keys come from its hierarchy's
//! proof and from this power-on's, so it loads only until either changes.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::{Call, Output};
use crate::Secret;
use crate::algorithm::AES_BLOCK;
use crate::code::{Blame, Code, Result, require};
use crate::handle::*;
use crate::hash::{Hash, same};
use crate::object::Object;
use crate::platform::Direction;
use crate::sequence::Sequence;
use crate::state::MOST_PERSISTENT;
use crate::tpm::{Loaded, Tpm};
use crate::wire::{Reader, Writer, written};
use crate::wrap::cfb;

const VERSION: u8 = 1;
const KEY_SIZE: usize = 32;
/// The most bytes in a blob.
pub const MAX_CONTEXT: usize = 2048;

/// What a context has in place of a transient handle.
const SAVED_OBJECT: u32 = FIRST_TRANSIENT;
const SAVED_SEQUENCE: u32 = FIRST_TRANSIENT + 1;
const SAVED_ST_CLEAR: u32 = FIRST_TRANSIENT + 2;

/// What precedes the blob in a `TPMS_CONTEXT`.
struct Header {
    /// No two contexts of one power-on have the same, so no two have the same keys.
    number: u64,
    handle: u32,
    hierarchy: u32,
}

impl Header {
    fn to_bytes(&self) -> Vec<u8> {
        written(|out| _ = out.u64(self.number).u32(self.handle).u32(self.hierarchy))
    }

    fn derive(&self, tpm: &Tpm, label: &[u8], size: usize) -> Secret {
        let (proof, boot) = (&tpm.seeds(self.hierarchy).proof, &tpm.null_seeds.proof);
        Hash::Sha256.kdfa(proof, label, [boot, &self.to_bytes()], size)
    }

    fn hmac(&self, tpm: &Tpm, ciphertext: &[u8]) -> Vec<u8> {
        let key = self.derive(tpm, b"CONTEXT INTEGRITY\0", KEY_SIZE);
        Hash::Sha256.hmac(&key, &[&[VERSION], ciphertext])
    }

    fn crypt(&self, tpm: &mut Tpm, direction: Direction, data: &[u8]) -> Result<Secret> {
        if data.is_empty() {
            return Ok(Secret::default());
        }
        let derived = self.derive(tpm, b"CONTEXT\0", KEY_SIZE + AES_BLOCK);
        let (key, iv) = derived.split_at(KEY_SIZE);
        cfb(&mut tpm.platform, direction, key, iv, data)
    }
}

pub fn save(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    call.none()?;
    let (live, mut plain) = (call.handles[0], Secret::default());
    let (handle, hierarchy) = match tpm.loaded(live) {
        Some(Loaded::Object(object)) => {
            object.write(&mut plain);
            let handle = if object.is_st_clear {
                SAVED_ST_CLEAR
            } else {
                SAVED_OBJECT
            };
            (handle, object.hierarchy)
        }
        Some(Loaded::Sequence(sequence)) => {
            sequence.write(&mut plain);
            (SAVED_SEQUENCE, NULL)
        }
        // A session stays in its slot, and its context is only the right to use it again.
        None => (live, NULL),
    };
    tpm.contexts_saved += 1;
    let header = Header {
        number: tpm.contexts_saved,
        handle,
        hierarchy,
    };
    let ciphertext = header.crypt(tpm, Direction::Encrypt, &plain)?;
    out.bytes(&header.to_bytes());
    out.nested(|out| {
        _ = out
            .u8(VERSION)
            .sized(&header.hmac(tpm, &ciphertext))
            .bytes(&ciphertext)
    });
    if Handles::SESSION.has(live) {
        tpm.session_mut(live)?.saved_as = Some(header.number);
    }
    Ok(())
}

pub fn load(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (header, blob) = call.last(|reader| {
        let (number, handle) = (reader.u64()?, reader.u32()?);
        let is_object = (SAVED_OBJECT..=SAVED_ST_CLEAR).contains(&handle);
        require(is_object || Handles::SESSION.has(handle), Code::VALUE)?;
        let header = Header {
            number,
            handle,
            hierarchy: read_hierarchy(reader)?,
        };
        Ok((header, reader.sized(MAX_CONTEXT)?))
    })?;
    let mut reader = Reader(blob);
    let version = reader.u8().in_parameter(1)?;
    let hmac = reader.digest().ok().filter(|_| version == VERSION);
    let is_intact = hmac.is_some_and(|hmac| same(hmac, &header.hmac(tpm, reader.0)));
    require(is_intact, Code::INTEGRITY.parameter(1))?;
    require(
        tpm.is_enabled(header.hierarchy),
        Code::HIERARCHY.parameter(1),
    )?;
    let plain = header.crypt(tpm, Direction::Decrypt, reader.0)?;
    let mut plain = Reader(&plain);
    out.u32(match header.handle {
        SAVED_SEQUENCE => tpm.load(Loaded::Sequence(Sequence::read(&mut plain)?))?,
        SAVED_OBJECT | SAVED_ST_CLEAR => {
            tpm.load(Loaded::Object(Arc::new(Object::read(&mut plain)?)))?
        }
        handle => {
            let saved_as = &mut tpm.session_mut(handle).in_parameter(1)?.saved_as;
            let latest = saved_as.take_if(|number| *number == header.number);
            latest.map(|_| handle).ok_or(Code::HANDLE.parameter(1))?
        }
    });
    Ok(())
}

pub fn flush(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let handle = call.last(|reader| Handles::CONTEXT.read(reader))?;
    if Handles::SESSION.has(handle) {
        return tpm.flush_session(handle).in_parameter(1);
    }
    let flushed = tpm.objects[slot(handle)].take();
    flushed.map(drop).ok_or(Code::HANDLE.parameter(1))
}

pub fn evict_control(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let [by, handle, _] = call.handles;
    let target = call.last(|reader| Handles::PERSISTENT.read(reader))?;
    let can_last = |key: &Object| key.hierarchy != NULL && !key.is_external && !key.is_st_clear;
    let object = tpm.object_that(handle, can_last, Code::ATTRIBUTES.handle(2))?;
    let (is_platforms, by_platform) = (object.hierarchy == PLATFORM, by == PLATFORM);
    if Handles::PERSISTENT.has(handle) {
        require(handle == target, Code::HANDLE.handle(2))?;
        require(by_platform || !is_platforms, Code::HIERARCHY.handle(2))?;
        return tpm.commit(|state| _ = state.objects.remove(&handle));
    }
    require(by_platform == is_platforms, Code::HIERARCHY.handle(2))?;
    let in_range = by_platform == (target >= FIRST_PLATFORM_PERSISTENT);
    require(in_range, Code::RANGE.parameter(1))?;
    require(!tpm.state.objects.contains_key(&target), Code::NV_DEFINED)?;
    require(tpm.state.objects.len() < MOST_PERSISTENT, Code::NV_SPACE)?;
    tpm.commit(|state| _ = state.objects.insert(target, object))
}
