//! `ravelin encfs`.

mod anchor;
mod daemon;
mod header_lock;
mod mount;
mod opening;
mod store;
mod upkeep;

use std::ffi::OsStr;
use std::path::Path;

use ravelin_encfs::protocol::{LONGEST_RECORD, Policy, command};
use ravelin_encfs_linux::{TrustedApp, header};
use ravelin_tee_client::{Code as Tee, Error, Login};
use ravelin_utpm::selected;

use self::anchor::Anchors;
use self::opening::Unlocked;
use self::store::Store;
use crate::arguments::Arguments;
use crate::failure::{Code, Failure};
use crate::json::{Json, object};
use crate::trusted_app::{self, Storage};
use crate::utpm::session::{describe_pcrs, read_update};
use crate::{Command, files};

pub const COMMAND: Command = Command {
    name: "encfs",
    summary: "Mounts an encrypted directory whose key stays in the TEE",
    help: "\
Usage: ravelin encfs ACTION [OPTIONS]

  mount STORE DIR      Show STORE decrypted at DIR, until `umount DIR`. A new or empty STORE gets a key
    --recovery-key PEM   Wrap a copy of a new key to the owner's public key
    --pcrs PCRS          Bind a new key to `signer`, `boot`, a list such as 0-7,9, or `none` [default: signer]
    --foreground         Return only once DIR is unmounted
    --read-only          Write nothing to STORE
    --no-anchor          Do without secure storage, and so accept an older copy of STORE
  wait STORE           After `umount`, return once its server has let go of it. Fails unless it committed
  info STORE           Show its PCRs, its recovery key, and its name for `cargo xtask recover`
  restore STORE        Accept this copy, such as a backup, as the latest. It takes --no-anchor
  clean STORE          Delete what mounts have kept because no commit accounts for it. It takes --no-anchor
  forget STORE|--all   Remove its anchor, or all of yours, from secure storage
  reseal STORE IMAGE   Let it open under that signed image too
  device-key           Print the key that names this device to `cargo xtask recover`
  request STORE        Ask the owner for the key of a store that does not open here
    --out FILE           Write the request there
  recover STORE GRANT  Make it open here, with the owner's answer
",
    run,
};

fn run(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    let options = ["--recovery-key", "--pcrs", "--out"].map(|name| arguments.option(name));
    let flags =
        ["--foreground", "--read-only", "--no-anchor", "--all"].map(|name| arguments.flag(name));
    let action = arguments.word().unwrap_or_default();
    let operands: Vec<_> = std::iter::from_fn(|| arguments.operand()).collect();
    arguments.finish()?;
    let paths: Vec<_> = operands.iter().map(Path::new).collect();
    let options = options.each_ref().map(Option::as_deref);
    const NO_OPTIONS: [Option<&OsStr>; 3] = [None; 3];
    const NO_FLAGS: [bool; 4] = [false; 4];
    match (action.as_str(), &paths[..], options, flags) {
        (
            "mount",
            [store, directory],
            [owner, pcrs, None],
            [is_foreground, is_read_only, skips_anchor, false],
        ) => {
            let policy = mount::PolicyOptions::parse(owner, pcrs)?;
            let options = mount::MountOptions {
                policy,
                is_foreground,
                is_read_only,
                skips_anchor,
            };
            mount::mount(store, directory, options, json)
        }
        ("wait", [store], NO_OPTIONS, NO_FLAGS) => mount::wait(store),
        ("info", [store], NO_OPTIONS, NO_FLAGS) => info(store, json),
        ("restore", [store], NO_OPTIONS, [false, false, skips_anchor, false]) => {
            upkeep::restore(store, skips_anchor)
        }
        ("clean", [store], NO_OPTIONS, [false, false, skips_anchor, false]) => {
            upkeep::clean(store, skips_anchor)
        }
        ("forget", [store], NO_OPTIONS, NO_FLAGS) => upkeep::forget(Some(store)),
        ("forget", [], NO_OPTIONS, [false, false, false, true]) => upkeep::forget(None),
        ("reseal", [store, image], NO_OPTIONS, NO_FLAGS) => reseal(store, image),
        ("device-key", [], NO_OPTIONS, NO_FLAGS) => {
            let key = hex::encode(open()?.call(command::DEVICE_KEY, [&[]; 2])?);
            match json {
                true => println!("{}", object! { "key": key.as_str() }),
                false => println!("{key}"),
            }
            Ok(())
        }
        ("request", [store], [None, None, out], NO_FLAGS) => request(store, out, json),
        ("recover", [store, grant], NO_OPTIONS, NO_FLAGS) => recover(store, grant.as_os_str()),
        _ => Err(COMMAND.misused(&action)),
    }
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
    let pcrs = selected(policy.pcrs.get()).map(|pcr| pcr as u32);
    // The fingerprint that `cargo xtask keygen` prints.
    let owner = policy.owner().map(|key| hex::encode(&key[..8]));
    if json {
        let is_bound_to_signer = policy.pcrs.get() & Policy::SIGNER != 0;
        let (format, pcrs) = (policy.version.get(), Json::from_iter(pcrs.map(Json::from)));
        println!(
            "{}",
            object! { "format": format, "pcrs": pcrs, "signer": is_bound_to_signer, "recovery_key": owner.as_deref(), "name": name.as_deref() }
        );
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
