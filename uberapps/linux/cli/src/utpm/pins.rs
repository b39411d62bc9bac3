//! Tells the micro-TPM where pinned data is kept, and lists and forgets its pins.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ravelin_tee_client::{Context, Error, Login, Session, lacks_supplicant};
use ravelin_utpm::pins::{Id, MOST_PINS, Pin, UNLISTED};
use ravelin_utpm::sealed::Blob;
use ravelin_utpm::{BOOT_MASK, Client, LONGEST_NAME, selected};
use serde::Serialize;

use super::session::describe_pcrs;
use crate::failure::{Code, Failure};
use crate::json::{self, Object};
use crate::trusted_app::{self, NO_SUPPLICANT, Storage};

/// Longer than the TEE itself waits for the card.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs `work`, which may use secure storage. Linux would wait for ever for a supplicant that is
/// stopped, or whose absence cannot be seen from a container.
pub fn with_deadline<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    let silence = || {
        Failure::new(
            Code::Unreachable,
            "tee-supplicant or the TEE does not answer",
        )
    };
    receiver.recv_timeout(PATIENCE).map_err(|_| silence())?
}

/// The same, for `work` that is sure to need a supplicant.
pub fn with_storage(
    work: impl FnOnce() -> Result<(), Failure> + Send + 'static,
) -> Result<(), Failure> {
    if lacks_supplicant() {
        return Err(Failure::new(Code::Unreachable, NO_SUPPLICANT));
    }
    with_deadline(work)
}

/// A session that says nothing about the supplicant.
pub fn connect() -> Result<Client<Session>, Error> {
    let session = Context::open()?.session(ravelin_utpm::UUID, Login::User)?;
    Ok(Client(session))
}

fn pin_id(blob: &[u8]) -> Option<Id> {
    let blob = Blob::parse(blob).ok()?;
    (blob.mask() & BOOT_MASK != 0).then(|| blob.id())
}

/// What a pin calls the file or directory at `path`. A long path keeps its end.
fn name_of(path: &Path) -> String {
    let name = path.to_string_lossy().replace(char::is_control, "?");
    name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..].into()
}

/// Records that `blob`, which was just sealed or opened, is kept at `path` in place of `replaced`.
///
/// With no supplicant the TA keeps the record in memory, and a later command saves it.
pub fn record(path: &Path, blob: &[u8], replaced: &[u8]) {
    let new = pin_id(blob);
    let old = pin_id(replaced).filter(|&old| Some(old) != new);
    if new.or(old).is_none() {
        return;
    }
    let file = path.canonicalize().ok();
    let file = file.filter(|file| file.is_file() || file.is_dir());
    let record = || -> Result<(), Failure> {
        let mut tpm = connect()?;
        if let Some((id, file)) = new.zip(file) {
            tpm.name_pin(&id, &name_of(&file))?;
        }
        if let Some(id) = old {
            tpm.forget_pin(&id)?;
        }
        match lacks_supplicant() {
            true => Ok(()),
            false => with_deadline(move || Ok(tpm.save_pins()?)),
        }
    };
    if let Err(Failure { message, .. }) = record() {
        eprintln!("ravelin: warning: the record of pinned data is not saved: {message}");
    }
}

/// What a message calls a pin's data.
pub fn title(pin: &Pin) -> String {
    match (pin.id(), pin.name()) {
        (UNLISTED, _) => format!("whatever was pinned after the first {MOST_PINS} blobs"),
        (_, "") => "a blob with no known file".into(),
        (_, name) => name.into(),
    }
}

#[derive(Serialize)]
pub struct PinJson<'a> {
    id: String,
    name: Option<&'a str>,
    pcrs: Vec<usize>,
}

pub fn to_json(pin: &Pin) -> PinJson<'_> {
    PinJson {
        id: hex::encode(pin.id()),
        name: Some(pin.name()).filter(|name| !name.is_empty()),
        pcrs: selected(pin.mask()).collect(),
    }
}

fn open() -> Result<Client<Session>, Failure> {
    trusted_app::open("utpm", ravelin_utpm::UUID, Login::User, Storage::Needed).map(Client)
}

/// `ravelin utpm pins`.
pub fn list(json: bool) -> Result<(), Failure> {
    let mut tpm = open()?;
    let (pins, pcrs) = (tpm.pins()?, tpm.read()?);
    if json {
        json::print(&Vec::from_iter(pins.iter().map(to_json)));
        return Ok(());
    }
    for pin in &pins {
        let state = if pin.opens_under(&pcrs) {
            "opens "
        } else {
            "closed"
        };
        let (id, mask) = (hex::encode(pin.id()), describe_pcrs(pin.mask()));
        println!("{id}  {state}  {mask:15}  {}", title(pin));
    }
    Ok(())
}

/// `ravelin utpm forget`. `what` is a pin's id, or the path of its data, which may be gone.
pub fn forget(what: &OsStr, json: bool) -> Result<(), Failure> {
    let path = Path::new(what);
    let path = path.canonicalize().or_else(|_| std::path::absolute(path));
    // Comparing paths, and not text, lets a deleted directory be given with its slash.
    let name = path.map(|path| name_of(&path)).ok();
    let is_meant = |pin: &Pin| {
        name.as_deref().map(Path::new) == Some(Path::new(pin.name()))
            || what
                .as_bytes()
                .eq_ignore_ascii_case(hex::encode(pin.id()).as_bytes())
    };
    let mut tpm = open()?;
    let pins = Vec::from_iter(tpm.pins()?.into_iter().filter(is_meant));
    if pins.is_empty() {
        let message = format!(
            "{} is not pinned; `ravelin utpm pins` lists what is",
            what.display()
        );
        return Err(Failure::new(Code::Failed, message));
    }
    pins.iter().try_for_each(|pin| tpm.forget_pin(&pin.id()))?;
    tpm.save_pins()?;
    if json {
        let forgotten = Vec::from_iter(pins.iter().map(to_json));
        json::print(&Object(&[("forgotten", forgotten)]));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_gives_a_name_that_the_ta_takes() {
        assert_eq!(name_of("/a\n\x1b[2J".as_ref()), "/a??[2J");
        let name = name_of(format!("/{}/blob", "é".repeat(300)).as_ref());
        assert!(name.len() <= LONGEST_NAME && name.ends_with("é/blob"));
    }
}
