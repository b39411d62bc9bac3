//! Stands between `update` or `confirm` and the loss of stored data.

use ravelin_abi::update::Status;
use ravelin_signed_image::{Kind, Policy, Unverified, digest, key_list};
use ravelin_utpm::Pcrs;
use ravelin_utpm::boot;

use super::card::{Card, RunningHead};
use super::changes::Changes;
use super::contents::{Contents, trusted_os_part};
use super::losses::{self, Loss};
use super::records::Records;
use super::stream::Stream;
use crate::failure::{Code, Failure};
use crate::utpm::pins::{connect, with_storage};

/// What an image would do to this device.
pub struct Review {
    pub changes: Changes,
    pub losses: Vec<Loss>,
    pcrs: Pcrs,
}

impl Review {
    /// `None` for an image that the hypervisor is expected to refuse. It gives the better reason.
    pub fn of(stream: &mut Stream, size: u64, status: &Status) -> Result<Option<Self>, Failure> {
        let (bytes, running_head) = (stream.head(), RunningHead::fetch()?);
        let (head, running) = (Unverified::parse(&bytes).ok(), running_head.parse()?);
        let Some(head) = head.filter(|head| is_acceptable(head, size, &running, status)) else {
            return Ok(None);
        };
        let mut read = |part: Option<_>| part.map(|it| stream.part(it)).transpose();
        let trusted_os = read(trusted_os_part(&head))?;
        let list = read(head.parts().find(|part| part.kind() == Kind::KEY_LIST))?;
        let keys = list.as_deref().and_then(|list| key_list(list).ok());
        let new = Contents::new(
            &head,
            trusted_os.as_deref(),
            keys.unwrap_or(keys_of(status)),
        );

        let running_os = trusted_os_part(&running).and_then(|part| {
            let is_same = trusted_os_part(&head).is_some_and(|it| it.digest() == part.digest());
            match is_same {
                true => trusted_os,
                false => Card::find(status, &running_head)?.running().part(part).ok(),
            }
        });
        let old = Contents::new(&running, running_os.as_deref(), keys_of(status));
        let losses = match old.has_trusted_os() {
            true => losses::of_update(&old, &new, &warned(Records::read(new.bundle.clone()))),
            false => Vec::new(),
        };
        Ok(Some(Self {
            changes: Changes::between(&old, &new),
            losses,
            pcrs: new.pcrs,
        }))
    }

    /// Lets `confirm` know that this image was forced over its pins.
    pub fn waive(&self) {
        let pcrs = self.pcrs;
        if self.losses.iter().any(|it| matches!(it, Loss::Pinned(_)))
            && let Err(failure) = with_storage(move || Ok(connect()?.waive_pins(&pcrs)?))
        {
            let reason = failure.message;
            eprintln!("ravelin: warning: `ravelin confirm` may need --force too: {reason}");
        }
    }
}

fn keys_of(status: &Status) -> &[[u8; 32]] {
    &status.keys[..status.keys.len().min(status.key_count as usize)]
}

/// The hypervisor's rules. They choose only which refusal the user sees.
fn is_acceptable(head: &Unverified, size: u64, running: &Unverified, status: &Status) -> bool {
    let policy = Policy {
        board: running.board(),
        keys: keys_of(status),
        lowest_version: status.lowest_version,
    };
    status.confirmed != 0
        && head.verify(&policy).is_ok()
        && size <= status.slot_size
        && !head.parts().any(|part| part.marks_emulator())
        && head.is_production() >= running.is_production()
        && (head.version() != status.version || digest(head.signed_bytes()) == status.measurement)
}

fn warned(records: Records) -> Records {
    if let Records::OutOfReach(reason) = records {
        eprintln!("ravelin: warning: {reason}, so sealed data and stored objects are not checked");
    }
    records
}

/// What confirming the running image would lose.
pub fn review_confirming(status: &Status) -> Result<Vec<Loss>, Failure> {
    let head = RunningHead::fetch()?;
    let running = head.parse()?;
    if status.slot == 0 || trusted_os_part(&running).is_none() {
        return Ok(Vec::new());
    }
    // Reading them saves the pins of an initramfs, which is worth doing at every boot.
    let records = Records::read(None);
    if status.confirmed != 0 {
        return Ok(Vec::new());
    }
    let other = Card::find(status, &head).and_then(|card| card.other().head(status.slot_size).ok());
    let confirmed = other.and_then(|bytes| Some(boot::pcrs(&Unverified::parse(&bytes).ok()?)));
    let running = boot::pcrs(&running);
    Ok(losses::of_confirming(
        confirmed.as_ref(),
        &running,
        &warned(records),
    ))
}

/// Fails if there is a loss, unless `is_forced`.
pub fn permit(losses: &[Loss], is_forced: bool) -> Result<(), Failure> {
    if is_forced || losses.is_empty() {
        losses
            .iter()
            .for_each(|loss| eprintln!("ravelin: warning: {loss}"));
        return Ok(());
    }
    let mut advice = Vec::from_iter(losses.iter().map(Loss::advice));
    advice.sort_unstable();
    advice.dedup();
    let list = String::from_iter(losses.iter().map(|loss| format!("\n  {loss}")));
    let advice = advice.join("\n");
    let message = format!("data could be lost:{list}\n{advice}\n--force accepts the loss.");
    Err(Failure::new(Code::Denied, message))
}
