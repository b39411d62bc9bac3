//! Command audit: a digest of each use of the commands that the owner lists.
//!
//! The digest ends with the power. Each new one has the next number of a stored counter, so an
//! auditor can tell that one is missing.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use crate::code::Result;
use crate::commands::{COMMANDS, cc};
use crate::hash::Hash;
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};

/// The part that is stored.
#[derive(Clone, PartialEq)]
pub(crate) struct Audit {
    pub hash: Hash,
    /// The number of the latest digest, or of one that a command was about to start.
    pub counter: u64,
    pub commands: BTreeSet<u32>,
}

/// The part that ends with the power.
pub(crate) struct Trail {
    pub counter: u64,
    /// Empty until a listed command succeeds.
    pub digest: Vec<u8>,
}

impl Audit {
    pub fn new() -> Self {
        Self {
            hash: Hash::Sha256,
            counter: 0,
            commands: [cc::SET_COMMAND_CODE_AUDIT_STATUS].into(),
        }
    }

    pub fn read(reader: &mut Reader) -> Result<Self> {
        Ok(Self {
            hash: Hash::read(reader)?,
            counter: reader.u64()?,
            commands: BTreeSet::from_iter(read_commands(reader)?),
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.u16(self.hash as u16).u64(self.counter);
        out.u32(self.commands.len() as u32);
        self.commands.iter().for_each(|&code| _ = out.u32(code));
    }
}

/// `TPML_CC`.
pub(crate) fn read_commands(reader: &mut Reader) -> Result<Vec<u32>> {
    reader.list(COMMANDS.len() as u32, Reader::u32)
}

impl Tpm {
    /// The hash that a command is audited with, if it is.
    pub(crate) fn audit_hash(&self, code: u32) -> Option<Hash> {
        let audit = &self.state.audit;
        audit.commands.contains(&code).then_some(audit.hash)
    }

    /// Stores the number of any digest that an audited command will start. If that came after the
    /// command, a client that controls the storage could run it and leave no trace.
    pub(crate) fn before_audited(&mut self, code: u32) -> Result {
        if !self.trail.digest.is_empty() && code != cc::GET_COMMAND_AUDIT_DIGEST {
            return Ok(());
        }
        let next = self.trail.counter.saturating_add(1);
        self.commit(|state| state.audit.counter = next)
    }

    /// Adds a command that succeeded, by its parameters' and its response's digests under `hash`.
    pub(crate) fn after_audited(&mut self, hash: Hash, command: &[u8], response: &[u8]) {
        let trail = &mut self.trail;
        // A change of the hash only ends the digest.
        if hash != self.state.audit.hash {
            return trail.digest.clear();
        }
        if trail.digest.is_empty() {
            trail.digest.resize(hash.size(), 0);
            trail.counter = self.state.audit.counter;
        }
        trail.digest = hash.digest(&[&trail.digest, command, response]);
    }
}
