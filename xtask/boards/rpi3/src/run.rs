//! Starts QEMU's Raspberry Pi 3.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ravelin_tool_board::device_secret::SecretTree;
use ravelin_tool_board::{BuildOptions, RunOptions};
use ravelin_tool_config::Size;
use ravelin_tool_host::files;
use ravelin_tool_host::process::status;
use ravelin_tool_linux::KernelFormat;
use ravelin_tool_linux_guest::{Guest, console};
use ravelin_tool_qemu::{FirmwareLog, Qemu, with_path};
use ravelin_tool_tee::trusted_os;

use super::{DEVICE_TREE, Image};

const NEW_CARD: Size = Size(1 << 30);

/// Boots `image`, or the bare guest if there is none, and returns the exit status.
pub fn boot(
    guest: &Guest,
    image: Option<&Image>,
    build: &BuildOptions,
    run: &RunOptions,
) -> Result<u8> {
    let out = build.out_dir()?;
    let tree = out.join(DEVICE_TREE);
    let with_secret = image.map(|_| SecretTree::new(&files::read(&tree)?, build, run));
    let with_secret = with_secret.transpose()?;
    let mut qemu = Qemu::aarch64("raspi3b", 2, build.console_log()?)?
        .option("-dtb", with_secret.as_ref().map_or(tree, SecretTree::path));
    let mut firmware_log = FirmwareLog::default();
    match image {
        Some(image) => {
            qemu = qemu.option("-kernel", &image.path);
            firmware_log = FirmwareLog::new(&image.hypervisor)?
                .with_trusted_os(&out.join(trusted_os::ELF_FILE))?
                .with_loader(out.join("loader.elf"))?;
        }
        None => qemu = load_natively(qemu, guest, &out)?,
    }
    if let Some(card) = &run.sd {
        qemu = qemu.option("-drive", with_path("if=sd,format=raw,file=", card));
    }
    console::boot(qemu, guest, firmware_log, build, run)
}

fn load_natively(mut qemu: Qemu, guest: &Guest, out: &Path) -> Result<Qemu> {
    ensure!(
        guest.kernel.format != KernelFormat::ZImage,
        "QEMU's Pi 3 starts only 64-bit kernels itself, so a 32-bit guest cannot run with --native"
    );
    let (kernel, initramfs) = (out.join("native-kernel"), out.join("native-initramfs"));
    files::write(&kernel, &guest.kernel.bytes)?;
    if let Some(bytes) = &guest.initramfs {
        files::write(&initramfs, bytes)?;
        qemu = qemu.option("-initrd", initramfs);
    }
    Ok(qemu
        .option("-kernel", kernel)
        .option("-append", &guest.command_line))
}

/// Creates a blank card if there is none. An existing one is never resized.
pub fn prepare_card(card: &Path) -> Result<()> {
    let context = || format!("cannot use the card {}", card.display());
    if !card.exists() {
        status(
            "Creating",
            format_args!("a blank card of {NEW_CARD} in {}", card.display()),
        );
        File::create_new(card)
            .and_then(|file| file.set_len(NEW_CARD.0))
            .with_context(context)?;
    }
    let metadata = fs::metadata(card).with_context(context)?;
    ensure!(metadata.is_file(), "{}: it is not a file", context());
    let size = metadata.len();
    ensure!(
        size.is_power_of_two() && size >= 1 << 20,
        "{}: QEMU needs its size to be a power of two; grow it with `truncate --size={}M`",
        context(),
        size.next_power_of_two().div_ceil(1 << 20)
    );
    Ok(())
}
