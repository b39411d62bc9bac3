//! Linux's side of the trusted OS: the driver and the supplicant.

use anyhow::Result;
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_linux::{Initramfs, InitramfsContents, Kernel, KernelFormat};

/// The drivers that a stock guest of this architecture loads. Debian's 32-bit kernel has none.
pub fn modules(architecture: LinuxArch) -> &'static [&'static str] {
    if architecture == LinuxArch::Arm64 {
        &["optee", "fuse", "tpm_vtpm_proxy"]
    } else {
        &[]
    }
}

/// Adds `libteec` and `tee-supplicant`, which starts at boot if the driver finds a TEE.
pub fn add_supplicant(initramfs: &mut Initramfs) -> Result<()> {
    if modules(initramfs.architecture()).is_empty() {
        return Ok(());
    }
    initramfs.add_package("tee-supplicant")?;
    let archive = &mut initramfs.archive;
    archive.directory("/usr/lib/optee_armtz", 0o755)?;
    archive.file("/etc/ravelin/start/tee.sh", 0o644, include_str!("start.sh"))
}

/// Warns unless the kernel or its initramfs has the driver. A module on the root file system, or
/// in a zImage or an initramfs that has a compression other than gzip, cannot be seen.
pub(super) fn check_driver(kernel: &Kernel, initramfs: Option<&[u8]>) {
    let has = |bytes: &[u8], text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    let is_built_in =
        kernel.format != KernelFormat::ZImage && has(&kernel.bytes, super::COMPATIBLE);
    let has_module = |bytes| InitramfsContents::new(bytes).holds("optee.ko");
    if !is_built_in && !initramfs.is_some_and(has_module) {
        eprintln!(
            "warning: found no OP-TEE driver in the guest's kernel or initramfs. Unless it has the module \
             `optee`, it cannot use the trusted OS: see \"Kernels without the driver\" in docs/guides/tee.md"
        );
    }
}
