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
use std::path::Path;

use ravelin_abi::update::{BEGIN, CONFIRM, FINISH, PIECE_SIZE};

use crate::Command;
use crate::arguments::Arguments;
use crate::failure::{Code, Failure};
use crate::json::{Json, object};
use guard::Review;
use losses::Loss;
use progress::Progress;
use service::Service;

pub const COMMAND: Command = Command {
    name: "update",
    summary: "Installs a signed image, to be tried at the next boot",
    help: "\
Usage: ravelin update IMAGE [--force]
       ravelin update --status

  IMAGE           A ravelin.img. After the reboot, `ravelin confirm` keeps it
  --force         Install it even if sealed data or stored objects could be lost
  --status        Show the running image, the other slot and the trusted keys",
    run: update,
};

pub const CONFIRM_COMMAND: Command = Command {
    name: "confirm",
    summary: "Keeps the running image, and from then on refuses older ones",
    help: "\
Usage: ravelin confirm [OPTIONS]

  --force         Confirm it even if pinned data opens only under the old image",
    run: confirm,
};

fn update(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    if arguments.flag("--status") {
        arguments.finish()?;
        report::print(&Service::open()?.status()?, json);
        return Ok(());
    }
    let is_forced = arguments.flag("--force");
    let path = arguments.operand();
    arguments.finish()?;
    let path = path.ok_or_else(|| Failure::usage("update needs an image, or --status"))?;
    let path = Path::new(&path);
    install(path, is_forced, json).map_err(|failure| {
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
    let report = |installed: Option<u64>| {
        let changes = review.as_ref().map(|review| review.changes.to_json());
        let losses = Json::from_iter(losses.iter().map(Loss::to_json));
        object! { "installed": installed, "changes": changes, "losses": losses }
    };
    if let (Some(review), false) = (&review, json) {
        print!("{}", review.changes);
    }
    if let Err(refusal) = guard::permit(losses, is_forced) {
        if json {
            println!("{}", report(None));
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
        println!("{}", report(Some(version)));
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

fn confirm(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    let is_forced = arguments.flag("--force");
    arguments.finish()?;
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
        println!("{}", object! { "confirmed": version, "changed": changed });
    } else if changed {
        println!("Confirmed version {version}. Older images are now refused.");
    } else {
        let other = report::other_slot(&status).1;
        println!("Version {version} is confirmed already. The other slot: {other}.");
    }
    Ok(())
}
