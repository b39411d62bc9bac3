//! `ravelin utpm` and `ravelin identity`.

pub mod pins;
mod sealing;
pub mod session;

use std::ffi::OsStr;

use base64ct::{Base64, Encoding};
use ravelin_utpm::quote::NONCE_SIZES;
use ravelin_utpm::{
    BOOT_PCRS, Digest, Event, Events, LARGEST_DATA, LONGEST_NAME, PCRS, SIGNER, selected,
};
use sha2::{Digest as _, Sha256};

use self::session::{open, parse_pcrs};
use crate::arguments::Arguments;
use crate::failure::Failure;
use crate::json::{Json, object};
use crate::{Command, files};

pub const COMMAND: Command = Command {
    name: "utpm",
    summary: "Reads and extends PCRs, quotes them, and seals data",
    help: "\
Usage: ravelin utpm ACTION [OPTIONS]

  read [PCRS]          Show these PCRs, or all. A list is such as 0-7,9, `boot` or `none`
  log                  Show what each PCR was extended with
  extend PCR [FILE]    Extend one of PCRs 8 to 23 with the SHA-256 of the file or the input
    --digest HEX         Extend it with these 32 bytes instead
    --name TEXT          What the log calls it
  random COUNT         Print this many random bytes in hexadecimal
  seal [FILE]          Encrypt up to 64 KiB for this device and user, and for this signer's
                       images from this version on
    --pcrs PCRS          Bind it to these PCRs instead. The list may name `signer` too
  unseal [BLOB]        Decrypt it
  reseal BLOB IMAGE    Rewrite it to open under this boot and under that signed image
  pins                 List the data that is pinned to boot PCRs, which `ravelin update` protects
  forget PATH|ID       Drop a pin from that list
  quote NONCE          Sign the PCRs and the log, over 8 to 64 bytes in hexadecimal

  --out FILE      Write the blob, the data or the quote there",
    run,
};

pub const IDENTITY_COMMAND: Command = Command {
    name: "identity",
    summary: "Prints the public key that checks this device's quotes",
    help: "Usage: ravelin identity [OPTIONS]\n",
    run: identity,
};

/// How the DER of every Ed25519 public key starts.
pub const PUBLIC_KEY_PREFIX: [u8; 12] = *b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

fn run(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    let options = ["--pcrs", "--digest", "--name", "--out"].map(|name| arguments.option(name));
    let action = arguments.word().unwrap_or_default();
    let operands: Vec<_> = std::iter::from_fn(|| arguments.operand()).collect();
    arguments.finish()?;
    let operands: Vec<_> = operands.iter().map(|it| it.as_os_str()).collect();
    let first = operands.first().copied();
    match (
        action.as_str(),
        &operands[..],
        options.each_ref().map(Option::as_deref),
    ) {
        ("read", [] | [_], [None, None, None, None]) => {
            read(first.map_or(Ok(!0), parse_pcrs)?, json)
        }
        ("log", [], [None, None, None, None]) => log(json),
        ("extend", [pcr], [None, digest, name, None]) => extend(pcr, None, digest, name, json),
        ("extend", [pcr, file], [None, None, name, None]) => {
            extend(pcr, Some(file), None, name, json)
        }
        ("random", [count], [None, None, None, out]) => random(count, out, json),
        ("seal", [] | [_], [pcrs, None, None, out]) => {
            sealing::seal(first, pcrs.map_or(Ok(SIGNER), parse_pcrs)?, out, json)
        }
        ("unseal", [] | [_], [None, None, None, out]) => sealing::unseal(first, out, json),
        ("reseal", [_, image], [None, None, None, out]) => sealing::reseal(first, image, out, json),
        ("pins", [], [None, None, None, None]) => pins::list(json),
        ("forget", [what], [None, None, None, None]) => pins::forget(what, json),
        ("quote", [nonce], [None, None, None, out]) => {
            let nonce = hex::decode(nonce.to_string_lossy().trim())
                .ok()
                .filter(|it| NONCE_SIZES.contains(&it.len()));
            let nonce = nonce.ok_or_else(|| {
                Failure::usage("the nonce is 16 to 128 hexadecimal digits, in pairs")
            })?;
            files::require_destination(out, json)?;
            files::write(out, &open()?.quote(&nonce)?, json)
        }
        _ => Err(COMMAND.misused(&action)),
    }
}

fn read(mask: u32, json: bool) -> Result<(), Failure> {
    let pcrs = open()?.read()?;
    let values = selected(mask).map(|index| (index as u32, hex::encode(pcrs[index])));
    if json {
        let describe =
            |(pcr, value): (u32, String)| object! { "pcr": pcr, "value": value.as_str() };
        println!("{}", Json::from_iter(values.map(describe)));
    } else {
        values.for_each(|(pcr, value)| println!("{pcr:2} {value}"));
    }
    Ok(())
}

fn log(json: bool) -> Result<(), Failure> {
    let log = open()?.log()?;
    if json {
        let describe = |event: Event| {
            object! { "pcr": event.pcr() as u32, "digest": hex::encode(event.digest()).as_str(), "name": event.name() }
        };
        println!("{}", Json::from_iter(Events(&log).map(describe)));
    } else {
        Events(&log).for_each(|event| {
            println!(
                "{:2} {} {}",
                event.pcr(),
                hex::encode(event.digest()),
                event.name()
            )
        });
    }
    Ok(())
}

fn extend(
    pcr: &OsStr,
    file: Option<&OsStr>,
    digest: Option<&OsStr>,
    name: Option<&OsStr>,
    json: bool,
) -> Result<(), Failure> {
    let pcr = pcr
        .to_string_lossy()
        .parse()
        .ok()
        .filter(|pcr| (BOOT_PCRS..PCRS).contains(pcr));
    let pcr = pcr.ok_or_else(|| {
        Failure::usage("only PCRs 8 to 23 can be extended: the others hold the boot")
    })?;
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
        Some(digest) => hex::FromHex::from_hex(digest.to_string_lossy().trim())
            .map_err(|_| Failure::usage("--digest takes 64 hexadecimal digits"))?,
        None => files::with_input(file, |input| {
            let mut hash = Sha256::new();
            std::io::copy(input, &mut hash).map(|_| hash.finalize().into())
        })?,
    };
    let value = hex::encode(open()?.extend(pcr as u32, &digest, &name.unwrap_or_default())?);
    match json {
        true => println!("{}", object! { "pcr": pcr as u32, "value": value.as_str() }),
        false => println!("{value}"),
    }
    Ok(())
}

fn random(count: &OsStr, out: Option<&OsStr>, json: bool) -> Result<(), Failure> {
    let count = count
        .to_string_lossy()
        .parse()
        .ok()
        .filter(|&count: &u32| count as usize <= LARGEST_DATA);
    let count = count.ok_or_else(|| {
        Failure::usage(format!(
            "random takes a number of bytes, up to {LARGEST_DATA}"
        ))
    })?;
    let bytes = open()?.random(count)?;
    if out.is_some() || json {
        return files::write(out, &bytes, json);
    }
    println!("{}", hex::encode(&bytes));
    Ok(())
}

fn identity(arguments: Arguments, json: bool) -> Result<(), Failure> {
    arguments.finish()?;
    let key = open()?.identity()?;
    let text = Base64::encode_string(&[&PUBLIC_KEY_PREFIX[..], &key].concat());
    let pem = format!("-----BEGIN PUBLIC KEY-----\n{text}\n-----END PUBLIC KEY-----\n");
    match json {
        true => println!(
            "{}",
            object! { "key": hex::encode(key).as_str(), "pem": pem.as_str() }
        ),
        false => print!("{pem}"),
    }
    Ok(())
}
