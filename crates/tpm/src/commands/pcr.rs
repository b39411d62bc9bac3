//! Reading, extending and resetting the platform's PCRs.

use alloc::vec::Vec;

use super::{Call, Output};
use crate::code::{Code, Result, require};
use crate::handle::NULL;
use crate::hash::Hash;
use crate::pcr::{Selection, indices};
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};

/// The most values in one response.
const MOST_READ: usize = 8;

fn extend_banks(tpm: &mut Tpm, pcr: u32, digests: &[(Hash, impl AsRef<[u8]>)]) -> Result {
    if pcr == NULL {
        return Ok(());
    }
    require(
        tpm.platform.extendable_pcrs() >> pcr & 1 == 1,
        Code::LOCALITY,
    )?;
    let banks = tpm.platform.banks();
    for (bank, digest) in digests.iter().filter(|(bank, _)| banks.contains(bank)) {
        tpm.platform.extend_pcr(*bank, pcr, digest.as_ref());
    }
    Ok(())
}

/// Extends a PCR with an event's digests, and writes them.
pub fn record_event(
    tpm: &mut Tpm,
    pcr: u32,
    digests: &[(Hash, Vec<u8>)],
    out: &mut Output,
) -> Result {
    out.u32(digests.len() as u32);
    for (hash, digest) in digests {
        out.u16(*hash as u16).bytes(digest);
    }
    extend_banks(tpm, pcr, digests)
}

pub fn extend(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let digests = call.last(|reader| {
        reader.list(Hash::ALL.len() as u32, |reader| {
            let hash = Hash::read(reader)?;
            Ok((hash, reader.bytes(hash.size())?))
        })
    })?;
    extend_banks(tpm, call.handles[0], &digests)
}

pub fn event(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let data = call.last(Reader::buffer)?;
    let digests = Hash::ALL.map(|hash| (hash, hash.digest(&[data])));
    record_event(tpm, call.handles[0], &digests, out)
}

pub fn reset(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let pcr = call.handles[0];
    require(
        tpm.platform.resettable_pcrs() >> pcr & 1 == 1,
        Code::LOCALITY,
    )?;
    tpm.platform.reset_pcr(pcr);
    Ok(())
}

pub fn read(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let mut selection = call.last(Selection::read)?;
    tpm.restrict(&mut selection);
    let mut values = Vec::new();
    for (bank, mask) in &mut selection.0 {
        for index in indices(*mask) {
            match values.len() {
                MOST_READ => *mask &= !(1 << index),
                _ => values.push(tpm.platform.pcr(*bank, index)),
            }
        }
    }
    selection.write(out.u32(tpm.pcr_updates()));
    out.u32(values.len() as u32);
    values.iter().for_each(|value| _ = out.sized(value));
    Ok(())
}
