//! The hierarchies' passwords, policies, switches and seeds, and the lockout's settings.

use super::{Call, Output, cc};
use crate::code::{Code, Result, require};
use crate::handle::{ENDORSEMENT, Handles, LOCKOUT, OWNER, PLATFORM, PLATFORM_NV};
use crate::hash::Hash;
use crate::index::Flags;
use crate::state::{Access, Lockout, SEED_SIZE, SWITCHES, Seeds};
use crate::tpm::Tpm;
use crate::wire::Reader;
use crate::wrap::random;

/// The platform's access lasts for one power-on, and the others' are stored.
fn change_access(tpm: &mut Tpm, handle: u32, change: impl FnOnce(&mut Access)) -> Result {
    match handle {
        OWNER => tpm.commit(|state| change(&mut state.owner)),
        ENDORSEMENT => tpm.commit(|state| change(&mut state.endorsement)),
        LOCKOUT => tpm.commit(|state| change(&mut state.lockout_access)),
        _ => {
            change(&mut tpm.platform_access);
            Ok(())
        }
    }
}

pub fn change_auth(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let auth = call.last(Reader::auth)?;
    require(auth.len() <= Hash::Sha256.size(), Code::SIZE.parameter(1))?;
    let handle = call.handles[0];
    if handle != PLATFORM && !tpm.entity(handle).auth().is_empty() {
        tpm.write_regardless();
    }
    change_access(tpm, handle, |access| access.auth = auth.to_vec().into())
}

pub fn set_policy(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (policy, hash) = (call.next(Reader::digest)?, call.last(Hash::read_or_null)?);
    require(
        policy.len() == hash.map_or(0, Hash::size),
        Code::SIZE.parameter(1),
    )?;
    change_access(tpm, call.handles[0], |access| {
        (access.hash, access.policy) = (hash, policy.to_vec());
    })
}

pub fn control(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let switches = (Handles::HIERARCHY | Handles::PLATFORM_NV).or_null();
    let (target, enables) = (
        call.next(|reader| switches.read(reader))?,
        call.last(Reader::flag)?,
    );
    let by = call.handles[0];
    let switch = SWITCHES.into_iter().find(|switch| switch.has(target));
    let switch = switch.ok_or(Code::VALUE.parameter(1))?;
    // A hierarchy that is off cannot authorize this, so only the platform turns one on.
    require(by == PLATFORM || by == target, Code::AUTH_TYPE)?;
    tpm.commit(|state| state.disabled.set(switch, !enables))?;
    if !enables && target != PLATFORM_NV {
        tpm.flush_hierarchy(target);
    }
    Ok(())
}

pub fn change_platform_seed(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let seeds = Seeds::new(&mut tpm.platform)?;
    tpm.commit(|state| {
        state.platform_seeds = seeds;
        state
            .objects
            .retain(|_, object| object.hierarchy != PLATFORM);
    })?;
    (tpm.platform_access.hash, tpm.platform_access.policy) = Default::default();
    tpm.flush_hierarchy(PLATFORM);
    Ok(())
}

pub fn change_endorsement_seed(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let seeds = Seeds::new(&mut tpm.platform)?;
    tpm.commit(|state| {
        (state.endorsement_seeds, state.endorsement) = (seeds, Access::default());
        state.disabled -= Handles::ENDORSEMENT;
        state
            .objects
            .retain(|_, object| object.hierarchy != ENDORSEMENT);
    })?;
    tpm.flush_hierarchy(ENDORSEMENT);
    Ok(())
}

pub fn clear(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    require(!tpm.state.is_clear_disabled, Code::DISABLED)?;
    let mut next = tpm.state.clone();
    next.storage_seeds = Seeds::new(&mut tpm.platform)?;
    next.endorsement_seeds.proof = random(&mut tpm.platform, SEED_SIZE)?;
    (next.owner, next.endorsement, next.lockout_access) = Default::default();
    next.disabled -= Handles::OWNER | Handles::ENDORSEMENT;
    next.objects
        .retain(|_, object| object.hierarchy == PLATFORM);
    next.remove_indices(|index| !index.is(Flags::PLATFORM_CREATE));
    (next.lockout, next.reset_count, next.is_clock_safe) = (Lockout::DEFAULT, 0, true);
    // If this command starts an audit digest, that is the first.
    next.audit.counter =
        u64::from(tpm.trail.digest.is_empty() && tpm.audit_hash(cc::CLEAR).is_some());
    tpm.store(next, 0)?;
    tpm.trail.counter = 0;
    (tpm.clock.now, tpm.clears) = (0, tpm.clears.wrapping_add(1));
    tpm.flush_hierarchy(OWNER);
    tpm.flush_hierarchy(ENDORSEMENT);
    Ok(())
}

pub fn clear_control(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let disables = call.last(Reader::flag)?;
    require(disables || call.handles[0] == PLATFORM, Code::AUTH_FAIL)?;
    tpm.commit(|state| state.is_clear_disabled = disables)
}

pub fn reset_lockout(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    tpm.commit(|state| state.lockout.failures = 0)
}

pub fn set_lockout(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let lockout = Lockout {
        most_failures: call.next(Reader::u32)?,
        interval: call.next(Reader::u32)?,
        recovery: call.last(Reader::u32)?,
        ..tpm.state.lockout
    };
    tpm.commit(|state| state.lockout = lockout)
}
