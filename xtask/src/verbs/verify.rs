//! `verify`: checks an image as a loader would, and lists its measurements.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use ravelin_signed_image::{Kind, key_list};

use crate::signing::{self, Key, fingerprint};

#[derive(Args)]
pub struct Arguments {
    /// The public key that should have signed it
    #[arg(long, value_name = "PUBLIC")]
    key: PathBuf,
    /// A ravelin.img
    image: PathBuf,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let key = Key::read(&arguments.key)?.public();
    let path = arguments.image.display();
    let bytes = signing::read_image(&arguments.image)?;
    let image = signing::verify(&bytes, &key).with_context(|| format!("{path} is refused"))?;
    let (manifest, root) = (
        image.manifest(),
        signing::read_root(&arguments.image, &bytes)?,
    );
    println!("{path}: good signature by {}", fingerprint(&key));
    println!("board        {}", manifest.board());
    println!("version      {}", manifest.version());
    println!("production   {}", manifest.is_production());
    println!("measurement  {}", hex::encode(manifest.digest()));
    if let Some((_, list)) = image.find(Kind::KEY_LIST) {
        let keys: Vec<_> = key_list(list)?.iter().map(fingerprint).collect();
        println!("trusts       {}", keys.join(" "));
    }
    if !root.is_empty() {
        println!("root         {} bytes", root.len());
    }
    for part in manifest.parts() {
        let title = format!("{} {}", part.kind(), part.name());
        let (size, hash) = (part.size(), hex::encode(&part.digest()[..16]));
        let note = if part.is_encrypted() {
            "  encrypted"
        } else {
            ""
        };
        println!("  {title:<32} {size:>10} bytes  {hash}{note}");
    }
    Ok(())
}
