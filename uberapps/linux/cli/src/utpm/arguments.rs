//! The command line of `ravelin utpm`.

use std::ffi::{OsStr, OsString};

use ravelin_utpm::quote::NONCE_SIZES;
use ravelin_utpm::{BOOT_PCRS, Digest, LARGEST_DATA, PCRS};

use super::session::parse_pcrs;
use crate::key::{self, User};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show PCRs
    Read {
        /// A list such as 0-7,9, `boot` or `none`. Without it, all of them
        #[arg(value_parser = parse_pcrs)]
        pcrs: Option<u32>,
    },
    /// Show what each PCR was extended with
    Log,
    /// Extend a PCR with the SHA-256 of a file or the input
    Extend {
        /// One of 8 to 23
        #[arg(value_parser = parse_extendable_pcr)]
        pcr: usize,
        file: Option<OsString>,
        /// Extend it with these 32 bytes instead
        #[arg(long, value_name = "HEX", value_parser = parse_digest, conflicts_with = "file")]
        digest: Option<Digest>,
        /// What the log calls it
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        name: Option<OsString>,
    },
    /// Print COUNT random bytes in hexadecimal
    Random {
        #[arg(value_parser = parse_count)]
        count: u32,
        #[command(flatten)]
        output: Output,
    },
    /// Encrypt up to 64 KiB of a file or the input, for this device and user
    Seal {
        file: Option<OsString>,
        /// Bind it to these PCRs. `signer` is this signer's images from this version on
        #[arg(long, value_parser = parse_pcrs, default_value = "signer")]
        pcrs: u32,
        #[command(flatten)]
        output: Output,
    },
    /// Decrypt a blob, from a file or the input
    Unseal {
        blob: Option<OsString>,
        #[command(flatten)]
        output: Output,
    },
    /// Rewrite BLOB to open under this boot and under the signed IMAGE
    Reseal {
        blob: OsString,
        image: OsString,
        #[command(flatten)]
        output: Output,
    },
    /// List the data that is pinned to boot PCRs, which `ravelin update` protects
    Pins,
    /// Drop a pin from that list
    Forget {
        #[arg(value_name = "PATH|ID")]
        pin: OsString,
    },
    /// Sign the PCRs and the log
    Quote {
        /// 8 to 64 bytes in hexadecimal, which are signed too
        #[arg(value_parser = parse_nonce)]
        nonce: Nonce,
        /// Also vouch that this key of `ravelin key` was made in the TEE, and cannot leave it
        #[arg(long, value_name = "NAME", value_parser = key::parse_name)]
        key: Option<String>,
        /// Whose key it is, if several users have one of that name
        #[arg(long, value_parser = User::parse, requires = "key")]
        user: Option<User>,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Args)]
pub struct Output {
    /// Write the result there
    #[arg(long, value_name = "FILE")]
    out: Option<OsString>,
}

impl Output {
    pub fn file(&self) -> Option<&OsStr> {
        self.out.as_deref()
    }
}

#[derive(Clone)]
pub struct Nonce(pub Vec<u8>);

fn parse_nonce(text: &str) -> Result<Nonce, &'static str> {
    match hex::decode(text.trim()) {
        Ok(nonce) if NONCE_SIZES.contains(&nonce.len()) => Ok(Nonce(nonce)),
        _ => Err("it takes 16 to 128 hexadecimal digits, in pairs"),
    }
}

fn parse_extendable_pcr(text: &str) -> Result<usize, &'static str> {
    match text.parse() {
        Ok(pcr @ BOOT_PCRS..PCRS) => Ok(pcr),
        _ => Err("only PCRs 8 to 23 can be extended: the others hold the boot"),
    }
}

fn parse_digest(text: &str) -> Result<Digest, &'static str> {
    hex::FromHex::from_hex(text.trim()).map_err(|_| "it takes 64 hexadecimal digits")
}

fn parse_count(text: &str) -> Result<u32, String> {
    match text.parse::<u32>() {
        Ok(count) if count as usize <= LARGEST_DATA => Ok(count),
        _ => Err(format!("it takes a number of bytes, up to {LARGEST_DATA}")),
    }
}
