//! What each thread should be doing, going by the tokens that the guest has been given.

use ravelin_abi::call::WIDE;
use ravelin_abi::tee::RESUME;
use ravelin_el2::thread::{Pause, Status};

use crate::cores::Entered;
use crate::invariant::{Checked, Invariant, Violation, require};

/// OP-TEE's call that continues a paused one, with the token in register 3.
pub const RETURN_FROM_RPC: u32 = 0x3200_0003;
/// One of its calls that may wait.
pub const CALL_WITH_ARG: u32 = 0x3200_0004;
/// One that may not.
pub const FAST_CALL: u32 = 0xb200_0000;

/// The function and the token, if these registers ask to continue a call.
pub fn presented(registers: &[u64; 7]) -> Option<(u32, u32)> {
    match registers[0] as u32 & !WIDE {
        RESUME => Some((RESUME, registers[1] as u32)),
        RETURN_FROM_RPC => Some((RETURN_FROM_RPC, registers[3] as u32)),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Call {
    #[default]
    None,
    Running,
    /// It waits for this function, with the thread's latest token.
    Paused {
        entry: u32,
        wants_reply: bool,
    },
}

/// How a thread last left its VM.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Left {
    Returning,
    Asking,
    Otherwise,
}

#[derive(Clone, Debug, Default)]
pub struct Thread {
    pub call: Call,
    /// The latest token that the guest got for it, and the one before.
    pub tokens: [Option<u32>; 2],
}

impl Thread {
    pub fn awaits(&self, presented: Option<(u32, u32)>) -> bool {
        matches!(self.call, Call::Paused { entry, .. } if presented == self.tokens[0].map(|it| (entry, it)))
    }

    /// It enters its VM because of a call of the guest's.
    pub fn enter(&mut self, entered: Entered, presented: Option<(u32, u32)>) -> Checked {
        let found = (entered.is_mid_call, entered.has_guests_registers);
        let is_right = match self.call {
            Call::None => found == (false, true),
            Call::Running => false,
            Call::Paused { wants_reply, .. } => {
                self.awaits(presented) && found == (true, wants_reply)
            }
        };
        require!(
            is_right,
            Token,
            "{entered:?} by {presented:x?}, but was {self:x?}"
        );
        self.call = Call::Running;
        Ok(())
    }

    /// Its core is back in the guest, with these results.
    pub fn stop(
        &mut self,
        left: Left,
        status: Status,
        is_dead: bool,
        results: &[u64; 4],
    ) -> Checked {
        self.call = Call::None;
        let is_right = match status {
            Status::Free => left == Left::Returning,
            Status::Abandoned => is_dead && left != Left::Returning,
            Status::Held => false,
            Status::Paused(token) => {
                let (entry, register) = match token.is(Pause::Interrupted) {
                    true => (RESUME, 1),
                    false => (RETURN_FROM_RPC, 3),
                };
                let is_new = !self.tokens.contains(&Some(token.bits()));
                self.tokens = [Some(token.bits()), self.tokens[0]];
                self.call = Call::Paused {
                    entry,
                    wants_reply: left == Left::Asking,
                };
                is_new && left != Left::Returning && results[register] == token.bits().into()
            }
        };
        require!(
            is_right,
            CallIsKept,
            "a thread stopped as {status:x?}, with results {results:x?}"
        );
        Ok(())
    }

    /// Compares the hypervisor's thread with the record. A dead TEE's paused calls are over.
    pub fn check(&mut self, status: Status, is_dead: bool) -> Checked {
        let is_right = match (self.call, status) {
            (Call::Running, _) => status == Status::Held,
            _ if is_dead => {
                self.call = Call::None;
                true
            }
            (Call::Paused { .. }, Status::Paused(token)) => self.tokens[0] == Some(token.bits()),
            (call, _) => call == Call::None && status == Status::Free,
        };
        require!(
            is_right,
            CallIsKept,
            "a thread is {status:x?}, but should be {self:x?}"
        );
        Ok(())
    }
}
