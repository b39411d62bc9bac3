//! An initramfs that does one job and has no shell: busybox, some drivers, and a script.

use std::collections::BTreeSet;

use anyhow::Result;
use ravelin_tool_firmware::LinuxArch;

use super::{Archive, StockKernel, modules, packages};

const START: &str = "#!/usr/bin/busybox sh
set -e
/usr/bin/busybox --install -s
export PATH=/usr/sbin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
xargs modprobe -a </etc/modules
";

/// An archive whose first process loads these modules of a 64-bit `kernel`, and then runs `script`
/// with the programs of `packages`. If the script fails, the kernel panics.
pub fn early_system(
    kernel: &StockKernel,
    modules: &[&str],
    packages: &[&str],
    script: &str,
) -> Result<Archive> {
    let mut archive = Archive::default();
    for directory in ["/proc", "/sys", "/mnt", "/usr/sbin"] {
        archive.directory(directory, 0o755)?;
    }
    for directory in ["bin", "lib", "sbin"] {
        archive.link(directory, format!("usr/{directory}"))?;
    }
    archive.character_device("/dev/console", 5, 1)?;
    let packages = Vec::from_iter(BTreeSet::from_iter([&["busybox"], packages].concat()));
    packages::add(&mut archive, LinuxArch::Arm64, &packages)?;
    let loader = "ld-linux-aarch64.so.1";
    let target = format!("{}/{loader}", LinuxArch::Arm64.multiarch());
    archive.link(&format!("/usr/lib/{loader}"), target)?;
    let directory = format!("/usr/lib/modules/{}", kernel.release());
    archive.copy(&modules::subset(kernel, modules)?, &directory)?;
    archive.file("/etc/modules", 0o644, modules.join("\n"))?;
    archive.file("/init", 0o755, format!("{START}{script}"))?;
    Ok(archive)
}
