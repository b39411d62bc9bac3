//! RAUC: its configuration on the device, and an update wrapped as its bundle.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_tool_config::{Source, Spanned};
use ravelin_tool_host::interrupt::Temporary;
use ravelin_tool_host::{files, overwrite, process, progress};
use ravelin_tool_provision::HostPrograms;
use ravelin_tool_signing::{IMAGE_NAME, Signer};
use ravelin_units::device as ours;
use serde::Deserialize;

use crate::device::{at, existing, is_name, read_text};
use crate::tree::Tree;

/// The name of the bundle in the output directory.
pub const BUNDLE_NAME: &str = "ravelin.raucb";
pub const PACKAGES: [&str; 2] = ["rauc", "rauc-service"];

/// The `[debian.rauc]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    keyring: Spanned<String>,
    certificate: Option<Spanned<String>>,
    key: Option<Spanned<String>>,
    compatible: Option<Spanned<String>>,
}

pub struct Rauc {
    keyring: String,
    /// The certificate and the key that sign bundles.
    signer: Option<(PathBuf, PathBuf)>,
    compatible: String,
}

impl Table {
    pub fn check(&self, source: &Source) -> Result<Rauc> {
        let keyring = at(source, &self.keyring, |path| {
            let text = read_text(&source.resolve(path))?;
            ensure!(
                text.contains("BEGIN CERTIFICATE") && !text.contains("PRIVATE KEY"),
                "the keyring goes on every device, so it holds PEM certificates and no private key"
            );
            Ok(text)
        })?;
        let signer = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                let [certificate, key] = [certificate, key].map(|it| source.resolve(it.get_ref()));
                Some((path::absolute(certificate)?, path::absolute(key)?))
            }
            (None, None) => None,
            (Some(one), _) | (_, Some(one)) => {
                return Err(source.error(one.span(), "a bundle needs both `certificate` and `key`"));
            }
        };
        let compatible = self.compatible.as_ref().map(|name| {
            at(source, name, |name| {
                ensure!(
                    is_name(name, "-_., ", 200) && name.trim() == name,
                    "this takes letters, digits, spaces, dashes, underscores, dots and commas"
                );
                Ok(name.to_owned())
            })
        });
        Ok(Rauc {
            keyring,
            signer,
            compatible: compatible.transpose()?.unwrap_or("ravelin-rpi3".into()),
        })
    }
}

impl Rauc {
    pub fn configure(&self, tree: &mut Tree) -> Result<()> {
        let settings = ours::RAUC_SYSTEM.replace("@COMPATIBLE@", &self.compatible);
        tree.file("/etc/rauc/system.conf", settings)?;
        tree.file("/etc/rauc/keyring.pem", &*self.keyring)?;
        let backend = "#!/bin/sh\nexec /usr/bin/ravelin device rauc \"$@\"\n";
        tree.file("/usr/lib/ravelin/rauc-backend", backend)?;
        tree.directory("/var/lib/rauc").map(drop)
    }

    /// Fails if a bundle is asked for and cannot be signed. A card needs no such key.
    pub fn check_signer(&self) -> Result<()> {
        for file in self.signer.iter().flat_map(|(one, other)| [one, other]) {
            existing(file.clone()).context("cannot sign a bundle as [debian.rauc] says")?;
        }
        Ok(())
    }

    /// Wraps the signed image in `out`, if board.toml names a key for that.
    pub fn write_bundle(&self, signer: &Signer, out: &Path) -> Result<()> {
        let Some((certificate, key)) = &self.signer else {
            return Ok(());
        };
        if signer.key().secret().is_none() {
            eprintln!("warning: there is no {BUNDLE_NAME}, because the image is not signed yet");
            return Ok(());
        }
        let version = signer.version();
        let (programs, scratch) = (
            HostPrograms::of(&["rauc", "squashfs-tools"])?,
            Temporary::new(|| tempfile::tempdir_in(out))?,
        );
        let [content, keyring, bundle] =
            ["content", "keyring.pem", BUNDLE_NAME].map(|name| scratch.path().join(name));
        let manifest = format!(
            "[update]\ncompatible={}\nversion={version}\n[bundle]\nformat=verity\n\
             [hooks]\nfilename=hook\n[image.system]\nfilename={IMAGE_NAME}\nhooks=install\n",
            self.compatible
        );
        files::write(content.join("manifest.raucm"), manifest)?;
        files::write_executable(content.join("hook"), ours::RAUC_HOOK)?;
        std::fs::hard_link(out.join(IMAGE_NAME), content.join(IMAGE_NAME))?;
        files::write(&keyring, &self.keyring)?;
        programs.write_launcher("usr/bin/mksquashfs", scratch.path())?;

        let mut rauc = programs.command("usr/bin/rauc")?;
        rauc.env("PATH", scratch.path()).arg("bundle");
        // The image is compressed already.
        rauc.args(["--mksquashfs-args=-noD", "--cert"])
            .arg(certificate);
        rauc.arg("--key")
            .arg(key)
            .arg("--signing-keyring")
            .arg(keyring);
        let output = progress::output(rauc.args([&content, &bundle]), "Bundling", "the update")?;
        ensure!(
            output.status.success(),
            "cannot make the bundle; check `certificate`, `key` and `keyring` under [debian.rauc]: {}",
            process::last_lines(&String::from_utf8_lossy(&output.stderr), 1)
        );
        let path = out.join(BUNDLE_NAME);
        overwrite::check(&path)?;
        std::fs::rename(bundle, &path)?;
        eprintln!("{}: the same update, for `rauc install`", path.display());
        Ok(())
    }
}
