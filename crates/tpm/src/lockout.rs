//! The defence against dictionary attacks.
//!
//! A client may control the storage too. It could then take a write for the sign of a wrong
//! password, and cut the power before that write lands. So the price of a guess is stored before
//! the guess is checked: see [`Tpm::before_guess`].

use crate::code::{Code, Result, require};
use crate::session::Guard;
use crate::tpm::Tpm;

impl Tpm {
    /// Forgives what has been waited out.
    pub(crate) fn forgive(&mut self) {
        let (mut lockout, time) = (self.state.lockout, self.clock.time);
        let interval = u64::from(lockout.interval) * 1000;
        let periods = (time - self.failed_at).checked_div(interval);
        let forgiven = periods.and_then(|periods| periods.try_into().ok());
        lockout.failures = (lockout.failures).saturating_sub(forgiven.unwrap_or(u32::MAX));
        self.failed_at += periods.unwrap_or(0) * interval;
        if lockout.recovery != 0 && (time - self.blocked_at) / 1000 >= lockout.recovery.into() {
            lockout.is_blocked = false;
        }
        if lockout != self.state.lockout {
            // Unless it is stored, each power cut adds a failure that never goes. If it cannot
            // be, the command that happened to come now need not fail.
            _ = self.commit(|state| state.lockout = lockout);
            self.state.lockout = lockout;
        }
    }

    pub(crate) fn check_not_locked_out(&mut self, guard: Guard) -> Result {
        if self.has_unsaved_failure && (guard.counter || guard.lockout) {
            self.commit(|_| ())?;
        }
        let lockout = &self.state.lockout;
        let is_locked = guard.lockout && lockout.is_blocked
            || guard.counter && lockout.failures >= lockout.most_failures;
        require(!is_locked, Code::LOCKOUT)
    }

    /// The lockout password is blocked until it proves right. Any other marks the TPM, once in a
    /// boot, so that the next start counts one failure unless `Shutdown` came first.
    pub(crate) fn before_guess(&mut self, guard: Guard) -> Result {
        let lockout = self.state.lockout;
        let marks = guard.counter && lockout.interval != 0 && !lockout.is_at_risk;
        if guard.is_secret && (guard.lockout || marks) {
            self.commit(|state| {
                state.lockout.is_blocked |= guard.lockout;
                state.lockout.is_at_risk |= marks;
            })?;
        }
        if guard.lockout {
            self.blocked_at = self.clock.time;
        }
        Ok(())
    }

    /// Gives the answer to a guess, once it is durable.
    pub(crate) fn after_guess(&mut self, guard: Guard, is_right: bool) -> Result {
        if is_right {
            return match guard.lockout {
                true => self.commit(|state| state.lockout.is_blocked = false),
                false => Ok(()),
            };
        }
        require(guard.counter || guard.lockout, Code::BAD_AUTH)?;
        // With no storage only an empty password gets this far, and that needs no defence.
        require(self.platform.is_present(), Code::AUTH_FAIL)?;
        let mut lockout = self.state.lockout;
        lockout.is_blocked |= guard.lockout;
        if guard.counter && lockout.interval != 0 {
            lockout.failures = lockout.failures.saturating_add(1);
            self.failed_at = self.clock.time;
        }
        // Unlike other changes, this one holds even if it cannot be stored.
        self.has_unsaved_failure |= lockout != self.state.lockout;
        self.state.lockout = lockout;
        self.commit(|_| ())?;
        Err(Code::AUTH_FAIL)
    }
}
