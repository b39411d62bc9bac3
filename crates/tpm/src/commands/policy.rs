//! Policy commands that assert something of the TPM, or of the command to be authorized.

use alloc::vec::Vec;

use super::{Call, Output, cc, find};
use crate::code::{Code, Result, require};
use crate::pcr::Selection;
use crate::session::{Demand, Proof, Session};
use crate::tpm::Tpm;
use crate::wire::{Reader, written};

/// The size of a `TPMS_TIME_INFO`.
const TIME_INFO_SIZE: usize = 25;

/// The session that is the command's only handle.
fn session<'a>(tpm: &'a mut Tpm, call: &Call) -> Result<&'a mut Session> {
    tpm.session_mut(call.handles[0])
}

pub fn or(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let branches = call.last(|reader| {
        require({ *reader }.u32()? >= 2, Code::SIZE)?;
        reader.list(8, Reader::digest)
    })?;
    let session = session(tpm, call)?;
    let is_one = session.is_trial() || branches.contains(&&session.policy.digest[..]);
    require(is_one, Code::VALUE.parameter(1))?;
    session.clear_digest();
    session.extend(&[&cc::POLICY_OR.to_be_bytes(), &branches.concat()]);
    Ok(())
}

pub fn pcr(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (given, mut selection) = (call.next(Reader::digest)?, call.last(Selection::read)?);
    let hash = session(tpm, call)?.hash;
    let (present, updates) = (tpm.pcr_digest(hash, &mut selection), tpm.pcr_updates());
    let session = session(tpm, call)?;
    let digest = if given.is_empty() { &present } else { given };
    if !session.is_trial() {
        let earlier = session.policy.pcr_updates;
        require(
            earlier.is_none_or(|then| then == updates),
            Code::PCR_CHANGED,
        )?;
        require(digest == present, Code::VALUE.parameter(1))?;
        session.policy.pcr_updates = Some(updates);
    }
    let selection = written(|out| selection.write(out));
    session.extend(&[&cc::POLICY_PCR.to_be_bytes(), &selection, digest]);
    Ok(())
}

pub fn locality(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (asked, session) = (call.last(Reader::u8)?, session(tpm, call)?);
    // Below 32 it is a mask of localities, and from there on it is one locality's number.
    let allowed = match session.policy.locality {
        None => asked,
        Some(earlier) if earlier < 32 && asked < 32 => earlier & asked,
        Some(earlier) if earlier == asked => asked,
        Some(_) => 0,
    };
    require(allowed != 0, Code::RANGE.parameter(1))?;
    session.policy.locality = Some(allowed);
    session.extend(&[&cc::POLICY_LOCALITY.to_be_bytes(), &[asked]]);
    Ok(())
}

/// The parameters of `PolicyNV` and `PolicyCounterTimer`.
struct Comparison<'a> {
    operand: &'a [u8],
    offset: u16,
    /// `TPM_EO`.
    operation: u16,
}

impl<'a> Comparison<'a> {
    fn read(call: &mut Call<'a>) -> Result<Self> {
        Ok(Self {
            operand: call.next(Reader::digest)?,
            offset: call.next(Reader::u16)?,
            operation: call.last(|reader| {
                let operation = reader.u16()?;
                require(operation <= 11, Code::VALUE).map(|()| operation)
            })?,
        })
    }

    /// The part of `data` that is compared. `past_end` is the error if only its start is there.
    fn part<'b>(&self, data: &'b [u8], past_end: Code) -> Result<&'b [u8]> {
        let rest = data
            .get(self.offset.into()..)
            .ok_or(Code::VALUE.parameter(2))?;
        rest.get(..self.operand.len()).ok_or(past_end)
    }

    fn check(&self, value: &[u8]) -> Result {
        let is_negative = |number: &[u8]| number.first().is_some_and(|&first| first >= 0x80);
        let unsigned = value.cmp(self.operand);
        let signed = is_negative(self.operand)
            .cmp(&is_negative(value))
            .then(unsigned);
        let order = if self.operation.is_multiple_of(2) {
            signed
        } else {
            unsigned
        };
        let mut pairs = value.iter().zip(self.operand);
        let holds = match self.operation {
            0 => order.is_eq(),
            1 => order.is_ne(),
            2 | 3 => order.is_gt(),
            4 | 5 => order.is_lt(),
            6 | 7 => order.is_ge(),
            8 | 9 => order.is_le(),
            10 => pairs.all(|(bits, mask)| bits & mask == *mask),
            _ => pairs.all(|(bits, mask)| bits & mask == 0),
        };
        require(holds, Code::POLICY)
    }

    fn record(&self, session: &mut Session, code: u32, name: &[u8]) {
        let (offset, operation) = (self.offset.to_be_bytes(), self.operation.to_be_bytes());
        let arguments = session.hash.digest(&[self.operand, &offset, &operation]);
        session.extend(&[&code.to_be_bytes(), &arguments, name]);
    }
}

pub fn nv(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let ([by, index, session], comparison) = (call.handles, Comparison::read(call)?);
    let (index, session) = (tpm.index(index)?, tpm.session_mut(session)?);
    if !session.is_trial() {
        index.check_reader(by)?;
        comparison.check(comparison.part(&index.data, Code::SIZE.parameter(1))?)?;
    }
    comparison.record(session, cc::POLICY_NV, &index.name());
    Ok(())
}

pub fn counter_timer(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let comparison = Comparison::read(call)?;
    comparison.part(&[0; TIME_INFO_SIZE], Code::RANGE)?;
    if !session(tpm, call)?.is_trial() {
        let mut time = Vec::new();
        tpm.report_time(&mut time)?;
        comparison.check(comparison.part(&time, Code::RANGE)?)?;
    }
    comparison.record(session(tpm, call)?, cc::POLICY_COUNTER_TIMER, &[]);
    Ok(())
}

pub fn command_code(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (code, session) = (call.last(Reader::u32)?, session(tpm, call)?);
    let agrees = session.policy.command.is_none_or(|earlier| earlier == code);
    require(agrees, Code::VALUE.parameter(1))?;
    require(find(code).is_some(), Code::POLICY_CC.parameter(1))?;
    session.policy.command = Some(code);
    session.extend(&[&cc::POLICY_COMMAND_CODE.to_be_bytes(), &code.to_be_bytes()]);
    Ok(())
}

fn demand(tpm: &mut Tpm, call: &mut Call, code: u32, kind: fn(Vec<u8>) -> Demand) -> Result {
    let (digest, session) = (call.last(Reader::digest)?, session(tpm, call)?);
    let demand = kind(digest.to_vec());
    let size = require(digest.len() == session.hash.size(), Code::SIZE.parameter(1));
    match demand {
        Demand::Command(_) => size.and(session.check_demand(&demand)),
        Demand::Names(_) => size.and(require(session.policy.demand.is_none(), Code::CPHASH)),
        Demand::Template(_) => session.check_demand(&demand).and(size),
    }?;
    session.policy.demand = Some(demand);
    session.extend(&[&code.to_be_bytes(), digest]);
    Ok(())
}

pub fn command_hash(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    demand(tpm, call, cc::POLICY_CP_HASH, Demand::Command)
}

pub fn name_hash(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    demand(tpm, call, cc::POLICY_NAME_HASH, Demand::Names)
}

pub fn template(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    demand(tpm, call, cc::POLICY_TEMPLATE, Demand::Template)
}

pub fn duplication_select(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (object, new_parent) = (call.next(Reader::data)?, call.next(Reader::data)?);
    let (includes_object, session) = (call.last(Reader::flag)?, session(tpm, call)?);
    require(session.policy.demand.is_none(), Code::CPHASH)?;
    require(session.policy.command.is_none(), Code::COMMAND_CODE)?;
    session.policy.demand = Some(Demand::Names(session.hash.digest(&[object, new_parent])));
    session.policy.command = Some(cc::DUPLICATE);
    session.extend(&[
        &cc::POLICY_DUPLICATION_SELECT.to_be_bytes(),
        if includes_object { object } else { &[] },
        new_parent,
        &[includes_object.into()],
    ]);
    Ok(())
}

/// Both ways give one digest, so the policy's user chooses between them.
fn demand_auth(tpm: &mut Tpm, call: &mut Call, proof: Proof) -> Result {
    call.none()?;
    let session = session(tpm, call)?;
    session.policy.proof = Some(proof);
    session.extend(&[&cc::POLICY_AUTH_VALUE.to_be_bytes()]);
    Ok(())
}

pub fn auth_value(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    demand_auth(tpm, call, Proof::Hmac)
}

pub fn password(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    demand_auth(tpm, call, Proof::Password)
}

pub fn nv_written(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (is_written, session) = (call.last(Reader::flag)?, session(tpm, call)?);
    require(
        session.policy.is_written != Some(!is_written),
        Code::VALUE.parameter(1),
    )?;
    session.policy.is_written = Some(is_written);
    session.extend(&[&cc::POLICY_NV_WRITTEN.to_be_bytes(), &[is_written.into()]]);
    Ok(())
}
