//! A command's path: its header, handles and sessions, its action, and its response.

use alloc::vec::Vec;

use crate::authorize::Authorization;
use crate::code::{Code, Result, require};
use crate::commands::{self, Call, Traits, cc};
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};
use crate::{MAX_MESSAGE_SIZE, Secret};

const NO_SESSIONS: u16 = 0x8001;
const SESSIONS: u16 = 0x8002;
const HEADER_SIZE: usize = 10;
/// The size of a session with no nonce and no password.
const SMALLEST_SESSION: usize = 9;

pub(crate) fn execute(tpm: &mut Tpm, command: &[u8]) -> Secret {
    let milliseconds = tpm.platform.milliseconds();
    tpm.clock.advance(milliseconds);
    if tpm.is_started {
        tpm.forgive();
    }
    run(tpm, command).unwrap_or_else(|code| response(NO_SESSIONS, code, &[]))
}

fn response(tag: u16, Code(code): Code, body: &[&[u8]]) -> Secret {
    let size = HEADER_SIZE + body.iter().map(|part| part.len()).sum::<usize>();
    let mut response = Secret::new(Vec::with_capacity(size));
    response.u16(tag).u32(size as u32).u32(code);
    body.iter().for_each(|part| _ = response.bytes(part));
    response
}

fn run(tpm: &mut Tpm, bytes: &[u8]) -> Result<Secret> {
    let mut reader = Reader(bytes);
    let tag = reader.u16()?;
    require(matches!(tag, NO_SESSIONS | SESSIONS), Code::BAD_TAG)?;
    let is_whole = reader.u32()? as usize == bytes.len() && bytes.len() <= MAX_MESSAGE_SIZE;
    require(is_whole, Code::COMMAND_SIZE)?;
    let command = commands::find(reader.u32()?).ok_or(Code::COMMAND_CODE)?;
    let reports = matches!(command.code, cc::GET_TEST_RESULT | cc::GET_CAPABILITY);
    require(!tpm.has_failed || reports, Code::FAILURE)?;
    require(
        tpm.is_started != (command.code == cc::STARTUP),
        Code::INITIALIZE,
    )?;

    let mut handles = [0; 3];
    for (number, (kind, handle)) in (1..).zip(command.handles.iter().zip(&mut handles)) {
        *handle = kind.read(&mut reader).map_err(|code| code.handle(number))?;
    }
    let named = &handles[..command.handles.len()];
    for (number, &handle) in (1..).zip(named) {
        tpm.check_present(handle, number)?;
    }
    let mut sessions: &[u8] = &[];
    if tag == SESSIONS {
        let size = reader.u32()? as usize;
        require(size >= SMALLEST_SESSION, Code::SIZE)?;
        sessions = reader.bytes(size).or(Err(Code::SIZE))?;
        require(!command.has(Traits::NO_SESSIONS), Code::AUTH_CONTEXT)?;
    }
    let mut authorization = Authorization::check(tpm, command, named, sessions, reader.0)?;
    let decrypted = authorization.decrypt(tpm)?;
    let parameters = decrypted.as_ref().map_or(reader.0, |it| it.as_slice());

    let mut output = Secret::new(Vec::new());
    (command.run)(tpm, &mut Call::new(handles, parameters), &mut output)?;

    let handle_size = if command.has(Traits::GIVES_HANDLE) {
        4
    } else {
        0
    };
    let (handle, parameters) = output.split_at_mut(handle_size);
    let acknowledgements = authorization.respond(tpm, parameters)?;
    if command.has(Traits::FLUSHES) {
        let sequence = named.last().map_or(0, |&last| crate::handle::slot(last));
        tpm.objects[sequence] = None;
    }
    let size = (parameters.len() as u32).to_be_bytes();
    let size = if tag == SESSIONS { &size[..] } else { &[] };
    Ok(response(
        tag,
        Code(0),
        &[handle, size, parameters, &acknowledgements],
    ))
}
