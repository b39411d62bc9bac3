//! `ta`: builds and signs a trusted application.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::trusted_os::{TaSigner, TaSource};
use crate::{files, workspace};

#[derive(Args)]
pub struct Arguments {
    /// A crate that uses ravelin-ta, by its directory or package name; or an ELF or .ta file to sign
    #[arg(value_name = "TA")]
    source: PathBuf,
    /// Sign with this RSA private key [default: a development key]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Sign with the public test key of OP-TEE's dev kit, for OP-TEE itself
    #[arg(long, conflicts_with = "key")]
    test_key: bool,
    /// Its version; a device that has run it refuses lower ones [default: a .ta file's own, or 0]
    #[arg(long, value_name = "NUMBER")]
    ta_version: Option<u32>,
    /// Where to write UUID.ta [default: target/ravelin/ta]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let source = TaSource::find(&arguments.source, &arguments.source.to_string_lossy())?;
    let signer = if arguments.test_key {
        TaSigner::with_test_key()?
    } else {
        TaSigner::new(arguments.key.as_deref())?
    };
    let out = match &arguments.out {
        Some(out) => out.clone(),
        None => workspace::output_dir()?.join("ta"),
    };
    let ta = source.load(&out)?;
    let path = out.join(format!("{}.ta", ta.uuid));
    let version = arguments.ta_version.unwrap_or(ta.version);
    files::write(&path, signer.sign(&ta, version)?)?;
    println!("{}", path.display());
    Ok(())
}
