//! `attest`: checks a device's quote against its identity and a signed image.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ravelin_utpm::pkcs11::Point;
use ravelin_utpm::quote::{self, NONCE_SIZES};
use ravelin_utpm::{BOOT_PCRS, Digest, Events, PCRS, boot, sha256};
use serde::Serialize;
use serde_json::json;

use crate::attestation::{Identities, Images, SECRETLESS_IDENTITY, public_key_der, read_key};
use crate::files;
use crate::signing::fingerprint;

#[derive(Args)]
pub struct Arguments {
    /// What `ravelin identity` printed when the device was enrolled, or a directory of such files
    #[arg(long, value_name = "PEM|DIR")]
    identity: PathBuf,
    /// The image that it should have booted: ravelin.img, or on hikey boot.img. Or a directory of allowed images
    #[arg(long, value_name = "FILE|DIR")]
    image: PathBuf,
    /// The fresh random nonce that you gave `ravelin utpm quote`
    #[arg(long, value_name = "HEX", value_parser = nonce)]
    nonce: Box<[u8]>,
    /// Also require this value of a PCR; may be repeated
    #[arg(long, value_name = "NUMBER=HEX", value_parser = pcr)]
    pcr: Vec<(usize, Digest)>,
    /// Also require that it vouches for this public key, or that of a certificate or a request
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Accept an image that may mount a root file system without verifying it, as under --from
    #[arg(long)]
    allow_unverified_root: bool,
    /// Print the result, or the refusal, as JSON
    #[arg(long)]
    json: bool,
    /// Accept a device whose secret is zeros, though anyone can sign its quotes
    #[arg(long)]
    allow_no_secret: bool,
    /// What `ravelin utpm quote` wrote
    quote: PathBuf,
}

fn nonce(text: &str) -> Result<Box<[u8]>> {
    let bytes = hex::decode(text.trim())
        .ok()
        .filter(|bytes| NONCE_SIZES.contains(&bytes.len()));
    Ok(bytes
        .context("a nonce is 16 to 128 hexadecimal digits, in pairs")?
        .into())
}

fn pcr(text: &str) -> Result<(usize, Digest)> {
    let parse = || {
        let (number, value) = text.split_once('=')?;
        let number = number.trim().parse().ok().filter(|&number| number < PCRS)?;
        Some((number, hex::FromHex::from_hex(value.trim()).ok()?))
    };
    parse().context("give a PCR from 0 to 23, `=`, and 64 hexadecimal digits")
}

/// What a quote has proved.
#[derive(Serialize)]
struct Report {
    accepted: bool,
    device: String,
    identity: String,
    image: String,
    version: u64,
    signer: String,
    production: bool,
    root_verified: bool,
    /// The SHA-256 of the DER of the key that it vouches for.
    key: Option<String>,
    pcrs: Vec<String>,
    /// Those of the PCRs that are not the boot's.
    events: Vec<EventReport>,
    log_complete: bool,
}

#[derive(Serialize)]
struct EventReport {
    pcr: usize,
    digest: String,
    name: String,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    match (attest(arguments), arguments.json) {
        (Ok(report), true) => println!("{}", serde_json::to_string(&report)?),
        (Ok(report), false) => print(&report),
        (Err(error), json) => {
            if json {
                let error = format!("{error:#}");
                println!("{}", json!({ "accepted": false, "error": error }));
            }
            return Err(error);
        }
    }
    Ok(())
}

fn attest(arguments: &Arguments) -> Result<Report> {
    let identities = Identities::read(&arguments.identity)?;
    let images = Images::read(&arguments.image)?;
    let key = arguments.key.as_deref().map(read_key).transpose()?;
    let bytes = files::read_at_most(&arguments.quote, quote::LARGEST as u64)?;
    check(arguments, &bytes, &identities, &images, key.as_ref())
        .with_context(|| format!("{} is refused", arguments.quote.display()))
}

fn check(
    arguments: &Arguments,
    bytes: &[u8],
    identities: &Identities,
    images: &Images,
    key: Option<&Point>,
) -> Result<Report> {
    let (identity_path, identity, quote) = identities.verify(bytes, &arguments.nonce)?;
    if identity == SECRETLESS_IDENTITY {
        const FORGEABLE: &str = "this device's secret is zeros, so anyone can sign its quotes";
        ensure!(
            arguments.allow_no_secret,
            "{FORGEABLE}: give it a real secret and enroll it again, or pass --allow-no-secret to \
             read the quote anyway"
        );
        eprintln!("warning: {FORGEABLE}, and this one proves nothing");
    }
    let image = images.booted(&quote)?;
    let (head, path) = (image.head()?, image.path.display());
    let root = image.check_root();
    if let Err(reason) = &root {
        ensure!(
            arguments.allow_unverified_root,
            "the device booted {path}, but its root file system was not verified: {reason}.\n\
             Pass --allow-unverified-root to accept whatever root it mounted"
        );
    }
    for (index, value) in &arguments.pcr {
        ensure!(
            quote.pcrs[*index] == *value,
            "PCR {index} differs: it is {}",
            hex::encode(quote.pcrs[*index])
        );
    }
    let mut vouched = quote.key;
    if let Some(key) = key {
        let vouched = vouched.context("it vouches for no key: add `--key NAME` on the device")?;
        ensure!(vouched == key, "it vouches for another key");
        (image.check_pkcs11()).with_context(|| format!("{path} cannot vouch for a key"))?;
    } else {
        vouched = vouched.filter(|_| image.check_pkcs11().is_ok());
    }
    let events = Events(quote.log).filter(|event| event.pcr() >= BOOT_PCRS);
    Ok(Report {
        accepted: true,
        device: fingerprint(&identity),
        identity: identity_path.display().to_string(),
        image: path.to_string(),
        version: head.version(),
        signer: fingerprint(head.named_signer()),
        production: head.is_production(),
        root_verified: root.is_ok(),
        key: vouched.map(|key| hex::encode(sha256(&[&public_key_der(key)]))),
        pcrs: quote.pcrs.iter().map(hex::encode).collect(),
        events: Vec::from_iter(events.map(|event| EventReport {
            pcr: event.pcr(),
            digest: hex::encode(event.digest()),
            name: event.name().into(),
        })),
        log_complete: boot::replay(quote.log) == *quote.pcrs,
    })
}

fn print(report: &Report) {
    println!(
        "device {} booted {}: version {}, signed by {}",
        report.device, report.image, report.version, report.signer
    );
    println!("it is enrolled as {}", report.identity);
    if let Some(key) = &report.key {
        println!("key {key} was made in its TEE, and cannot leave it");
    }
    let extended = report.pcrs.iter().enumerate().skip(BOOT_PCRS);
    for (pcr, value) in extended.filter(|(_, value)| value.bytes().any(|digit| digit != b'0')) {
        println!("PCR {pcr} is {value}");
        for event in report.events.iter().filter(|event| event.pcr == pcr) {
            println!("  {} {}", event.digest, event.name);
        }
    }
    if !report.root_verified {
        eprintln!("warning: the device's root file system was not verified");
    }
    if !report.log_complete {
        eprintln!("warning: the device's log is full, and lacks the latest events");
    }
}
