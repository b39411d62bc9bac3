//! Policy commands by which another entity approves: with a signature, a password or a ticket.

use super::{Call, Output, cc};
use crate::code::{Blame, Code, Result, require};
use crate::entity::Entity;
use crate::hash::Hash;
use crate::index::Type;
use crate::session::{Demand, Session};
use crate::signature::Signature;
use crate::ticket::{AUTH_SECRET, AUTH_SIGNED, Ticket, VERIFIED};
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};

/// In a ticket's timeout, says that it ends with this power-on. All of this TPM's do.
const ENDS_AT_RESET: u64 = 1 << 63;

/// The terms on which an entity approves.
struct Terms<'a> {
    command_hash: &'a [u8],
    reference: &'a [u8],
    /// The TPM's time at which they end.
    timeout: Option<u64>,
}

impl Terms<'_> {
    fn demand(&self) -> Option<Demand> {
        (!self.command_hash.is_empty()).then(|| Demand::Command(self.command_hash.to_vec()))
    }

    /// The timeout comes from the parameter `in_timeout`, and the command's hash is the second.
    fn check(&self, tpm: &Tpm, session: &Session, in_timeout: usize) -> Result {
        let is_current = self.timeout.is_none_or(|end| end >= tpm.clock.time);
        require(is_current, Code::EXPIRED.parameter(in_timeout))?;
        let size_suits = [0, session.hash.size()].contains(&self.command_hash.len());
        require(size_suits, Code::SIZE.parameter(2))?;
        self.demand()
            .map_or(Ok(()), |demand| session.check_demand(&demand))
    }

    fn record(&self, session: &mut Session, code: u32, name: &[u8]) {
        session.extend(&[&code.to_be_bytes(), name]);
        session.extend(&[self.reference]);
        let policy = &mut session.policy;
        policy.demand = self.demand().or(policy.demand.take());
        policy.timeout = policy.timeout.into_iter().chain(self.timeout).min();
    }
}

/// The first four parameters of `PolicySigned` and `PolicySecret`.
struct Request<'a> {
    nonce: &'a [u8],
    terms: Terms<'a>,
    /// Seconds. A negative number asks for a ticket too.
    expiration: i32,
}

impl<'a> Request<'a> {
    fn read(call: &mut Call<'a>) -> Result<Self> {
        Ok(Self {
            nonce: call.next(Reader::digest)?,
            terms: Terms {
                command_hash: call.next(Reader::digest)?,
                reference: call.next(Reader::digest)?,
                timeout: None,
            },
            expiration: call.next(Reader::u32)?.cast_signed(),
        })
    }

    fn check(&mut self, tpm: &Tpm, session: &Session) -> Result {
        // With no nonce to tie it to the session, it counts from power-on.
        let start = match self.nonce {
            [] => tpm.clock.time % 1000,
            nonce if *nonce == **session.nonce => session.start,
            _ => return Err(Code::NONCE.parameter(1)),
        };
        let span = u64::from(self.expiration.unsigned_abs()) * 1000;
        self.terms.timeout = (span != 0).then_some(start + span);
        self.terms.check(tpm, session, 4)
    }

    /// Records the approval of the first handle in the second, and writes a timeout and a ticket.
    fn grant(&self, tpm: &mut Tpm, call: &Call, tag: u16, out: &mut Output) -> Result {
        let (entity, terms) = (tpm.entity(call.handles[0]), &self.terms);
        let name = entity.name();
        terms.record(tpm.session_mut(call.handles[1])?, command_of(tag), &name);
        // A ticket would let a PIN be used more often than its limit.
        let is_counted = matches!(&entity, Entity::Index(index) if index.kind() == Type::PinPass);
        match terms.timeout.filter(|_| self.expiration < 0 && !is_counted) {
            Some(timeout) => {
                let timeout = (timeout | ENDS_AT_RESET).to_be_bytes();
                let boot = &tpm.null_seeds.proof;
                let parts = [terms.command_hash, terms.reference, &name, &timeout, boot];
                tpm.write_ticket(tag, entity.hierarchy(), &parts, out.sized(&timeout));
            }
            None => Ticket::write_null(tag, out.sized(&[])),
        }
        Ok(())
    }
}

fn command_of(tag: u16) -> u32 {
    match tag {
        AUTH_SIGNED => cc::POLICY_SIGNED,
        _ => cc::POLICY_SECRET,
    }
}

pub fn signed(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (mut request, signature) = (Request::read(call)?, call.last(Signature::read)?);
    let session = tpm.session(call.handles[1])?;
    if !session.is_trial() {
        request.check(tpm, session)?;
        let (hash, terms) = (signature.scheme.hash().ok_or(Code::SCHEME)?, &request.terms);
        let expiration = request.expiration.to_be_bytes();
        let digest = hash.digest(&[
            request.nonce,
            &expiration,
            terms.command_hash,
            terms.reference,
        ]);
        let key = tpm
            .object(call.handles[0])
            .ok_or(Code::SCHEME.parameter(5))?;
        signature
            .verify(&mut tpm.platform, &key, &digest)
            .in_parameter(5)?;
    }
    request.grant(tpm, call, AUTH_SIGNED, out)
}

pub fn secret(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let mut request = Request::read(call)?;
    call.none()?;
    let session = tpm.session(call.handles[1])?;
    if !session.is_trial() {
        request.check(tpm, session)?;
    }
    request.grant(tpm, call, AUTH_SECRET, out)
}

pub fn ticket(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let timeout = call.next(|reader| reader.sized(8))?;
    let (command_hash, reference) = (call.next(Reader::digest)?, call.next(Reader::digest)?);
    let name = call.next(Reader::data)?;
    let ticket = call.last(|reader| Ticket::read(reader, &[AUTH_SIGNED, AUTH_SECRET]))?;
    let session = tpm.session(call.handles[0])?;
    require(!session.is_trial(), Code::ATTRIBUTES.handle(1))?;
    let end = Reader(timeout).u64().or(Err(Code::SIZE.parameter(1)))?;
    let terms = Terms {
        command_hash,
        reference,
        timeout: Some(end & !ENDS_AT_RESET),
    };
    terms.check(tpm, session, 1)?;
    let parts = [
        command_hash,
        reference,
        name,
        timeout,
        &tpm.null_seeds.proof,
    ];
    require(tpm.is_valid(&ticket, &parts), Code::TICKET.parameter(5))?;
    terms.record(
        tpm.session_mut(call.handles[0])?,
        command_of(ticket.tag),
        name,
    );
    Ok(())
}

pub fn authorize(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let (approved, reference) = (call.next(Reader::digest)?, call.next(Reader::digest)?);
    let name = call.next(Reader::data)?;
    let ticket = call.last(|reader| Ticket::read(reader, &[VERIFIED]))?;
    let mut digest = Reader(name);
    let hash = Hash::read(&mut digest).in_parameter(3)?;
    require(digest.0.len() == hash.size(), Code::SIZE.parameter(3))?;
    let session = tpm.session(call.handles[0])?;
    if !session.is_trial() {
        require(approved == session.policy.digest, Code::VALUE.parameter(1))?;
        let signed = hash.digest(&[approved, reference]);
        require(
            tpm.is_valid(&ticket, &[&signed, name]),
            Code::VALUE.parameter(4),
        )?;
    }
    let session = tpm.session_mut(call.handles[0])?;
    session.clear_digest();
    session.extend(&[&cc::POLICY_AUTHORIZE.to_be_bytes(), name]);
    session.extend(&[reference]);
    Ok(())
}

pub fn authorize_nv(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    call.none()?;
    let [by, index, session] = call.handles;
    let (index, session) = (tpm.index(index)?, tpm.session_mut(session)?);
    if !session.is_trial() {
        index.check_reader(by)?;
        let mut reader = Reader(&index.data);
        let hash = Hash::read(&mut reader)?;
        let approved = reader.bytes(hash.size())?;
        require(hash == session.hash, Code::HASH)?;
        require(approved == session.policy.digest, Code::VALUE)?;
    }
    session.clear_digest();
    session.extend(&[&cc::POLICY_AUTHORIZE_NV.to_be_bytes(), &index.name()]);
    Ok(())
}
