//! The Raspberry Pi 3: an unmodified guest under the EL2 hypervisor.

mod card;
mod config;
mod debian;
mod display;
mod firmware;
mod image;
mod otp;
mod peripherals;
mod platform;
mod run;
mod run_card;
mod sd;
mod services;
mod update;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use ravelin_tool_board::{Board, BuildOptions, CardOptions, RunOptions};
use ravelin_tool_firmware::{AARCH64, Elf, LinuxArch};
use ravelin_tool_host::files;
use ravelin_tool_linux::Initramfs;
use ravelin_tool_linux_guest::{CLIENT, Guest};
use ravelin_tool_size::Component;
use ravelin_tool_tee::trusted_os;

use self::config::Config;
pub use self::config::File as BoardToml;

/// The name of the device tree's copy beside the image.
const DEVICE_TREE: &str = "bcm2837-rpi-3-b.dtb";

const NEEDS_CARD: &str = "a Debian device's root is on its card: make one with `image`, and boot that with `run --sd CARD --forward 2222:22`";

/// The board.
pub struct Rpi3;

/// A finished kernel8.img.
struct Image {
    /// Where it is.
    pub path: PathBuf,
    /// The hypervisor inside it, which holds the strings of its log.
    pub hypervisor: Elf,
}

impl Board for Rpi3 {
    fn name(&self) -> &'static str {
        "rpi3"
    }

    fn flags(&self) -> &'static [&'static str] {
        &[
            "debian",
            "ssh-key",
            "refresh",
            "guest",
            "kernel",
            "dtb",
            "initrd",
            "append",
            "copy",
            "package",
            "pkcs11",
            "module",
            "start",
            "shell",
            "exec",
            "device-secret",
            "otp",
            "sd",
            "net",
            "forward",
            "usb-disk",
            "native",
            "trust",
            "pcr-key",
        ]
    }

    fn card_flags(&self) -> &'static [&'static str] {
        &[
            "from",
            "no-login",
            "image",
            "size",
            "slot-size",
            "root-size",
        ]
    }

    fn build(&self, options: &BuildOptions) -> Result<()> {
        let mut config = Config::load(&options.config_path(firmware::PACKAGE)?)?;
        let (signer, out) = (
            update::signer(&config, &options.signing)?,
            options.out_dir()?,
        );
        let Some(device) = debian::device(&mut config, options)? else {
            let guest = prepare_guest(options, None)?;
            image::write(&config, &guest, &signer, &out)?;
            return card::write_package(&guest, &out);
        };
        device.check_bundle()?;
        debian::write_image(&device, &config, &signer, options, None)?;
        device.write_bundle(&signer, &out)
    }

    fn card(&self, build: &BuildOptions, card: &CardOptions) -> Result<()> {
        ensure!(
            card.device_secret.is_none(),
            "a card makes its own secret at its first boot, so leave out --device-secret"
        );
        card::write(build, card)
    }

    fn run(&self, build: &BuildOptions, run: &RunOptions) -> Result<u8> {
        ensure!(
            !build.debian && build.ssh_key.is_empty() && !build.refresh,
            NEEDS_CARD
        );
        if let Some(card) = &run.sd {
            run::prepare_card(card)?;
        }
        if run.native {
            return run::boot(&prepare_guest(build, Some(run))?, None, build, run);
        }
        if let Some(card) = &run.sd
            && let Some(files) = ravelin_tool_media::boot_files(card)?
        {
            return run_card::boot(card, files, build, run);
        }
        ensure!(
            run.otp.is_none(),
            "--otp is for a card made by `image`: give --sd one, or leave it out"
        );
        let config = Config::load(&build.config_path(firmware::PACKAGE)?)?;
        ensure!(config.debian.is_none(), NEEDS_CARD);
        let signer = update::signer(&config, &build.signing)?;
        let guest = prepare_guest(build, Some(run))?;
        let image = image::write(&config, &guest, &signer, &build.out_dir()?)?;
        run::boot(&guest, Some(&image), build, run)
    }

    fn components(&self, options: &BuildOptions) -> Result<Vec<Component>> {
        let config = Config::load(&options.config_path(firmware::PACKAGE)?)?;
        let out = options.out_dir()?;
        let component = |name, privilege, package, elf: Elf| -> Result<Component> {
            Ok(Component {
                name,
                privilege,
                target: AARCH64,
                packages: vec![package],
                features: vec!["firmware"],
                bytes: elf.to_binary()?.1.len() as u64,
                ..Component::default()
            })
        };
        let mut components = vec![
            component(
                "hypervisor",
                "EL2",
                firmware::PACKAGE,
                firmware::hypervisor(&config, &out)?,
            )?,
            component(
                "loader",
                "EL2, at boot",
                firmware::LOADER,
                firmware::loader(&out)?,
            )?,
        ];
        components.extend(trusted_os::components(&out)?);
        Ok(components)
    }

    fn lint(&self) -> Result<()> {
        firmware::lint()?;
        trusted_os::lint()?;
        for architecture in [LinuxArch::Arm64, LinuxArch::Armhf] {
            architecture.rust_program(CLIENT)?.clippy()?;
            // This compiles the guest's C.
            Initramfs::new(architecture)?;
        }
        Ok(())
    }
}

fn prepare_guest(options: &BuildOptions, run: Option<&RunOptions>) -> Result<Guest> {
    let guest = Guest::prepare(&platform::PI, options, run)?;
    if let Some(tree) = &guest.device_tree {
        files::write(options.out_dir()?.join(DEVICE_TREE), tree)?;
    }
    Ok(guest)
}
