//! Reading and setting the clock.

use super::{Call, Output};
use crate::code::{Code, Result, require};
use crate::tpm::Tpm;
use crate::wire::Reader;

/// Leaves the clock thousands of years in which to run.
const LATEST_SETTING: u64 = 0xffff_0000_0000_0000;

pub fn read(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    call.none()?;
    tpm.report_time(out)
}

pub fn set(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let clock = call.last(Reader::u64)?;
    let goes_forward = (tpm.clock.now..=LATEST_SETTING).contains(&clock);
    require(goes_forward, Code::VALUE.parameter(1))?;
    let mut next = tpm.state.clone();
    next.clock = clock;
    tpm.store(next, clock)?;
    tpm.clock.now = clock;
    Ok(())
}

pub fn adjust_rate(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let step = call.last(|reader| {
        let step = reader.u8()?.cast_signed();
        let size = [0, 1, 30, 300]
            .get(usize::from(step.unsigned_abs()))
            .copied();
        Ok(i32::from(step.signum()) * size.ok_or(Code::VALUE)?)
    })?;
    tpm.clock.speed_up(step);
    Ok(())
}
