//! What the TPM tells of itself.

use alloc::vec::Vec;

use super::context::MAX_CONTEXT;
use super::{COMMANDS, Call, Output};
use crate::algorithm::{Curve, Mode, id};
use crate::clock::STORE_PERIOD;
use crate::code::{Code, Result, require};
use crate::entity::Entity;
use crate::handle::*;
use crate::hash::Hash;
use crate::index::{MAX_INDEX_SIZE, Type};
use crate::nonces::MOST_NONCES;
use crate::pcr::{ALL_PCRS, MASK_SIZE, Selection, write_mask};
use crate::public::{Kind, read_parameters};
use crate::state::{MOST_INDICES, MOST_PERSISTENT, SWITCHES};
use crate::tpm::Tpm;
use crate::wire::{MAX_BUFFER, MAX_DIGEST, Reader, Writer, written};
use crate::{MAX_MESSAGE_SIZE, PCR_COUNT};

/// Values of `TPM_CAP`.
mod cap {
    pub const ALGORITHMS: u32 = 0;
    pub const HANDLES: u32 = 1;
    pub const COMMANDS: u32 = 2;
    pub const AUDITED_COMMANDS: u32 = 4;
    pub const PCRS: u32 = 5;
    pub const PROPERTIES: u32 = 6;
    pub const PCR_PROPERTIES: u32 = 7;
    pub const CURVES: u32 = 8;
    pub const POLICIES: u32 = 9;
    pub const LAST: u32 = 10;
}

/// The most bytes of `TPMS_CAPABILITY_DATA`.
const MAX_DATA: usize = 1024;
const FIRST_FIXED: u32 = 0x100;
const FIRST_VARIABLE: u32 = 0x200;

/// An item of a list: the number that orders it, and its bytes.
type Item = (u32, Vec<u8>);

fn item(key: u32, write: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> Item {
    (key, written(|out| _ = write(out)))
}

/// Each algorithm's id and `TPMA_ALGORITHM`.
pub fn algorithms() -> impl Iterator<Item = (u16, u32)> {
    const ASYMMETRIC: u32 = 1;
    const SYMMETRIC: u32 = 1 << 1;
    const HASH: u32 = 1 << 2;
    const OBJECT: u32 = 1 << 3;
    const SIGNING: u32 = 1 << 8;
    const ENCRYPTING: u32 = 1 << 9;
    const METHOD: u32 = 1 << 10;
    let others = [
        (id::RSA, ASYMMETRIC | OBJECT),
        (id::HMAC, HASH | SIGNING),
        (id::AES, SYMMETRIC),
        (id::MGF1, HASH | METHOD),
        (id::KEYED_HASH, HASH | OBJECT | SIGNING | ENCRYPTING),
        (id::XOR, SYMMETRIC | HASH),
        (id::RSASSA, ASYMMETRIC | SIGNING),
        (id::RSAES, ASYMMETRIC | ENCRYPTING),
        (id::RSAPSS, ASYMMETRIC | SIGNING),
        (id::OAEP, ASYMMETRIC | ENCRYPTING),
        (id::ECDSA, ASYMMETRIC | SIGNING),
        (id::ECDH, ASYMMETRIC | METHOD),
        (id::ECDAA, ASYMMETRIC | SIGNING),
        (id::KDF_56A, HASH | METHOD),
        (id::KDF_108, HASH | METHOD),
        (id::ECC, ASYMMETRIC | OBJECT),
        (id::SYMCIPHER, OBJECT),
    ];
    (others.into_iter())
        .chain(Hash::ALL.map(|hash| (hash as u16, HASH)))
        .chain(Mode::ALL.map(|mode| (mode as u16, SYMMETRIC | ENCRYPTING)))
}

pub fn get(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let capability = call.next(|reader| {
        let capability = reader.u32()?;
        require(capability <= cap::LAST, Code::VALUE).map(|()| capability)
    })?;
    let (first, count) = (call.next(Reader::u32)?, call.last(Reader::u32)? as usize);
    let mut items: Vec<Item> = match capability {
        cap::ALGORITHMS => algorithms()
            .map(|(id, attributes)| item(id.into(), |out| out.u16(id).u32(attributes)))
            .collect(),
        cap::HANDLES => handles(tpm, range_of(first))?,
        cap::COMMANDS => (COMMANDS.iter())
            .map(|command| item(command.code, |out| out.u32(command.attributes())))
            .collect(),
        cap::AUDITED_COMMANDS => (tpm.state.audit.commands.iter())
            .map(|&code| item(code, |out| out.u32(code)))
            .collect(),
        cap::PCRS => {
            require(first == 0, Code::VALUE.parameter(2))?;
            let banks = tpm.platform.banks().iter().filter(|_| count != 0);
            let selection = Selection(banks.map(|&bank| (bank, ALL_PCRS)).collect());
            selection.write(out.flag(count == 0).u32(capability));
            return Ok(());
        }
        cap::PROPERTIES => properties(tpm, first),
        cap::PCR_PROPERTIES => pcr_properties(tpm),
        cap::CURVES => {
            (Curve::ALL.map(|curve| item(curve as u32, |out| out.u16(curve as u16)))).into()
        }
        cap::POLICIES => {
            require(range_of(first) == FIRST_PERMANENT, Code::VALUE.parameter(2))?;
            policies(tpm)
        }
        // No command needs physical presence, and there are no countdown timers.
        _ => Vec::new(),
    };
    items.retain(|(key, _)| *key >= first);
    items.sort_unstable_by_key(|(key, _)| *key);
    let largest = items.iter().map(|(_, bytes)| bytes.len()).max();
    let count = count
        .min(items.len())
        .min((MAX_DATA - 8) / largest.unwrap_or(1));
    out.flag(count < items.len())
        .u32(capability)
        .u32(count as u32);
    items[..count]
        .iter()
        .for_each(|(_, bytes)| _ = out.bytes(bytes));
    Ok(())
}

/// The handles of the loaded or the saved sessions.
fn sessions(tpm: &Tpm, saved: bool) -> impl Iterator<Item = u32> {
    let slots = tpm.sessions.iter().enumerate();
    slots.filter_map(move |(slot, session)| {
        let session = session
            .as_ref()
            .filter(|each| each.saved_as.is_some() == saved)?;
        // A saved session is listed under the first type, whichever it has.
        Some(if saved {
            FIRST_HMAC_SESSION + slot as u32
        } else {
            session.handle(slot)
        })
    })
}

fn transients(tpm: &Tpm) -> impl Iterator<Item = u32> {
    let handles = (FIRST_TRANSIENT..).take(OBJECT_SLOTS);
    handles.filter(|&handle| tpm.loaded(handle).is_some())
}

fn handles(tpm: &Tpm, range: u32) -> Result<Vec<Item>> {
    let handles: Vec<u32> = match range {
        0 => (0..PCR_COUNT).collect(),
        FIRST_INDEX => tpm.state.indices.keys().copied().collect(),
        FIRST_HMAC_SESSION => sessions(tpm, false).collect(),
        FIRST_POLICY_SESSION => sessions(tpm, true).collect(),
        FIRST_PERMANENT => [
            OWNER,
            NULL,
            PASSWORD,
            LOCKOUT,
            ENDORSEMENT,
            PLATFORM,
            PLATFORM_NV,
        ]
        .into(),
        FIRST_TRANSIENT => transients(tpm).collect(),
        FIRST_PERSISTENT => tpm.state.objects.keys().copied().collect(),
        _ => return Err(Code::HANDLE.parameter(2)),
    };
    let listed = |handle| item(range + slot(handle) as u32, |out| out.u32(handle));
    Ok(handles.into_iter().map(listed).collect())
}

fn policies(tpm: &Tpm) -> Vec<Item> {
    let policy = |handle| match tpm.entity(handle) {
        Entity::Fixed(_, access) => Some(item(handle, |out| {
            (out.u32(handle).u16(Hash::id_or_null(access.hash))).bytes(&access.policy)
        })),
        _ => None,
    };
    [OWNER, LOCKOUT, ENDORSEMENT, PLATFORM]
        .into_iter()
        .filter_map(policy)
        .collect()
}

fn pcr_properties(tpm: &Tpm) -> Vec<Item> {
    // `TPM_PT_PCR_SAVE`, `_EXTEND_L0`, `_RESET_L0`, `_NO_INCREMENT` and `_DRTM_RESET`.
    let masks = [
        (0, 0),
        (1, tpm.platform.extendable_pcrs()),
        (2, tpm.platform.resettable_pcrs()),
        (0x11, 0),
        (0x12, 0),
    ];
    let listed = |(tag, mask)| (tag, written(|out| write_mask(mask, out.u32(tag))));
    masks.map(listed).into()
}

/// A response holds properties of one group only.
fn properties(tpm: &Tpm, first: u32) -> Vec<Item> {
    let (group, values) = match first {
        ..FIRST_VARIABLE => (FIRST_FIXED, fixed_properties(tpm)),
        _ => (FIRST_VARIABLE, variable_properties(tpm)),
    };
    let listed =
        |(at, value): (u32, usize)| item(group + at, |out| out.u32(group + at).u32(value as u32));
    values.into_iter().map(listed).collect()
}

fn fixed_properties(tpm: &Tpm) -> Vec<(u32, usize)> {
    let text = |letters: &[u8; 4]| u32::from_be_bytes(*letters) as usize;
    let firmware = tpm.platform.firmware_version();
    alloc::vec![
        (0, text(b"2.0\0")), // FAMILY_INDICATOR
        (1, 0),              // LEVEL
        (2, 159),            // REVISION
        (3, 312),            // DAY_OF_YEAR
        (4, 2019),           // YEAR
        (5, text(b"RVLN")),  // MANUFACTURER
        (6, text(b"Rave")),  // VENDOR_STRING_1 to _4
        (7, text(b"lin\0")),
        (8, 0),
        (9, 0),
        (10, 0),                         // VENDOR_TPM_TYPE
        (11, (firmware >> 32) as usize), // FIRMWARE_VERSION_1 and _2
        (12, firmware as u32 as usize),
        (13, MAX_BUFFER),            // INPUT_BUFFER
        (14, OBJECT_SLOTS),          // HR_TRANSIENT_MIN
        (15, MOST_PERSISTENT),       // HR_PERSISTENT_MIN
        (16, SESSION_SLOTS),         // HR_LOADED_MIN
        (17, SESSION_SLOTS),         // ACTIVE_SESSIONS_MAX
        (18, PCR_COUNT as usize),    // PCR_COUNT
        (19, MASK_SIZE.into()),      // PCR_SELECT_MIN
        (20, u32::MAX as usize),     // CONTEXT_GAP_MAX
        (22, MOST_INDICES),          // NV_COUNTERS_MAX
        (23, MAX_INDEX_SIZE),        // NV_INDEX_MAX
        (24, 0b010),                 // MEMORY: indices and persistent objects are stored together
        (25, STORE_PERIOD as usize), // CLOCK_UPDATE
        (26, Hash::Sha256 as usize), // CONTEXT_HASH
        (27, id::NULL.into()),       // CONTEXT_SYM: ChaCha20 has no number
        (28, 256),                   // CONTEXT_SYM_SIZE
        (29, 1),                     // ORDERLY_COUNT
        (30, MAX_MESSAGE_SIZE),      // MAX_COMMAND_SIZE
        (31, MAX_MESSAGE_SIZE),      // MAX_RESPONSE_SIZE
        (32, MAX_DIGEST),            // MAX_DIGEST
        (33, MAX_CONTEXT),           // MAX_OBJECT_CONTEXT
        (34, 64),                    // MAX_SESSION_CONTEXT
        (35, 1),                     // PS_FAMILY_INDICATOR: PC Client
        (36, 0),                     // PS_LEVEL
        (37, 0), // PS_REVISION, PS_DAY_OF_YEAR and PS_YEAR: no revision is claimed
        (38, 0),
        (39, 0),
        (40, MOST_NONCES.into()), // SPLIT_MAX
        (41, COMMANDS.len()),     // TOTAL_COMMANDS
        (42, COMMANDS.len()),     // LIBRARY_COMMANDS
        (43, 0),                  // VENDOR_COMMANDS
        (44, MAX_BUFFER),         // NV_BUFFER_MAX
        (45, 0),                  // MODES
        (46, MAX_DATA),           // MAX_CAP_BUFFER
    ]
}

fn variable_properties(tpm: &Tpm) -> Vec<(u32, usize)> {
    let (state, lockout) = (&tpm.state, &tpm.state.lockout);
    let bits = |bits: &[(u32, bool)]| bits.iter().map(|&(bit, is)| usize::from(is) << bit).sum();
    let permanent = bits(&[
        (0, !state.owner.auth.is_empty()),
        (1, !state.endorsement.auth.is_empty()),
        (2, !state.lockout_access.auth.is_empty()),
        (8, state.is_clear_disabled),
        (9, lockout.failures >= lockout.most_failures),
        // The endorsement seed was not put in by a manufacturer.
        (10, true),
    ]);
    let enabled = (0..).zip(SWITCHES.map(|switch| !state.disabled.contains(switch)));
    let startup = bits(&Vec::from_iter(enabled.chain([(31, tpm.was_orderly)])));
    let loaded = sessions(tpm, false).count();
    let active = loaded + sessions(tpm, true).count();
    let counters = state
        .indices
        .values()
        .filter(|index| index.kind() == Type::Counter);
    alloc::vec![
        (0, permanent),                              // PERMANENT
        (1, startup),                                // STARTUP_CLEAR
        (2, state.indices.len()),                    // HR_NV_INDEX
        (3, loaded),                                 // HR_LOADED
        (4, SESSION_SLOTS - loaded),                 // HR_LOADED_AVAIL
        (5, active),                                 // HR_ACTIVE
        (6, SESSION_SLOTS - active),                 // HR_ACTIVE_AVAIL
        (7, OBJECT_SLOTS - transients(tpm).count()), // HR_TRANSIENT_AVAIL
        (8, state.objects.len()),                    // HR_PERSISTENT
        (9, MOST_PERSISTENT - state.objects.len()),  // HR_PERSISTENT_AVAIL
        (10, counters.count()),                      // NV_COUNTERS
        (11, MOST_INDICES - state.indices.len()),    // NV_COUNTERS_AVAIL
        (12, 0),                                     // ALGORITHM_SET
        (13, Curve::ALL.len()),                      // LOADED_CURVES
        (14, lockout.failures as usize),             // LOCKOUT_COUNTER
        (15, lockout.most_failures as usize),        // MAX_AUTH_FAIL
        (16, lockout.interval as usize),             // LOCKOUT_INTERVAL
        (17, lockout.recovery as usize),             // LOCKOUT_RECOVERY
        (18, 0),                                     // NV_WRITE_RECOVERY
        (19, (tpm.trail.counter >> 32) as usize),    // AUDIT_COUNTER_0 and _1
        (20, tpm.trail.counter as u32 as usize),
    ]
}

pub fn test_parameters(_: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    (call.last(|reader| read_parameters(Kind::read_id(reader)?, reader))).map(drop)
}
