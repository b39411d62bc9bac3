//! Installs an update: the signed image goes to the hypervisor, and any root to the card.
//!
//! The hypervisor withdraws the other slot before either is written, and offers it to the loader
//! only when told that both are whole. So a power cut leaves the old system or the new one.

use std::cmp::Ordering;
use std::ffi::OsStr;

use ravelin_abi::update::{BEGIN, FINISH, PIECE_SIZE, Status};
use ravelin_signed_image::{Kind, MAX_HEAD_SIZE, Root, Unverified};
use serde::Serialize;

use super::changes::Changes;
use super::guard::{self, Review};
use super::losses::{Loss, LossJson};
use super::progress::Progress;
use super::root::Destination;
use super::running_slot;
use super::service::{self, Service};
use super::stream::{Stream, damaged};
use crate::failure::{Code, Failure};
use crate::json;

#[derive(Serialize)]
struct InstallJson<'a> {
    installed: Option<u64>,
    changes: Option<&'a Changes>,
    losses: Vec<LossJson<'a>>,
}

pub fn install(name: &OsStr, is_forced: bool, json: bool) -> Result<(), Failure> {
    let (mut stream, mut service) = (Stream::open(name)?, Service::open()?);
    let _only_updater = service::lock()?;
    let status = service.status()?;
    let (size, root) = measure(&mut stream, &status)?;
    let review = Review::of(&mut stream, size, &status)?;
    // Otherwise the hypervisor is expected to refuse the image, and gives the better reason.
    let root = root.filter(|_| review.is_some() || is_forced && status.confirmed != 0);
    let destination = root.map(|root| Destination::open(running_slot(&status)?.other(), root));
    let destination = destination.transpose()?;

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
    let mut progress = Progress::new(size + root.map_or(0, |root| root.size()), !json);
    send(&mut service, &mut stream, size, &mut progress)?;
    // A hypervisor of another release may take an image that was expected to be refused.
    if review.is_none() && !is_forced {
        let message = "this `ravelin` cannot check what it would do to stored data; use the \
                       running release's, or --force";
        return Err(Failure::new(Code::Denied, message));
    }
    if let Some(destination) = destination {
        destination.write(&mut stream, size, &mut progress)?;
    }
    drop(progress);
    stream.finish()?;
    let version = service.call(FINISH, &[])?;
    review.iter().for_each(Review::waive);
    if json {
        json::print(&report(Some(version)));
    } else {
        println!("Installed version {version}. Reboot to try it, then run `ravelin confirm`.");
    }
    Ok(())
}

/// The size of the signed image, and the root that follows it. A file of the wrong length is
/// refused here, before anything is written.
fn measure(stream: &mut Stream, status: &Status) -> Result<(u64, Option<Root>), Failure> {
    let bytes = stream.head();
    let Ok(head) = Unverified::parse(&bytes) else {
        // The hypervisor may know a format that this program does not.
        let length = stream.length().filter(|&it| it >= MAX_HEAD_SIZE as u64);
        let message = "it is cut short, or is not a ravelin.img";
        return Ok((length.ok_or(Failure::new(Code::Failed, message))?, None));
    };
    let size = head.image_size() as u64;
    if size > status.slot_size {
        return Ok((size, None));
    }
    let part = head.parts().find(|part| part.kind() == Kind::ROOT);
    let root = part.map(|part| {
        let message = "its root is of a later format; install the release before it first";
        Root::parse(&stream.part(part)?).ok_or(Failure::new(Code::Failed, message))
    });
    let root = root.transpose()?;
    let whole = size.saturating_add(root.map_or(0, |root| root.size()));
    match stream.length().map(|length| length.cmp(&whole)) {
        Some(Ordering::Less) => Err(damaged("it is cut short")),
        Some(Ordering::Greater) => Err(damaged("it is damaged, with bytes after its end")),
        _ => Ok((size, root)),
    }
}

fn send(
    service: &mut Service,
    stream: &mut Stream,
    size: u64,
    progress: &mut Progress,
) -> Result<(), Failure> {
    const SECTOR_SIZE: u64 = 512;
    service.call(BEGIN, &[size])?;
    let mut buffer = vec![0; PIECE_SIZE];
    // Bytes past the last whole sector are never sent. The hypervisor then says what is wrong.
    let end = size - size % SECTOR_SIZE;
    for offset in (0..end).step_by(PIECE_SIZE) {
        let piece = &mut buffer[..(end - offset).min(PIECE_SIZE as u64) as usize];
        stream.fill(piece)?;
        service.write(offset, piece)?;
        progress.show(offset + piece.len() as u64);
    }
    Ok(())
}
