//! The kernel's share of a device: its modules in the root, and the initramfs that opens the root.

use std::path::Path;

use anyhow::{Result, ensure};
use ravelin_signed_image::Root;
use ravelin_tool_host::{files, process};
use ravelin_tool_linux::{Archive, StockKernel, early_system};
use ravelin_tool_provision as provision;
use ravelin_units::device as ours;
use zerocopy::IntoBytes;

use crate::tree::Tree;
use crate::verity;

/// What the root, the data partition and the TPM need, after the card's own drivers.
const EARLY_MODULES: [&str; 6] = [
    "optee",
    "tpm_vtpm_proxy",
    "sha512_arm64",
    "dm_verity",
    "crc32c_generic",
    "erofs",
];

const EARLY_PACKAGES: [&str; 2] = ["busybox", "dmsetup"];

/// Renews the initramfs's packages and the kernel `name` in the cache.
pub fn latest(name: &str) -> Result<StockKernel> {
    provision::debian_latest("arm64", &EARLY_PACKAGES)?;
    StockKernel::latest(name)
}

/// Comments that give the versions of the kernel and of the initramfs's programs.
pub fn versions(kernel: &StockKernel) -> Result<String> {
    let root = provision::debian("arm64", &EARLY_PACKAGES)?;
    let line = |name| {
        Ok(format!(
            "# In the initramfs: {name}={}\n",
            root.version_of(name)?
        ))
    };
    let lines = EARLY_PACKAGES
        .into_iter()
        .map(line)
        .collect::<Result<String>>()?;
    Ok(format!("# Linux {}\n{lines}", kernel.release()))
}

/// Adds all of the kernel's modules with their index, and has `wanted` loaded at boot.
pub fn add_modules(tree: &mut Tree, kernel: &StockKernel, wanted: &[String]) -> Result<()> {
    let (release, source) = (kernel.release(), kernel.modules()?);
    let subject = format!("the index of Linux {release}'s modules");
    let index = provision::cached(&format!("depmod-{release}"), &subject, |directory| {
        let mut depmod = verity::programs()?.command("usr/sbin/depmod")?;
        depmod.args(["--config=/dev/null", "--moduledir=/", "--basedir"]);
        depmod.arg(files::directory_of(&source)).arg("--outdir");
        process::output(depmod.arg(directory).arg(release)).map(drop)
    })?;
    let place = Path::new("/usr/lib/modules").join(release);
    tree.copy(&source, &place)?;
    tree.copy(&index.join(release), &place)?;

    let lists = ["modules.order", "modules.builtin"].map(|list| tree.text(place.join(list)));
    let known = lists
        .into_iter()
        .collect::<Result<String>>()?
        .replace('-', "_");
    for name in wanted {
        ensure!(
            known.contains(&format!("/{name}.ko")),
            "Linux {release} has no module `{name}`: correct the name"
        );
    }
    tree.file("/etc/modules-load.d/ravelin.conf", wanted.join("\n") + "\n")
}

/// The initramfs that mounts `root` from a card that `drivers` reach.
pub fn initramfs(
    kernel: &StockKernel,
    drivers: &[&str],
    root: &Root,
    client: &[u8],
) -> Result<Archive> {
    let modules = [drivers, &EARLY_MODULES].concat();
    let mut archive = early_system(kernel, &modules, &EARLY_PACKAGES, ours::MOUNT_ROOT)?;
    archive.file("/usr/bin/ravelin", 0o755, client)?;
    archive.file(ours::ROOT_PART, 0o644, root.as_bytes())?;
    Ok(archive)
}
