//! `ravelin utpm` and `ravelin identity`.

mod arguments;
pub mod pins;
mod sealing;
pub mod session;

use std::ffi::OsStr;

use base64ct::{Base64, Encoding};
use ravelin_utpm::{Digest, Event, Events, LONGEST_NAME, selected};
use serde::Serialize;
use sha2::{Digest as _, Sha256};

use self::arguments::Nonce;
pub use self::arguments::{Action, Output};
use self::session::open;
use crate::failure::Failure;
use crate::files;
use crate::json::{self, Object};

/// How the DER of every Ed25519 public key starts.
pub const PUBLIC_KEY_PREFIX: [u8; 12] = *b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

#[derive(Serialize)]
struct PcrJson {
    pcr: usize,
    value: String,
}

#[derive(Serialize)]
struct EventJson<'a> {
    pcr: usize,
    digest: String,
    name: &'a str,
}

pub fn run(action: Action, json: bool) -> Result<(), Failure> {
    match action {
        Action::Read { pcrs } => read(pcrs.unwrap_or(!0), json),
        Action::Log => log(json),
        Action::Extend {
            pcr,
            file,
            digest,
            name,
        } => extend(pcr, file.as_deref(), digest, name.as_deref(), json),
        Action::Random { count, output } => random(count, output.file(), json),
        Action::Seal { file, pcrs, output } => {
            sealing::seal(file.as_deref(), pcrs, output.file(), json)
        }
        Action::Unseal { blob, output } => sealing::unseal(blob.as_deref(), output.file(), json),
        Action::Reseal {
            blob,
            image,
            output,
        } => sealing::reseal(Some(&blob), &image, output.file(), json),
        Action::Pins => pins::list(json),
        Action::Forget { pin } => pins::forget(&pin, json),
        Action::Quote {
            nonce: Nonce(nonce),
            key,
            user,
            output,
        } => {
            files::require_destination(output.file(), json)?;
            let quote = match key {
                Some(name) => crate::key::quote(&nonce, &name, user)?,
                None => open()?.quote(&nonce)?,
            };
            files::write(output.file(), &quote, json)
        }
    }
}

fn read(mask: u32, json: bool) -> Result<(), Failure> {
    let pcrs = open()?.read()?;
    let values = selected(mask).map(|pcr| PcrJson {
        pcr,
        value: hex::encode(pcrs[pcr]),
    });
    if json {
        json::print(&Vec::from_iter(values));
    } else {
        values.for_each(|PcrJson { pcr, value }| println!("{pcr:2} {value}"));
    }
    Ok(())
}

fn log(json: bool) -> Result<(), Failure> {
    let log = open()?.log()?;
    let events = Vec::from_iter(Events(&log));
    let events = events.iter().map(|event| EventJson {
        pcr: event.pcr(),
        digest: hex::encode(event.digest()),
        name: event.name(),
    });
    if json {
        json::print(&Vec::from_iter(events));
    } else {
        events.for_each(|EventJson { pcr, digest, name }| println!("{pcr:2} {digest} {name}"));
    }
    Ok(())
}

fn extend(
    pcr: usize,
    file: Option<&OsStr>,
    digest: Option<Digest>,
    name: Option<&OsStr>,
    json: bool,
) -> Result<(), Failure> {
    let is_fit = |name: &str| Event::new(pcr, [0; 32], name).is_some();
    let name = match name.map(OsStr::to_string_lossy) {
        Some(name) if !is_fit(&name) => {
            return Err(Failure::usage(format!(
                "--name takes up to {LONGEST_NAME} bytes, with no control characters"
            )));
        }
        // A file's odd name must not keep it from being measured.
        name => name.or(file.map(OsStr::to_string_lossy).filter(|name| is_fit(name))),
    };
    let digest: Digest = match digest {
        Some(digest) => digest,
        None => files::with_input(file, |input| {
            let mut hash = Sha256::new();
            std::io::copy(input, &mut hash).map(|_| hash.finalize().into())
        })?,
    };
    let value = hex::encode(open()?.extend(pcr as u32, &digest, &name.unwrap_or_default())?);
    match json {
        true => json::print(&PcrJson { pcr, value }),
        false => println!("{value}"),
    }
    Ok(())
}

fn random(count: u32, out: Option<&OsStr>, json: bool) -> Result<(), Failure> {
    let bytes = open()?.random(count)?;
    if out.is_some() || json {
        return files::write(out, &bytes, json);
    }
    println!("{}", hex::encode(&bytes));
    Ok(())
}

pub fn identity(json: bool) -> Result<(), Failure> {
    let key = open()?.identity()?;
    let text = Base64::encode_string(&[&PUBLIC_KEY_PREFIX[..], &key].concat());
    let pem = format!("-----BEGIN PUBLIC KEY-----\n{text}\n-----END PUBLIC KEY-----\n");
    match json {
        true => json::print(&Object(&[("key", hex::encode(key)), ("pem", pem)])),
        false => print!("{pem}"),
    }
    Ok(())
}
