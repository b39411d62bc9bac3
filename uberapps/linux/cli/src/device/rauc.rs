//! RAUC's custom boot loader backend. The hypervisor decides what boots, so a request that it
//! would not honour is refused.

use std::fs;
use std::path::Path;

use clap::ValueEnum;
use ravelin_abi::update::Status;
use ravelin_units::device::REJECTED_MARK;

use super::cannot;
use crate::failure::{Code, Failure};
use crate::update;

#[derive(clap::Subcommand)]
pub enum Request {
    /// Print the running slot
    GetCurrent,
    /// Print the slot that the next boot runs
    GetPrimary,
    /// Have the next boot run this slot
    SetPrimary { slot: Name },
    /// Print whether this slot can boot
    GetState { slot: Name },
    /// Confirm the running slot, or give up either
    SetState { slot: Name, state: State },
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "UPPER")]
pub enum Name {
    A,
    B,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum State {
    Good,
    Bad,
}

pub fn answer(request: Request) -> Result<(), Failure> {
    let status = update::status()?;
    let running = update::running_slot(&status)?;
    let is_running = |slot: Name| slot as usize == running as usize;
    let is_confirmed = status.confirmed != 0;
    // During a trial, the other slot holds the confirmed image.
    let other_boots_next = !is_confirmed || status.other_slot == Status::READY;
    let refuse = |reason: &str| Err(Failure::new(Code::Denied, reason));
    match request {
        Request::GetCurrent => println!("{running}"),
        Request::GetPrimary if other_boots_next => println!("{}", running.other()),
        Request::GetPrimary => println!("{running}"),
        Request::GetState { slot } => {
            let is_good = match is_running(slot) {
                true => is_confirmed || !Path::new(REJECTED_MARK).exists(),
                false => other_boots_next,
            };
            println!("{}", if is_good { "good" } else { "bad" });
        }
        Request::SetPrimary { slot } if is_running(slot) => {
            update::confirm(false, false)?;
            update::withdraw()?;
        }
        Request::SetState { slot, state } if is_running(slot) => match state {
            State::Good => update::confirm(false, false)?,
            State::Bad if is_confirmed => return refuse("the running image is the last good one"),
            State::Bad => fs::write(REJECTED_MARK, "").map_err(cannot("write in /run"))?,
        },
        Request::SetState {
            state: State::Bad, ..
        } if is_confirmed => update::withdraw()?,
        Request::SetState {
            state: State::Bad, ..
        } => {
            return refuse(
                "the running image is not confirmed; mark it good, or reboot to go back",
            );
        }
        Request::SetPrimary { .. } | Request::SetState { .. } if other_boots_next => {}
        Request::SetPrimary { .. } | Request::SetState { .. } => {
            return refuse("the other slot holds no update; install one");
        }
    }
    Ok(())
}
