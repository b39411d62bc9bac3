//! `keygen`: makes a signing key.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::signing;

#[derive(Args)]
pub struct Arguments {
    /// Where to write the private key; its public half goes to KEY.pub
    #[arg(long, value_name = "KEY")]
    out: PathBuf,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let (key, public) = signing::generate(&arguments.out)?;
    println!("private key  {}", arguments.out.display());
    println!("public key   {}", public.display());
    println!("fingerprint  {}", signing::fingerprint(&key.public()));
    Ok(())
}
