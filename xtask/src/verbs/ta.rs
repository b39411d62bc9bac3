//! `ta`: builds and signs a trusted application.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::process::status;
use crate::trusted_os::{TaSigner, TaSource};
use crate::{files, workspace};

#[derive(Args)]
pub struct Arguments {
    /// A crate that uses ravelin-ta, by its directory or package name; or an ELF or .ta file to sign
    #[arg(value_name = "TA")]
    source: PathBuf,
    /// Sign with this RSA private key [default: the public test key of OP-TEE's dev kit]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Its version; a device that has run it refuses lower ones
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    ta_version: u32,
    /// Where to write UUID.ta [default: target/ravelin/ta]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let source = TaSource::find(&arguments.source, &arguments.source.to_string_lossy())?;
    let signer = TaSigner::new(arguments.key.as_deref())?;
    let out = match &arguments.out {
        Some(out) => out.clone(),
        None => workspace::output_dir()?.join("ta"),
    };
    let ta = source.load(&out)?;
    if arguments.key.is_none() {
        status(
            "Signing",
            "with OP-TEE's public test key; pass --key for a real device",
        );
    }
    let path = out.join(format!("{}.ta", ta.uuid));
    files::write(&path, signer.sign(&ta, arguments.ta_version)?)?;
    println!("{}", path.display());
    Ok(())
}
