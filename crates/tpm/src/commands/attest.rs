//! Signed statements of what the TPM holds (`TPMS_ATTEST`).

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::{Call, Output};
use crate::algorithm::Scheme;
use crate::code::{Code, Result, require};
use crate::handle::{ENDORSEMENT, NULL, OWNER, PLATFORM};
use crate::hash::Hash;
use crate::object::Object;
use crate::pcr::Selection;
use crate::sequence::GENERATED;
use crate::signature::{choose_scheme, sign};
use crate::ticket::{CREATION, Ticket};
use crate::tpm::Tpm;
use crate::wire::{MAX_BUFFER, Reader, Writer};

/// Values of `TPMI_ST_ATTEST`.
#[derive(Clone, Copy)]
enum Subject {
    Nv = 0x8014,
    CommandAudit = 0x8015,
    SessionAudit = 0x8016,
    Certify = 0x8017,
    Quote = 0x8018,
    Time = 0x8019,
    Creation = 0x801a,
    NvDigest = 0x801c,
}

/// With no key, a statement is made but not signed.
struct Signer {
    key: Option<Arc<Object>>,
    scheme: Scheme,
}

impl Signer {
    /// The key is the command's handle `in_handle`, and `scheme` comes with its parameter's number.
    fn new(tpm: &Tpm, call: &Call, in_handle: usize, scheme: (Scheme, usize)) -> Result<Self> {
        let (key, scheme) = match call.handles[in_handle - 1] {
            NULL => (None, Scheme::Null),
            handle => {
                let key = tpm.object(handle).ok_or(Code::KEY.handle(in_handle))?;
                let scheme = choose_scheme((&key, in_handle), scheme)?;
                (Some(key), scheme)
            }
        };
        Ok(Self { key, scheme })
    }

    /// Writes the statement and its signature.
    fn attest(
        &self,
        tpm: &mut Tpm,
        (subject, body): (Subject, &[u8]),
        qualifying_data: &[u8],
        out: &mut Output,
    ) -> Result {
        let null = NULL.to_be_bytes();
        // An anonymous signature covers the caller's data, but its statement holds neither that nor
        // the key's name.
        let (name, shown_data, hidden_data) = match &self.key {
            _ if self.scheme.is_anonymous() => (&[][..], &[][..], qualifying_data),
            Some(key) => (&key.qualified_name[..], qualifying_data, &[][..]),
            None => (&null[..], qualifying_data, &[][..]),
        };
        let (mut clock, mut firmware) = (tpm.report_clock()?, tpm.platform.firmware_version());
        // These numbers would let a verifier tell that two of the owner's keys share a TPM.
        if !(self.key.as_ref()).is_some_and(|key| matches!(key.hierarchy, ENDORSEMENT | PLATFORM)) {
            let mask = Hash::Sha256.kdfa(&tpm.seeds(OWNER).proof, b"OBFUSCATE\0", [name, &[]], 16);
            let mut mask = Reader(&mask);
            firmware = firmware.wrapping_add(mask.u64()?);
            clock.reset_count = clock.reset_count.wrapping_add(mask.u32()?);
            clock.restart_count = clock.restart_count.wrapping_add(mask.u32()?);
        }
        let mut statement = Vec::new();
        statement.bytes(&GENERATED).u16(subject as u16);
        clock.write(statement.sized(name).sized(shown_data));
        statement.u64(firmware).bytes(body);
        out.sized(&statement);
        let Some((key, hash)) = self.key.as_ref().zip(self.scheme.hash()) else {
            Scheme::Null.write(out);
            return Ok(());
        };
        let mut digest = hash.digest(&[&statement]);
        if !hidden_data.is_empty() {
            digest = hash.digest(&[hidden_data, &digest]);
        }
        sign(tpm, key, self.scheme, &digest, out)
    }
}

pub fn certify(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, scheme) = (call.next(Reader::data)?, call.last(Scheme::read_signing)?);
    let signer = Signer::new(tpm, call, 2, (scheme, 2))?;
    let object = tpm.object(call.handles[0]).ok_or(Code::TYPE.handle(1))?;
    let mut body = Vec::new();
    body.sized(&object.name)
        .sized(match signer.scheme.is_anonymous() {
            true => &[],
            false => &object.qualified_name,
        });
    signer.attest(tpm, (Subject::Certify, &body), data, out)
}

pub fn certify_creation(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, digest) = (call.next(Reader::data)?, call.next(Reader::digest)?);
    let scheme = call.next(Scheme::read_signing)?;
    let ticket = call.last(|reader| Ticket::read(reader, &[CREATION]))?;
    let signer = Signer::new(tpm, call, 1, (scheme, 3))?;
    let name = tpm.entity(call.handles[1]).name();
    require(
        tpm.is_valid(&ticket, &[&name, digest]),
        Code::TICKET.parameter(4),
    )?;
    let mut body = Vec::new();
    body.sized(&name).sized(digest);
    signer.attest(tpm, (Subject::Creation, &body), data, out)
}

pub fn quote(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, scheme) = (call.next(Reader::data)?, call.next(Scheme::read_signing)?);
    let mut selection = call.last(Selection::read)?;
    let signer = Signer::new(tpm, call, 1, (scheme, 2))?;
    let hash = signer.scheme.hash().ok_or(Code::SCHEME.parameter(2))?;
    let (digest, mut body) = (tpm.pcr_digest(hash, &mut selection), Vec::new());
    selection.write(&mut body);
    body.sized(&digest);
    signer.attest(tpm, (Subject::Quote, &body), data, out)
}

pub fn time(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, scheme) = (call.next(Reader::data)?, call.last(Scheme::read_signing)?);
    let signer = Signer::new(tpm, call, 2, (scheme, 2))?;
    let mut body = Vec::new();
    tpm.report_time(&mut body)?;
    body.u64(tpm.platform.firmware_version());
    signer.attest(tpm, (Subject::Time, &body), data, out)
}

pub fn session_audit(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, scheme) = (call.next(Reader::data)?, call.last(Scheme::read_signing)?);
    let (signer, session) = (Signer::new(tpm, call, 2, (scheme, 2))?, call.handles[2]);
    let digest = tpm.session(session)?.audit.as_ref();
    let mut body = Vec::new();
    body.flag(tpm.exclusive_session == Some(session));
    body.sized(digest.ok_or(Code::TYPE.handle(3))?);
    signer.attest(tpm, (Subject::SessionAudit, &body), data, out)
}

pub fn command_audit(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, scheme) = (call.next(Reader::data)?, call.last(Scheme::read_signing)?);
    let (signer, audit) = (Signer::new(tpm, call, 2, (scheme, 2))?, &tpm.state.audit);
    let codes = Vec::from_iter(audit.commands.iter().flat_map(|code| code.to_be_bytes()));
    let mut body = Vec::new();
    body.u64(tpm.trail.counter).u16(audit.hash as u16);
    body.sized(&tpm.trail.digest)
        .sized(&audit.hash.digest(&[&codes]));
    signer.attest(tpm, (Subject::CommandAudit, &body), data, out)?;
    if signer.key.is_some() {
        tpm.trail.digest.clear();
    }
    Ok(())
}

pub fn nv(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, scheme) = (call.next(Reader::data)?, call.next(Scheme::read_signing)?);
    let (size, offset) = (
        usize::from(call.next(Reader::u16)?),
        call.last(Reader::u16)?,
    );
    let (signer, index) = (
        Signer::new(tpm, call, 1, (scheme, 2))?,
        tpm.index(call.handles[2])?,
    );
    index.check_reader(call.handles[1])?;
    let contents = index.data.get(offset.into()..usize::from(offset) + size);
    let contents = contents.ok_or(Code::NV_RANGE)?;
    require(size <= MAX_BUFFER, Code::VALUE.parameter(3))?;
    let mut body = Vec::new();
    body.sized(&index.name());
    if (size, offset) == (0, 0) {
        let digest = signer.scheme.hash().map(|hash| hash.digest(&[&index.data]));
        body.sized(&digest.unwrap_or_default());
        return signer.attest(tpm, (Subject::NvDigest, &body), data, out);
    }
    body.u16(offset).sized(contents);
    signer.attest(tpm, (Subject::Nv, &body), data, out)
}
