//! `sign`: signs an image, or attaches a signature made elsewhere.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use ravelin_signed_image::{self as image, Signature, Unverified};
use ravelin_tool_linux_guest::release;

use crate::files;
use crate::signing::{self, Key};

const ELSEWHERE: &str = "\
To sign with a key that is kept elsewhere, such as in an HSM:
    cargo xtask sign --export-manifest manifest.bin IMAGE
    openssl pkeyutl -sign -rawin -inkey KEY -in manifest.bin -out signature.bin
    cargo xtask sign --key KEY.pub --signature signature.bin IMAGE";

#[derive(Args)]
#[command(after_help = ELSEWHERE)]
pub struct Arguments {
    /// The private key; with --signature, the public key
    #[arg(long, value_name = "FILE", required_unless_present = "export_manifest")]
    key: Option<PathBuf>,
    /// Attach this 64-byte Ed25519 signature of the manifest
    #[arg(long, value_name = "FILE", requires = "key")]
    signature: Option<PathBuf>,
    /// Only write the manifest, which is the message to sign
    #[arg(long, value_name = "FILE", conflicts_with_all = ["key", "signature"])]
    export_manifest: Option<PathBuf>,
    /// A ravelin.img, which is changed in place
    image: PathBuf,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let path = &arguments.image;
    let cannot_sign = || format!("cannot sign {}", path.display());
    let mut bytes = signing::read_image(path)?;
    let (head, root) = (
        Unverified::parse(&bytes)?,
        signing::read_root(path, &bytes)?,
    );
    // Through a link, the file that is named is the one to change.
    let target = fs::canonicalize(path).with_context(cannot_sign)?;
    if let Some(manifest) = &arguments.export_manifest {
        head.check_parts(&bytes).with_context(cannot_sign)?;
        release::check(&bytes, None).with_context(cannot_sign)?;
        ensure!(
            fs::canonicalize(manifest).ok().as_ref() != Some(&target),
            "the manifest would overwrite the image: give it another name"
        );
        return files::write(manifest, head.signed_bytes());
    }

    let key_path = arguments.key.as_deref().context("--key is missing")?;
    let key = Key::read(key_path)?;
    if head.is_production() {
        signing::check_fit_for_production(&key, key_path)?;
    }
    release::check(&bytes, Some(&key)).with_context(cannot_sign)?;
    let signed = match &arguments.signature {
        Some(file) => image::attach_signature(&mut bytes, &key.public(), &read_signature(file)?),
        None => {
            let secret = key.secret().with_context(|| {
                let shown = key_path.display();
                format!("{shown} is a public key: pass the private key, or add --signature")
            })?;
            image::sign(&mut bytes, &secret)
        }
    };
    signed.with_context(cannot_sign)?;
    files::write(target, [bytes, root].concat())?;
    let signer = signing::fingerprint(&key.public());
    println!("{}: signed by {signer}", path.display());
    Ok(())
}

fn read_signature(path: &Path) -> Result<Signature> {
    let bytes = signing::read_start(path, size_of::<Signature>() + 1)?;
    bytes.try_into().map_err(|_| {
        anyhow!(
            "{} is not an Ed25519 signature, which is 64 raw bytes: decode it if it is text",
            path.display()
        )
    })
}
