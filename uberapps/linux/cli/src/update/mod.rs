//! `ravelin update` and `ravelin confirm`.

mod card;
mod changes;
mod contents;
mod guard;
mod install;
mod losses;
mod progress;
mod records;
mod report;
mod root;
mod service;
mod stream;
#[cfg(test)]
mod tests;

use std::ffi::OsString;

use ravelin_abi::update::{BEGIN, CONFIRM, Status};
use ravelin_boot_slots::Slot;
use ravelin_signed_image::Kind;
use serde::Serialize;

pub use self::contents::ta_name;
use crate::failure::{Code, Failure};
use crate::{files, json};
use card::{Card, RunningHead};
use service::Service;

#[derive(clap::Args)]
pub struct Arguments {
    /// A ravelin.img, or - for standard input. After the reboot, `ravelin confirm` keeps it
    #[arg(required_unless_present = "status")]
    image: Option<OsString>,
    /// Install it even if sealed data or stored objects could be lost
    #[arg(long)]
    force: bool,
    /// Show the running image, the other slot and the trusted keys
    #[arg(long, conflicts_with_all = ["image", "force"])]
    status: bool,
}

#[derive(Serialize)]
struct ConfirmJson {
    confirmed: u64,
    changed: bool,
}

pub fn run(arguments: Arguments, json: bool) -> Result<(), Failure> {
    // There is an image unless there is `--status`.
    let Some(name) = arguments.image else {
        report::print(&status()?, json);
        return Ok(());
    };
    install::install(&name, arguments.force, json).map_err(|failure| {
        let message = format!(
            "{} is not installed: {}",
            files::title(Some(&name)),
            failure.message
        );
        Failure::new(failure.code, message)
    })
}

pub fn status() -> Result<Status, Failure> {
    Service::open()?.status()
}

pub fn running_slot(status: &Status) -> Result<Slot, Failure> {
    match status.slot {
        1 => Ok(Slot::A),
        2 => Ok(Slot::B),
        _ => Err(service::no_slots()),
    }
}

/// The running image's part of this kind, if it has one and is in a card's slot.
pub fn running_part(kind: Kind) -> Result<Option<Vec<u8>>, Failure> {
    if !crate::tee::card::is_booted_from_card()? {
        return Ok(None);
    }
    let head = RunningHead::fetch()?;
    let Some(part) = head.parse()?.parts().find(|part| part.kind() == kind) else {
        return Ok(None);
    };
    let bytes = Card::find(&status()?, &head).and_then(|card| card.running().part(part).ok());
    let bytes = bytes.ok_or(Failure::new(Code::Failed, "cannot read the card"))?;
    Ok(Some(bytes))
}

/// Keeps the next boot from trying an update that waits in the other slot.
pub fn withdraw() -> Result<(), Failure> {
    let (mut service, _only_updater) = (Service::open()?, service::lock()?);
    let status = service.status()?;
    if status.other_slot != Status::READY {
        return Ok(());
    }
    // The hypervisor withdraws that slot as soon as another image starts to replace it.
    let head = RunningHead::fetch()?;
    let size = head.parse()?.image_size() as u64;
    let start = Card::find(&status, &head).and_then(|card| card.running().head(size).ok());
    let start = start.ok_or(Failure::new(Code::Failed, "cannot read the card"))?;
    service.call(BEGIN, &[size])?;
    service.write(0, &start)
}

pub fn confirm(is_forced: bool, json: bool) -> Result<(), Failure> {
    let mut service = Service::open()?;
    let losses = guard::review_confirming(&service.status()?)?;
    guard::permit(&losses, is_forced).map_err(|Failure { code, message }| {
        let message = format!("the image is not confirmed, and a reboot goes back: {message}");
        Failure::new(code, message)
    })?;
    let changed = service.call(CONFIRM, &[])? != 0;
    let status = service.status()?;
    let version = status.version;
    if json {
        json::print(&ConfirmJson {
            confirmed: version,
            changed,
        });
    } else if changed {
        println!("Confirmed version {version}. Older images are now refused.");
    } else {
        let other = report::other_slot(&status).1;
        println!("Version {version} is confirmed already. The other slot: {other}.");
    }
    Ok(())
}
