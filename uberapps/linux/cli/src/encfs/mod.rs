//! `ravelin encfs`.

mod anchor;
mod header_lock;
mod mount;
mod opening;
mod store;
mod upkeep;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use ravelin_encfs::protocol::{LONGEST_RECORD, Policy, command};
use ravelin_encfs_linux::{TrustedApp, header};
use ravelin_tee_client::{Code as Tee, Error, Login};
use ravelin_utpm::selected;
use serde::Serialize;

use self::anchor::Anchors;
use self::opening::Unlocked;
use self::store::Store;
use crate::failure::{Code, Failure};
use crate::files;
use crate::json::{self, Object};
use crate::trusted_app::{self, Storage};
use crate::utpm::session::{describe_pcrs, read_update};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show STORE decrypted at DIR, until `umount DIR`. A new or empty STORE gets a key
    Mount(mount::Arguments),
    /// After `umount`, return once STORE's server has let go of it. Fails unless it committed
    Wait { store: PathBuf },
    /// Show STORE's PCRs, its recovery key, and its name for `cargo xtask recover`
    Info { store: PathBuf },
    /// Accept this copy of STORE, such as a backup, as the latest
    Restore(Upkeep),
    /// Delete what mounts have kept in STORE because no commit accounts for it
    Clean(Upkeep),
    /// Remove STORE's anchor from secure storage
    Forget {
        #[arg(required_unless_present = "all")]
        store: Option<PathBuf>,
        /// Remove all of your anchors
        #[arg(long, conflicts_with = "store")]
        all: bool,
    },
    /// Let STORE open under the signed IMAGE too
    Reseal { store: PathBuf, image: PathBuf },
    /// Print the key that names this device to `cargo xtask recover`
    DeviceKey,
    /// Ask the owner for the key of a STORE that does not open here
    Request {
        store: PathBuf,
        /// Write the request there
        #[arg(long, value_name = "FILE")]
        out: Option<OsString>,
    },
    /// Make STORE open here, with GRANT, the owner's answer
    Recover { store: PathBuf, grant: OsString },
}

#[derive(clap::Args)]
pub struct Upkeep {
    store: PathBuf,
    /// Do without secure storage
    #[arg(long)]
    no_anchor: bool,
}

#[derive(Serialize)]
struct InfoJson {
    format: u32,
    pcrs: Vec<usize>,
    signer: bool,
    recovery_key: Option<String>,
    name: Option<String>,
}

pub fn run(action: Action, json: bool) -> Result<(), Failure> {
    match action {
        Action::Mount(arguments) => mount::mount(&arguments, json),
        Action::Wait { store } => mount::wait(&store),
        Action::Info { store } => info(&store, json),
        Action::Restore(Upkeep { store, no_anchor }) => upkeep::restore(&store, no_anchor),
        Action::Clean(Upkeep { store, no_anchor }) => upkeep::clean(&store, no_anchor),
        // There is a store unless there is `--all`.
        Action::Forget { store, .. } => upkeep::forget(store.as_deref()),
        Action::Reseal { store, image } => reseal(&store, &image),
        Action::DeviceKey => device_key(json),
        Action::Request { store, out } => request(&store, out.as_deref(), json),
        Action::Recover { store, grant } => recover(&store, &grant),
    }
}

fn device_key(json: bool) -> Result<(), Failure> {
    let key = hex::encode(open()?.call(command::DEVICE_KEY, [&[]; 2])?);
    match json {
        true => json::print(&Object(&[("key", key)])),
        false => println!("{key}"),
    }
    Ok(())
}

fn open() -> Result<TrustedApp, Failure> {
    let uuid = ravelin_encfs::protocol::UUID;
    Ok(TrustedApp::new(trusted_app::open(
        "encfs",
        uuid,
        Login::Public,
        Storage::Unused,
    )?)?)
}

fn failed(message: String) -> Failure {
    Failure::new(Code::Failed, message)
}

fn info(path: &Path, json: bool) -> Result<(), Failure> {
    let header = Store::open(path)?.header()?;
    let policy = header.policy;
    let name = policy.owner().map(|_| hex::encode(header.name()));
    // The fingerprint that `cargo xtask keygen` prints.
    let owner = policy.owner().map(|key| hex::encode(&key[..8]));
    if json {
        json::print(&InfoJson {
            format: policy.version.get(),
            pcrs: selected(policy.pcrs.get()).collect(),
            signer: policy.pcrs.get() & Policy::SIGNER != 0,
            recovery_key: owner,
            name,
        });
    } else {
        println!("format        {}", policy.version);
        println!("pcrs          {}", describe_pcrs(policy.pcrs.get()));
        println!("recovery key  {}", owner.as_deref().unwrap_or("none"));
        println!("name          {}", name.as_deref().unwrap_or("none"));
    }
    Ok(())
}

fn reseal(path: &Path, image: &Path) -> Result<(), Failure> {
    let (store, update) = (Store::open(path)?, read_update(image.as_os_str())?);
    let (anchors, app) = (Anchors::connect()?, open()?);
    let mut unlocked = Unlocked::new(store, &app, anchors, false)?;
    let (_, header) = unlocked.store.call(&app, command::RESEAL, &update)?;
    let Unlocked {
        mut store,
        header: old,
        mut anchors,
        ..
    } = unlocked;
    // Resealing has passed the old header's pin on. Opening that header brings it back.
    store
        .replace_header(anchors.as_mut(), &old, &header)
        .inspect_err(|_| _ = app.call(command::OPEN, [&old, &[]]))
}

fn request(path: &Path, out: Option<&OsStr>, json: bool) -> Result<(), Failure> {
    files::require_destination(out, json)?;
    let mut store = Store::open(path)?;
    if store.header()?.policy.owner().is_none() {
        let path = path.display();
        return Err(failed(format!(
            "{path} was made without --recovery-key, so it has no recovery copy"
        )));
    }
    files::write(out, &store.call(&open()?, command::REQUEST, &[])?.1, json)
}

fn recover(path: &Path, file: &OsStr) -> Result<(), Failure> {
    let (mut store, grant) = (Store::open(path)?, files::read(Some(file), LONGEST_RECORD)?);
    let refuse = |reason: &str| failed(format!("cannot use {}: {reason}", file.display()));
    let (mut anchors, app) = (Anchors::connect()?, open()?);
    let header = app
        .call(command::RECOVER, [&grant, &[]])
        .map_err(|error| match error {
            Error::App(Tee::BAD_FORMAT) => refuse("it is not a grant from `cargo xtask recover`"),
            Error::App(Tee::SIGNATURE_INVALID) => {
                refuse("it is damaged, or the store's owner did not sign it")
            }
            Error::App(Tee::MAC_INVALID | Tee::BAD_PARAMETERS) => {
                refuse("it is damaged, or is for another device")
            }
            Error::App(Tee::ACCESS_DENIED) => Failure {
                code: Code::Denied,
                ..refuse("the image or the PCRs have changed since the request; make a new one")
            },
            error => error.into(),
        })?;
    store.lock_header()?;
    // The old header is the only way back, so it stays until the new key has proved itself.
    app.call(command::OPEN, [&header, &[]])?;
    if !header::fits(Box::new(store.disk()?), Box::new(app))
        .map_err(|error| store.failure(error))?
    {
        return Err(refuse("it is for another store"));
    }
    anchors
        .iter_mut()
        .try_for_each(|anchors| anchors.select(&header))?;
    let old = store.first_header()?;
    store.replace_header(anchors.as_mut(), &old, &header)
}
