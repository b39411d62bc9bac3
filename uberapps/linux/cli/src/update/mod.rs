//! `ravelin update` and `ravelin confirm`.

mod card;
mod changes;
mod contents;
mod guard;
mod losses;
mod progress;
mod records;
mod report;
mod service;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ravelin_abi::update::{BEGIN, CONFIRM, FINISH, PIECE_SIZE};
use serde::Serialize;

use crate::failure::{Code, Failure};
use crate::json;
use changes::Changes;
use guard::Review;
use losses::{Loss, LossJson};
use progress::Progress;
use service::Service;

#[derive(clap::Args)]
pub struct Arguments {
    /// A ravelin.img. After the reboot, `ravelin confirm` keeps it
    #[arg(required_unless_present = "status")]
    image: Option<PathBuf>,
    /// Install it even if sealed data or stored objects could be lost
    #[arg(long)]
    force: bool,
    /// Show the running image, the other slot and the trusted keys
    #[arg(long, conflicts_with_all = ["image", "force"])]
    status: bool,
}

#[derive(Serialize)]
struct InstallJson<'a> {
    installed: Option<u64>,
    changes: Option<&'a Changes>,
    losses: Vec<LossJson<'a>>,
}

#[derive(Serialize)]
struct ConfirmJson {
    confirmed: u64,
    changed: bool,
}

pub fn run(arguments: Arguments, json: bool) -> Result<(), Failure> {
    // There is an image unless there is `--status`.
    let Some(path) = arguments.image else {
        report::print(&Service::open()?.status()?, json);
        return Ok(());
    };
    install(&path, arguments.force, json).map_err(|failure| {
        let message = format!("{} is not installed: {}", path.display(), failure.message);
        Failure::new(failure.code, message)
    })
}

fn unreadable(error: io::Error) -> Failure {
    Failure::new(Code::Failed, error.to_string())
}

fn install(path: &Path, is_forced: bool, json: bool) -> Result<(), Failure> {
    let file = File::open(path).map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(Failure::new(Code::Failed, "it is not a regular file"));
    }
    let size = metadata.len();

    let mut service = Service::open()?;
    let _only_updater = service::lock()?;
    let review = Review::of(&file, size, &service.status()?)?;
    let losses = review.as_ref().map_or(&[][..], |review| &review.losses);
    let report = |installed| InstallJson {
        installed,
        changes: review.as_ref().map(|review| &review.changes),
        losses: losses.iter().map(Loss::to_json).collect(),
    };
    if let (Some(review), false) = (&review, json) {
        print!("{}", review.changes);
    }
    if let Err(refusal) = guard::permit(losses, is_forced) {
        if json {
            json::print(&report(None));
        }
        return Err(refusal);
    }
    send(&mut service, file, size, !json)?;
    // A hypervisor of another release may take an image that was expected to be refused.
    if review.is_none() && !is_forced {
        let message = "this `ravelin` cannot check what it would do to stored data; use the \
                       running release's, or --force";
        return Err(Failure::new(Code::Denied, message));
    }
    let version = service.call(FINISH, &[])?;
    review.iter().for_each(Review::waive);
    if json {
        json::print(&report(Some(version)));
    } else {
        println!("Installed version {version}. Reboot to try it, then run `ravelin confirm`.");
    }
    Ok(())
}

fn send(
    service: &mut Service,
    mut file: File,
    size: u64,
    show_progress: bool,
) -> Result<(), Failure> {
    const SECTOR_SIZE: u64 = 512;
    service.call(BEGIN, &[size])?;
    let mut progress = Progress::new(size, show_progress);
    let mut buffer = vec![0; PIECE_SIZE];
    // Bytes past the last whole sector are never sent. The hypervisor then says what is wrong.
    let end = size - size % SECTOR_SIZE;
    for offset in (0..end).step_by(PIECE_SIZE) {
        let piece = &mut buffer[..(end - offset).min(PIECE_SIZE as u64) as usize];
        file.read_exact(piece).map_err(unreadable)?;
        service.write(offset, piece)?;
        progress.show(offset + piece.len() as u64);
    }
    Ok(())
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
