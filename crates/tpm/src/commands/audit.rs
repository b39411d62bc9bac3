//! Choosing the commands that are audited.

use super::{Call, Output, cc, find};
use crate::audit::read_commands;
use crate::code::{Code, Result, require};
use crate::hash::Hash;
use crate::tpm::Tpm;

pub fn set_status(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let hash = call.next(Hash::read_or_null)?;
    let (added, removed) = (call.next(read_commands)?, call.last(read_commands)?);
    if let Some(hash) = hash.filter(|&hash| hash != tpm.state.audit.hash) {
        let is_alone = added.is_empty() && removed.is_empty();
        require(is_alone, Code::VALUE.parameter(1))?;
        return tpm.commit(|state| state.audit.hash = hash);
    }
    let can_be_audited = |&code: &u32| find(code).is_some() && code != cc::SHUTDOWN;
    let stays = |code: &u32| *code == cc::SET_COMMAND_CODE_AUDIT_STATUS || !removed.contains(code);
    tpm.commit(|state| {
        let commands = &mut state.audit.commands;
        commands.extend(added.into_iter().filter(can_be_audited));
        commands.retain(stays);
    })
}
