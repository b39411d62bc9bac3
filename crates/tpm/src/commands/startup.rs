//! Starting, shutting down and testing.

use hex_literal::hex;

use super::{Call, Output};
use crate::algorithm::Mode;
use crate::code::{Code, Result, require};
use crate::handle::Handles;
use crate::hash::Hash;
use crate::index::Index;
use crate::platform::Direction;
use crate::state::State;
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};
use crate::wrap::ZERO_IV;

const MOST_ALGORITHMS: u32 = 64;

/// Whether a `TPM_SU` is `TPM_SU_STATE`.
fn read_keeps_state(reader: &mut Reader) -> Result<bool> {
    let kind = reader.u16()?;
    require(kind <= 1, Code::VALUE).map(|()| kind == 1)
}

/// Every start is a TPM Reset. The PCRs are the platform's, so a session that had checked them
/// must not be resumed under a boot that has others.
pub fn startup(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    require(!call.last(read_keeps_state)?, Code::VALUE.parameter(1))?;
    let is_reboot = tpm.platform.is_first_start();
    let opens_platform = is_reboot && tpm.platform.opens_platform_hierarchy();
    tpm.commit(|state| {
        let lockout = &mut state.lockout;
        if core::mem::take(&mut lockout.is_at_risk) && lockout.failures < lockout.most_failures {
            lockout.failures += 1;
        }
        if is_reboot {
            lockout.is_blocked &= lockout.recovery != 0;
            state.disabled = Handles::empty();
            state.change_indices(Index::reboot);
        } else {
            state.change_indices(Index::restart);
        }
        state.disabled.set(Handles::PLATFORM, !opens_platform);
        state.is_clock_safe &= core::mem::take(&mut state.is_orderly);
        state.reset_count = state.reset_count.wrapping_add(1);
    })?;
    tpm.is_started = true;
    Ok(())
}

pub fn shutdown(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.last(read_keeps_state)?;
    let end = |state: &mut State| (state.is_orderly, state.lockout.is_at_risk) = (true, false);
    let stored = tpm.commit(end);
    // A write that failed may have landed, so the next guess or report must mark the record again.
    end(&mut tpm.state);
    stored
}

/// Known answers from FIPS 180 and FIPS 197. A wrong one stops the TPM until it is powered off.
fn test(tpm: &mut Tpm) -> Result {
    let digest = hex!("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    let key = hex!("000102030405060708090a0b0c0d0e0f");
    let mut block = hex!("00112233445566778899aabbccddeeff");
    (tpm.platform).aes(&key, Mode::Ecb, Direction::Encrypt, &ZERO_IV, &mut block)?;
    tpm.has_failed |= block != hex!("69c4e0d86a7b0430d8cdb78070b4c55a")
        || Hash::Sha256.digest(&[b"abc"]) != digest;
    require(!tpm.has_failed, Code::FAILURE)
}

pub fn self_test(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.last(Reader::flag)?;
    test(tpm)
}

pub fn incremental_self_test(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let asked = call.last(|reader| reader.list(MOST_ALGORITHMS, Reader::u16))?;
    let is_known = |id: &u16| super::capability::algorithms().any(|(known, _)| known == *id);
    require(asked.iter().all(is_known), Code::VALUE.parameter(1))?;
    test(tpm)?;
    // Nothing is left to test.
    out.u32(0);
    Ok(())
}

pub fn test_result(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    call.none()?;
    out.sized(&[])
        .u32(if tpm.has_failed { Code::FAILURE.0 } else { 0 });
    Ok(())
}
