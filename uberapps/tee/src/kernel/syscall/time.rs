//! Clocks, waiting and cancellation.

use core::sync::atomic::Ordering::Relaxed;

use ravelin_optee_abi::ta::{self, Time};
use ravelin_optee_abi::{Error, Result, rpc};

use super::call::Call;
use crate::kernel::rpc::OUTPUT;
use crate::kernel::user;
use crate::machine::Machine;

/// How often a waiting TA looks for a cancellation, in milliseconds.
const POLL_INTERVAL: u64 = 50;

impl<M: Machine> Call<'_, M> {
    pub(super) fn is_cancelled(&self) -> bool {
        !self.session.masks_cancellation.load(Relaxed)
            && (self.session.is_cancelled.load(Relaxed)
                || self.deadline.is_some_and(|deadline| M::now() >= deadline))
    }

    pub(super) fn mask_cancellation(&self, masks: bool, previous_at: u64) -> Result {
        user::put::<M>(
            previous_at,
            u32::from(self.session.masks_cancellation.swap(masks, Relaxed)),
        )
    }

    pub(super) fn wait(&self, milliseconds: u32) -> Result {
        let end = match milliseconds {
            ta::TIMEOUT_INFINITE => u64::MAX,
            _ => M::now() + u64::from(milliseconds),
        };
        while !self.is_cancelled() {
            match end.saturating_sub(M::now()) {
                0 => return Ok(()),
                remaining => self.context.thread.rpc.sleep(remaining.min(POLL_INTERVAL)),
            }
        }
        Err(Error::CANCEL)
    }

    pub(super) fn time(&self, clock: u64, time_at: u64) -> Result {
        let milliseconds = match clock {
            ta::TIME_CAT_SYSTEM => M::now(),
            ta::TIME_CAT_TA_PERSISTENT => {
                let offset = self
                    .context
                    .services
                    .clock_offsets
                    .lock()
                    .get(&self.ta.uuid)
                    .copied();
                offset.ok_or(Error::TIME_NOT_SET)?.wrapping_add(M::now())
            }
            ta::TIME_CAT_REE => {
                let mut time = [OUTPUT];
                self.context
                    .thread
                    .rpc
                    .request(rpc::CMD_GET_TIME, &mut time)?;
                u64::from(time[0].a as u32) * 1000 + time[0].b / 1_000_000 % 1000
            }
            _ => return Err(Error::BAD_PARAMETERS),
        };
        let seconds = milliseconds / 1000;
        user::put::<M>(
            time_at,
            Time {
                seconds: seconds as u32,
                milliseconds: (milliseconds % 1000) as u32,
            },
        )?;
        u32::try_from(seconds).map(drop).or(Err(Error::OVERFLOW))
    }

    pub(super) fn set_time(&self, time: Time) -> Result {
        if time.milliseconds >= 1000 {
            return Err(Error::BAD_PARAMETERS);
        }
        M::check_headroom()?;
        let milliseconds = u64::from(time.seconds) * 1000 + u64::from(time.milliseconds);
        self.context
            .services
            .clock_offsets
            .lock()
            .insert(self.ta.uuid, milliseconds.wrapping_sub(M::now()));
        Ok(())
    }
}
