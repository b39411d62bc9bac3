//! `attest`: checks a device's quote against its identity and a signed image.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ravelin_signed_image::Unverified;
use ravelin_utpm::quote::{self, NONCE_SIZES, Quote};
use ravelin_utpm::{BOOT_PCRS, Digest, Events, PCRS, boot};

use crate::attestation::{SECRETLESS_IDENTITY, check_boot};
use crate::files;
use crate::signing::{self, Key, fingerprint};

#[derive(Args)]
pub struct Arguments {
    /// What `ravelin identity` printed when the device was enrolled
    #[arg(long, value_name = "PEM")]
    identity: PathBuf,
    /// The image that it should have booted: ravelin.img, or on hikey boot.img
    #[arg(long, value_name = "FILE")]
    image: PathBuf,
    /// The fresh random nonce that you gave `ravelin utpm quote`
    #[arg(long, value_name = "HEX", value_parser = nonce)]
    nonce: Box<[u8]>,
    /// Also require this value of a PCR; may be repeated
    #[arg(long, value_name = "NUMBER=HEX", value_parser = pcr)]
    pcr: Vec<(usize, Digest)>,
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

pub fn execute(arguments: &Arguments) -> Result<()> {
    let identity = Key::read(&arguments.identity)?.public();
    if identity == SECRETLESS_IDENTITY {
        const FORGEABLE: &str = "this device's secret is zeros, so anyone can sign its quotes";
        ensure!(
            arguments.allow_no_secret,
            "{FORGEABLE}: give it a real secret and enroll it again, or pass --allow-no-secret to \
             read the quote anyway"
        );
        eprintln!("warning: {FORGEABLE}, and this one proves nothing");
    }
    let image = signing::read_image(&arguments.image)?;
    let (head, image_path) = (Unverified::parse(&image)?, arguments.image.display());
    signing::verify(&image, head.named_signer())
        .with_context(|| format!("cannot use {image_path}"))?;

    let bytes = files::read_at_most(&arguments.quote, quote::LARGEST as u64)?;
    let check = || {
        let quote = Quote::verify(&bytes, &identity, &arguments.nonce)?;
        check_boot(&quote, &head)?;
        for (index, value) in &arguments.pcr {
            ensure!(
                quote.pcrs[*index] == *value,
                "PCR {index} differs: it is {}",
                hex::encode(quote.pcrs[*index])
            );
        }
        Ok(quote)
    };
    let quote = check().with_context(|| format!("{} is refused", arguments.quote.display()))?;

    let (device, version, signer) = (
        fingerprint(&identity),
        head.version(),
        fingerprint(head.named_signer()),
    );
    println!("device {device} booted {image_path}: version {version}, signed by {signer}");
    for pcr in (BOOT_PCRS..PCRS).filter(|&pcr| quote.pcrs[pcr] != [0; 32]) {
        println!("PCR {pcr} is {}", hex::encode(quote.pcrs[pcr]));
        for event in Events(quote.log).filter(|event| event.pcr() == pcr) {
            println!("  {} {}", hex::encode(event.digest()), event.name());
        }
    }
    if boot::replay(quote.log) != *quote.pcrs {
        eprintln!("warning: the device's log is full, and lacks the latest events");
    }
    Ok(())
}
