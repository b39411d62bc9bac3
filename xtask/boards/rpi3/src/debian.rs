//! The image of a Debian device, which `--debian` or board.toml's `[debian]` asks for.

use std::fs;

use anyhow::Result;
use ravelin_tool_board::{BuildOptions, CardOptions};
use ravelin_tool_debian::{BUNDLE_NAME, Device, record_flags};
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_linux::{Kernel, compress_initramfs, serial};
use ravelin_tool_linux_guest::{Guest, client};
use ravelin_tool_media::{FirstRoot, check_room};
use ravelin_tool_signing::{IMAGE_NAME, Signer};

use super::config::Config;
use super::{image, platform};

/// The device that board.toml and the flags describe together, if they describe one.
pub fn device(config: &mut Config, options: &BuildOptions) -> Result<Option<Device>> {
    let is_wanted = options.debian || !options.ssh_key.is_empty();
    let Some(mut device) = (config.debian.take()).or_else(|| is_wanted.then(Device::default))
    else {
        anyhow::ensure!(!options.refresh, "--refresh is for a device of --debian");
        return Ok(None);
    };
    device.add_flags(options)?;
    anyhow::ensure!(
        (config.trusted_os.as_ref()).is_some_and(|os| os.has_app("utpm")),
        "a Debian device seals its data's key in the TEE: leave [trusted-os] enabled, with utpm in its `apps`"
    );
    Ok(Some(device))
}

/// Writes ravelin.img, with the root after the signed image, unless they would not fit `card`.
pub fn write_image(
    device: &Device,
    config: &Config,
    signer: &Signer,
    options: &BuildOptions,
    card: Option<&CardOptions>,
) -> Result<()> {
    let out = options.out_dir()?;
    let words = [platform::PI.command_line].into_iter();
    let command_line = Vec::from_iter(words.chain(options.append.as_deref())).join(" ");
    if !device.shell {
        serial::check_closed(&command_line)?;
        serial::check_closed(&config.command_line)?;
    }
    let client = || client(LinuxArch::Arm64, &out);
    let system = device.build(platform::CARD_MODULES, client, options.refresh, &out)?;
    let mut guest = Guest {
        kernel: Kernel::read(&system.kernel.image()?)?,
        initramfs: Some(compress_initramfs(&system.initramfs.to_bytes())?),
        command_line,
        device_tree: None,
        has_stock_initramfs: false,
        is_closed: false,
        // The SSH host key is in that TA.
        uses_pkcs11: true,
        is_emulated: false,
    };
    if device.shell {
        guest.command_line = format!("{} {}", serial::RESTART_ON_PANIC, guest.command_line);
    } else {
        guest.close_serial_port()?;
    }
    let builder = image::with_root(config, &guest, &system.part, signer, &out)?;
    if let Some(card) = card {
        let (bytes, room) = (&system.root[..], card.root_size);
        let size = builder.build()?.len() as u64;
        check_room(size, card.slot_size, card.size, &FirstRoot { bytes, room })?;
    }
    let path = out.join(IMAGE_NAME);
    let size = signer.write_with_root(&builder, &system.root, &path)?.len();
    eprintln!("{}: {size} bytes, with the root", path.display());
    // These would be mistaken for this build's.
    for name in [BUNDLE_NAME, "kernel8.img"] {
        _ = fs::remove_file(out.join(name));
    }
    system.write_versions(&out)?;
    if options.config.is_none() && !device.is_from_file {
        record_flags(options, &out)?;
    }
    Ok(())
}
