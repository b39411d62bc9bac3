//! An image that a device may boot, and what its boot proves.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dtoolkit::fdt::Fdt;
use dtoolkit::{Node, Property};
use ravelin_abi::trusted_os::{self, Item, find_bundle, read_bundle};
use ravelin_signed_image::{Digest, Kind, Unverified, digest};
use ravelin_tool_host::files;
use ravelin_tool_linux::serial::CLOSED_BANNER;
use ravelin_tool_linux::{Access, InitramfsContents};
use ravelin_tool_signing as signing;
use ravelin_utpm::pkcs11;

/// What `build` writes beside the HiKey's boot.img.
const INITRAMFS_FILE: &str = "dom0-initramfs";
const TREE_FILE: &str = "board.dtb";
const TRUSTED_OS_FILE: &str = "tee-trusted-os.img";
const LARGEST_FILE: u64 = 1 << 30;

/// A signed image, whose signature and parts have been checked.
pub struct AllowedImage {
    /// Its file.
    pub path: PathBuf,
    bytes: Vec<u8>,
}

impl AllowedImage {
    /// Reads a ravelin.img, or the HiKey's boot.img.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = signing::read_image(path)?;
        signing::verify(&bytes, Unverified::parse(&bytes)?.named_signer())
            .with_context(|| format!("cannot use {}", path.display()))?;
        let path = path.into();
        Ok(Self { path, bytes })
    }

    /// Its manifest.
    pub fn head(&self) -> Result<Unverified<'_>> {
        Ok(Unverified::parse(&self.bytes)?)
    }

    /// Fails, and says why, unless the boot measurements cover the root file system.
    pub fn check_root(&self) -> Result<()> {
        let line = self.contents(Kind::COMMAND_LINE, None, TREE_FILE, command_line_in)?;
        // If it cannot run that program, the kernel mounts a root by itself.
        let line = String::from_utf8_lossy(&line).replace('"', "");
        if (line.split_whitespace()).any(|word| word.starts_with("rdinit=")) {
            bail!("`rdinit=` on its command line passes the initramfs by");
        }
        if self.part(Kind::ROOT, None)?.is_some() {
            return Ok(());
        }
        let initramfs = self.contents(Kind::INITRAMFS, None, INITRAMFS_FILE, Ok)?;
        let is_stock = Access::of(&initramfs) != Access::OwnPrograms
            // A command of `--start` is part of it.
            || InitramfsContents::new(&initramfs).holds(CLOSED_BANNER);
        ensure!(
            is_stock,
            "it has neither a signed root nor the stock initramfs"
        );
        Ok(())
    }

    /// Fails unless the PKCS#11 TA is built in. Root could otherwise load another in its place.
    pub fn check_pkcs11(&self) -> Result<()> {
        let name = Some(trusted_os::NAME);
        let os = self.contents(Kind::TEE, name, TRUSTED_OS_FILE, |image| {
            let part = Unverified::parse(&image)?
                .parts()
                .find(|it| it.kind() == Kind::TEE);
            Ok(part
                .and_then(|part| image.get(part.range()))
                .unwrap_or_default()
                .into())
        })?;
        let mut items = read_bundle(find_bundle(&os).unwrap_or_default());
        ensure!(
            items.any(|item| matches!(item, Item::Ta { uuid, .. } if *uuid == pkcs11::UUID.0)),
            "the PKCS#11 TA is not built into it: build it with --pkcs11"
        );
        Ok(())
    }

    fn part(&self, kind: Kind, name: Option<&str>) -> Result<Option<&[u8]>> {
        let mut parts = self.head()?.parts();
        let part = parts.find(|it| it.kind() == kind && name.is_none_or(|name| it.name() == name));
        Ok(part.and_then(|part| self.bytes.get(part.range())))
    }

    /// What was measured as a part, or no bytes. The HiKey's boot.img has only the hash of that, so
    /// `extract` finds it in a `file` beside the image.
    fn contents(
        &self,
        kind: Kind,
        name: Option<&str>,
        file: &str,
        extract: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let part = self.part(kind, name)?.unwrap_or_default();
        let hash = Digest::try_from(part).ok();
        let Some(hash) = hash.filter(|_| self.head().is_ok_and(|it| it.board() == "hikey")) else {
            return Ok(part.into());
        };
        if hash == digest(&[]) {
            return Ok(Vec::new());
        }
        let path = fs::canonicalize(&self.path)?.with_file_name(file);
        let contents = files::read_at_most(&path, LARGEST_FILE).and_then(extract);
        (contents.ok().filter(|bytes| digest(bytes) == hash)).with_context(|| {
            format!("it has only its {kind}'s hash: keep the {file} of the same build beside it")
        })
    }
}

/// Linux's command line, which is that of the only boot module to have one.
fn command_line_in(tree: Vec<u8>) -> Result<Vec<u8>> {
    let chosen = Fdt::new(&tree).ok().and_then(|it| it.find_node("/chosen"));
    let mut modules = chosen.iter().flat_map(|chosen| chosen.children());
    let line = modules.find_map(|module| Some(module.property("bootargs")?.value().to_vec()));
    let mut line = line.context("the tree has no command line")?;
    line.pop();
    Ok(line)
}
