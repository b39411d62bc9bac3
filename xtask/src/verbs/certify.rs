//! `certify`: the fleet's certificate for a TPM's endorsement key, or the fleet's own.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use ravelin_tool_tee::endorsement::{Authority, EndorsementKey, is_certificate};

use crate::files;
use crate::signing::{self, Key};

#[derive(Args)]
pub struct Arguments {
    /// What `tpm2_createek -u` wrote on the device, at a time when you trusted its Linux
    #[arg(value_name = "EK", required_unless_present = "authority")]
    endorsement_key: Option<PathBuf>,
    /// The fleet's private key, from `keygen`
    #[arg(long, value_name = "KEY")]
    key: PathBuf,
    /// Write the fleet's own certificate, in PEM, for verifiers to trust
    #[arg(long, conflicts_with = "endorsement_key")]
    authority: bool,
    /// Where to write the certificate; an endorsement key's is in DER
    #[arg(long, value_name = "CERT")]
    out: PathBuf,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let (key, out) = (Key::read(&arguments.key)?, &arguments.out);
    let authority = Authority::new(&key)?;
    let fleet = signing::fingerprint(&key.public());
    let Some(path) = &arguments.endorsement_key else {
        write(out, authority.certificate()?.as_bytes())?;
        println!("{}: the authority of fleet {fleet}", out.display());
        return Ok(());
    };
    let endorsement_key = EndorsementKey::read(path)?;
    write(out, &authority.certify(&endorsement_key)?)?;
    let EndorsementKey { kind, index, .. } = endorsement_key;
    let out = out.display();
    println!("{out}: {kind} endorsement key of fleet {fleet}, for NV index {index:#010x}");
    Ok(())
}

/// Keys come in too many forms to tell, so this replaces nothing but a certificate.
fn write(path: &Path, certificate: &[u8]) -> Result<()> {
    if path.is_file() {
        let old = signing::read_start(path, 64 << 10)?;
        ensure!(
            old.is_empty() || is_certificate(&old),
            "{} exists and is not a certificate, so it is not overwritten: choose another name",
            path.display()
        );
    }
    files::write(path, certificate)
}
