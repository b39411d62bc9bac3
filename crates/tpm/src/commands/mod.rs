//! The commands' actions, grouped much as in part 3 of the specification.
//!
//! An action reads all of its parameters, then checks them, and only then changes anything.

mod approval;
mod asymmetric;
mod attest;
mod audit;
mod capability;
mod clock;
mod context;
mod credential;
mod duplication;
mod ephemeral;
mod hierarchy;
mod nv;
mod object;
mod pcr;
mod policy;
mod sequence;
mod session;
mod startup;
mod symmetric;
mod table;

use alloc::vec::Vec;

pub(crate) use self::table::{COMMANDS, cc};
use crate::code::{Blame, Result};
use crate::entity::Role;
use crate::handle::Handles;
use crate::tpm::Tpm;
use crate::wire::Reader;

bitflags::bitflags! {
    /// The high bits are those of `TPMA_CC`.
    #[derive(Clone, Copy)]
    pub(crate) struct Traits: u32 {
        /// Its first parameter is a `TPM2B`, which a session can encrypt.
        const SIZED_INPUT = 1;
        /// So is its response's.
        const SIZED_OUTPUT = 1 << 1;
        const NO_SESSIONS = 1 << 2;
        /// The specification lets it write to NV memory.
        const USES_NV = 1 << 22;
        /// It may flush any number of objects.
        const EXTENSIVE = 1 << 23;
        /// It flushes its last handle.
        const FLUSHES = 1 << 24;
        /// Its output starts with a handle.
        const GIVES_HANDLE = 1 << 28;
    }
}

/// The response's handle, if it has one, and its parameters.
type Output = Vec<u8>;

pub(crate) struct Command {
    pub code: u32,
    pub run: fn(&mut Tpm, &mut Call, &mut Output) -> Result,
    pub handles: &'static [Handles],
    pub roles: &'static [Role],
    traits: Traits,
}

impl Command {
    pub fn has(&self, traits: Traits) -> bool {
        self.traits.contains(traits)
    }

    /// `TPMA_CC`.
    fn attributes(&self) -> u32 {
        self.code | self.traits.bits() & !0xffff | (self.handles.len() as u32) << 25
    }
}

pub(crate) fn find(code: u32) -> Option<&'static Command> {
    let at = COMMANDS.binary_search_by_key(&code, |command| command.code);
    at.ok().map(|at| &COMMANDS[at])
}

/// An authorized command's handles, which all name something, and its parameters.
pub(crate) struct Call<'a> {
    handles: [u32; 3],
    reader: Reader<'a>,
    parameters_read: usize,
}

impl<'a> Call<'a> {
    pub fn new(handles: [u32; 3], parameters: &'a [u8]) -> Self {
        Self {
            handles,
            reader: Reader(parameters),
            parameters_read: 0,
        }
    }

    /// Reads a parameter, and blames it for any error.
    fn next<T>(&mut self, read: impl FnOnce(&mut Reader<'a>) -> Result<T>) -> Result<T> {
        self.parameters_read += 1;
        read(&mut self.reader).in_parameter(self.parameters_read)
    }

    /// Reads a parameter after which nothing may follow.
    fn last<T>(&mut self, read: impl FnOnce(&mut Reader<'a>) -> Result<T>) -> Result<T> {
        let value = self.next(read)?;
        self.none().map(|()| value)
    }

    /// Checks that no parameter is left.
    fn none(&self) -> Result {
        self.reader.end()
    }
}
