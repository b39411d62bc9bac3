//! `run --sd` with a card that has slots: the tool stands in for the Pi's firmware, and no more.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use ravelin_loader::secret::OTP_PROPERTY;
use ravelin_tool_board::device_secret::SecretTree;
use ravelin_tool_board::{BuildOptions, RunOptions};
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_host::files;
use ravelin_tool_host::process::status;
use ravelin_tool_linux::{self as linux, Archive, SHELL_BANNER, StockKernel};
use ravelin_tool_linux_guest::console::{self, Console, GuestConsole};
use ravelin_tool_linux_guest::devices;
use ravelin_tool_media::{self as media, BootFiles};
use ravelin_tool_qemu::{FirmwareLog, Qemu, with_path};

use super::platform::CHIP;
use super::{DEVICE_TREE, otp};

/// Typed at the guest's shell: waits for the card and for our USB disk, unpacks that, and
/// waits for the other devices.
const UNPACK: &str = "\
    until disk=$(grep -ls RAVELIN /sys/block/sd*/device/vendor | cut -d/ -f4) && \
    [ -n \"$disk\" ] && { true </dev/$disk </dev/mmcblk0; } 2>/dev/null; do sleep 0.1; done; \
    (cd / && cpio -idu </dev/$disk) || poweroff -f; ravelin-devices";

pub fn boot(card: &Path, files: BootFiles, build: &BuildOptions, run: &RunOptions) -> Result<u8> {
    refuse_build_flags(card, build)?;
    ensure!(
        run.device_secret.is_none(),
        "{} keeps a secret of its own, so leave out --device-secret",
        card.display()
    );
    if media::make_emulators_secret(card, &files.kernel)? {
        eprintln!(
            "warning: {} gets a secret for the emulator only, so do not flash it: its loader and its \
             first image are too old to refuse that secret on a board",
            card.display()
        );
    }
    let out = build.out_dir()?;
    let (kernel, tree) = (out.join("card-kernel8.img"), out.join(DEVICE_TREE));
    files::write(&kernel, files.kernel)?;
    let tree_bytes = match (&build.dtb, files.device_tree) {
        (Some(own), _) => linux::read_device_tree(own, &[CHIP], ravelin_loader::MAX_BOOT_DATA)?,
        (None, Some(bytes)) => bytes,
        (None, None) => {
            let stock = StockKernel::default_for(LinuxArch::Arm64)?;
            files::read(stock.device_tree("broadcom", "bcm2837-rpi-3-b")?)?
        }
    };
    files::write(&tree, &tree_bytes)?;
    let state = media::inspect(card).and_then(|mut device| Ok(device.state()?));
    let mut with_otp = None;
    if run.otp.is_some() || state.is_ok_and(|state| state.uses_otp()) {
        let rows = otp::emulated(run.otp.as_deref(), &out)?;
        with_otp = Some(SecretTree::with(&tree_bytes, &[(OTP_PROPERTY, &rows)])?);
    }

    let mut qemu = Qemu::aarch64("raspi3b", 2, build.console_log()?)?
        .option("-kernel", kernel)
        .option("-dtb", with_otp.as_ref().map_or(tree, SecretTree::path))
        .option("-drive", with_path("if=sd,format=raw,file=", card));
    // The user's own USB disks come first, and so keep their names.
    qemu = console::with_options(qemu, run);

    let has_shell = media::next_image_holds(card, SHELL_BANNER.as_bytes());
    let mut guest_console = GuestConsole {
        is_linux: true,
        has_shell: has_shell == Some(true),
        first_line: None,
    };
    let needs_shell = run.exec.is_some() || !build.copy.is_empty();
    ensure!(
        !needs_shell || has_shell != Some(false),
        "--exec and --copy need the stock guest's shell, and the image on {} has none: under --key, \
         build it with --shell",
        card.display()
    );
    let has_devices = run.usb.has_network() || !run.usb.usb_disk.is_empty();
    if needs_shell || has_devices && guest_console.has_shell {
        qemu = attach_files_disk(qemu, build, run)?;
        let then = run.exec.as_ref().map_or("", |_| "; ravelin-session");
        guest_console.first_line = Some(format!("{UNPACK}{then}\n"));
    }
    status("Booting", format_args!("the card {}", card.display()));
    let mut console = Console::new(guest_console, FirmwareLog::default(), build, run);
    if run.emulator.gdb.is_none() {
        console.report_silent_loader();
    }
    console.follow(qemu.start()?)
}

/// The image is signed, so `--exec`, `--copy` and the network's setup reach its guest on a USB disk.
fn attach_files_disk(qemu: Qemu, build: &BuildOptions, run: &RunOptions) -> Result<Qemu> {
    let mut archive = Archive::default();
    for (directory, permissions) in [("/mnt", 0o755), ("/root", 0o755), ("/tmp", 0o1777)] {
        archive.directory(directory, permissions)?;
    }
    devices::attached(run, 1).add_to(&mut archive)?;
    if let Some(command) = &run.exec {
        archive.file("/etc/ravelin/command", 0o644, command.as_bytes())?;
    }
    for file in &build.copy {
        archive.copy(&file.host, &file.guest)?;
    }
    let mut bytes = archive.to_bytes();
    bytes.resize(bytes.len().next_multiple_of(1 << 20), 0);
    let path = build.out_dir()?.join("files.cpio");
    files::write(&path, bytes)?;
    let drive = with_path("if=none,id=files,readonly=on,format=raw,file=", &path);
    Ok(qemu
        .option("-drive", drive)
        .option("-device", "usb-bot,id=files-usb")
        .option(
            "-device",
            "scsi-hd,bus=files-usb.0,drive=files,vendor=RAVELIN",
        ))
}

fn refuse_build_flags(card: &Path, build: &BuildOptions) -> Result<()> {
    let signing = &build.signing;
    let flags = [
        ("config", build.config.is_some()),
        ("guest", build.guest.is_some()),
        ("kernel", build.kernel.is_some()),
        ("initrd", build.initrd.is_some()),
        ("append", build.append.is_some()),
        ("package", !build.package.is_empty()),
        ("pkcs11", build.pkcs11),
        ("module", !build.module.is_empty()),
        ("start", build.start.is_some()),
        ("shell", build.shell),
        ("image-version", signing.image_version.is_some()),
        ("pcr-key", signing.pcr_key.is_some()),
        ("trust", !signing.trust.is_empty()),
    ];
    if let Some((flag, _)) = flags.into_iter().find(|&(_, given)| given) {
        bail!(
            "{} boots the signed image in its own slots, which --{flag} cannot change: give the flag \
             to `image` for a new card, or to `build` for an update",
            card.display()
        );
    }
    Ok(())
}
