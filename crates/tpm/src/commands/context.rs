//! Swapping objects and sessions out and in, flushing them, and making objects persistent.
//!
//! A context's blob is a version, a tag and then ciphertext. Its key is this power-on's, and the tag
//! covers its hierarchy's proof, so it loads only until either changes.
//!
//! Linux swaps each object in and out around every command. So the cipher is ChaCha20-Poly1305, at a
//! tenth of the cost of the usual KDFa, AES and HMAC on a CPU with no instructions for those.

use alloc::sync::Arc;
use alloc::vec::Vec;

use chacha20poly1305::{AeadInPlace, Nonce, Tag};

use super::{Call, Output};
use crate::Secret;
use crate::code::{Blame, Code, Result, require};
use crate::handle::*;
use crate::object::Object;
use crate::sequence::Sequence;
use crate::state::MOST_PERSISTENT;
use crate::tpm::{Loaded, Tpm};
use crate::wire::{Reader, Writer, written};

const VERSION: u8 = 1;
/// The most bytes in a blob.
pub const MAX_CONTEXT: usize = 2048;

/// What a context has in place of a transient handle.
const SAVED_OBJECT: u32 = FIRST_TRANSIENT;
const SAVED_SEQUENCE: u32 = FIRST_TRANSIENT + 1;
const SAVED_ST_CLEAR: u32 = FIRST_TRANSIENT + 2;

/// What precedes the blob in a `TPMS_CONTEXT`.
struct Header {
    /// No two contexts of one power-on have the same, so no two have the same nonce.
    number: u64,
    handle: u32,
    hierarchy: u32,
}

impl Header {
    fn to_bytes(&self) -> Vec<u8> {
        written(|out| _ = out.u64(self.number).u32(self.handle).u32(self.hierarchy))
    }

    /// The nonce, and what the tag covers besides the ciphertext.
    fn binding(&self, tpm: &Tpm) -> (Nonce, Secret) {
        let mut nonce = Nonce::default();
        nonce[..8].copy_from_slice(&self.number.to_be_bytes());
        let proof = &tpm.seeds(self.hierarchy).proof;
        (
            nonce,
            [&[VERSION], &self.to_bytes()[..], proof].concat().into(),
        )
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
    let (nonce, bound) = header.binding(tpm);
    let tag = (tpm.context_cipher).encrypt_in_place_detached(&nonce, &bound, &mut plain);
    let (tag, ciphertext) = (tag.or(Err(Code::FAILURE))?, plain);
    out.bytes(&header.to_bytes());
    out.nested(|out| _ = out.u8(VERSION).sized(&tag).bytes(&ciphertext));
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
    let tag =
        (reader.digest().ok()).filter(|tag| version == VERSION && tag.len() == size_of::<Tag>());
    let ((nonce, bound), mut plain) = (header.binding(tpm), Secret::new(reader.0.to_vec()));
    let is_intact = tag.is_some_and(|tag| {
        let cipher = &tpm.context_cipher;
        (cipher.decrypt_in_place_detached(&nonce, &bound, &mut plain, tag.into())).is_ok()
    });
    require(is_intact, Code::INTEGRITY.parameter(1))?;
    require(
        tpm.is_enabled(header.hierarchy),
        Code::HIERARCHY.parameter(1),
    )?;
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
