//! `image`: the Pi's card. Also the Debian package that `build` leaves beside the image.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_rpi3_common::BOARD;
use ravelin_signed_image::{Kind, PublicKey};
use ravelin_tool_board::{BuildOptions, CardOptions};
use ravelin_tool_config::Size;
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_host::files;
use ravelin_tool_host::process::{status, which};
use ravelin_tool_linux::{self as linux, Access, Archive, Kernel, StockKernel};
use ravelin_tool_linux_guest::{Guest, client, release};
use ravelin_tool_media::{self as media, Contents, Distribution, FirstRoot, package};
use ravelin_tool_signing::{self as signing, IMAGE_NAME, Signer};

use super::config::Config;
use super::platform::CHIP;
use super::{DEVICE_TREE, debian, firmware, image, update};

const CARD_NAME: &str = "sdcard.img";
/// The boards with this chip and an SD slot, apart from the Pi 3 B.
const OTHER_BOARDS: [&str; 3] = [
    "bcm2837-rpi-3-b-plus",
    "bcm2837-rpi-3-a-plus",
    "bcm2837-rpi-zero-2-w",
];

const NO_WAY_IN: &str = "\
the card would have no way in, because under --key the stock guest has no shell. Choose one:
  --debian            makes a Debian device, which --ssh-key ID.pub lets you log in to
  --start COMMAND     runs your own program at boot; add its files with --copy or --package
  --from DISTRO.img   runs a distribution; --kernel and --initrd run a system of your own
  --shell             gives a root shell to whoever holds the serial cable; --production refuses it";
const NO_LOGIN: &str = "\
the card would have no way in, because under --key the serial port has no login, and the \
distribution has no SSH server. Install one in its image, or choose one:
  --no-login   accepts that, for a system whose own services are all that it needs
  --shell      leaves the serial port as the distribution has it; --production refuses it";

pub fn write(build: &BuildOptions, options: &CardOptions) -> Result<()> {
    let out = build.out_dir()?;
    let path = out.join(CARD_NAME);
    media::check_replaceable(&path)?;
    let mut config = Config::load(&build.config_path(firmware::PACKAGE)?)?;
    let signer = update::signer(&config, &build.signing)?;
    let device = match options.image {
        Some(_) => None,
        None => debian::device(&mut config, build)?,
    };
    ensure!(
        device.is_none() || options.from.is_none(),
        "board.toml describes a Debian device, and --from another system: leave one out"
    );
    let is_closed = !build.has_shell()?;
    let is_stock = [&options.from, &options.image, &build.kernel, &build.initrd]
        .iter()
        .all(|file| file.is_none());
    ensure!(
        !(is_closed && is_stock && device.is_none() && build.start.is_none()),
        NO_WAY_IN
    );
    let distribution = options.from.as_deref().map(Distribution::open);
    let distribution = distribution.transpose()?;
    let guest = distribution.as_ref().map(|found| guest_of(found, build));
    let guest = guest.transpose()?;
    if let Some(distribution) = distribution
        .as_ref()
        .filter(|_| is_closed && !options.no_login)
    {
        ensure!(distribution.has_ssh_server()?, NO_LOGIN);
    }

    if let Some(device) = &device {
        debian::write_image(device, &config, &signer, build, Some(options))?;
    } else if options.image.is_none() {
        match &guest {
            Some(guest) => image::write(&config, guest, &signer, &out)?,
            None => image::write(&config, &super::prepare_guest(build, None)?, &signer, &out)?,
        };
    }
    let image_path = options.image.clone().unwrap_or(out.join(IMAGE_NAME));
    let bytes = signing::read_image(&image_path)?;
    let root = signing::read_root(&image_path, &bytes)?;
    let root = (!root.is_empty()).then_some(FirstRoot {
        bytes: &root,
        room: options.root_size,
    });
    ensure!(
        root.is_some() || options.root_size.is_none(),
        "--root-size is for a device of --debian"
    );
    ensure!(
        root.is_none() || options.from.is_none(),
        "the image has a root of its own: leave out --from"
    );
    let (_, loader) = firmware::loader(&out)?.to_binary()?;
    let contents = Contents {
        // On a card the keys are in the device's state, where an update can change them.
        loader: &ravelin_tool_signing::loader_file(&loader, PublicKey::default(), &[], 0),
        image: checked(&bytes, &signer)
            .with_context(|| format!("cannot put {} on a card", image_path.display()))?,
        slot_size: options.slot_size,
        size: options.size,
    };

    let uses_otp = contents.image.find(Kind::OTP).is_some();
    ensure!(
        uses_otp || !config.settings.otp,
        "board.toml has secret.otp, and {} was built without it: build it again",
        image_path.display()
    );
    if uses_otp && options.image.is_some() {
        eprintln!("{}", image::OTP_NOTE);
    }

    match distribution.zip(guest) {
        Some((distribution, guest)) => {
            let program = client(guest.kernel.architecture(), &out)?;
            distribution.write_card(&path, &contents, &program)?;
        }
        None => media::write_new(&path, &contents, &device_trees(build)?, root.as_ref())?,
    }
    let (size, slot) = (path.metadata()?.len(), media::inspect(&path)?.layout());
    let (size, slot) = (Size(size), Size(slot.slot_size()));
    eprintln!(
        "{}: a card of {size}, with two slots of {slot}",
        path.display()
    );
    Ok(())
}

fn checked<'a>(bytes: &'a [u8], signer: &Signer) -> Result<ravelin_signed_image::Image<'a>> {
    release::check(bytes, Some(signer.key()))?;
    let image = signing::verify(bytes, &signer.public_key())?;
    let manifest = image.manifest();
    let board = manifest.board();
    ensure!(board == BOARD, "it is for the board {board}");
    if !manifest.is_production() {
        signer.refuse_in_production("an image that was built without it")?;
    }
    ensure!(release::access(bytes)? != Access::Nothing, NO_WAY_IN);
    Ok(image)
}

fn guest_of(distribution: &Distribution, build: &BuildOptions) -> Result<Guest> {
    let kernel = Kernel::parse(distribution.kernel.clone());
    let mut command_line = distribution.command_line.clone();
    command_line.extend(build.append.iter().flat_map(|words| [" ", words]));
    let mut initramfs = distribution.initramfs.clone();
    if !initramfs.is_empty() {
        // Debian's images grow their root from the initramfs. A later archive's file replaces it.
        let mut archive = Archive::default();
        archive.file(
            "/scripts/local-bottom/rpi-resizerootfs",
            0o755,
            "#!/bin/sh\n",
        )?;
        // The initramfs may load the watchdogs, and was made before the package was installed.
        archive.file(
            "/etc/modprobe.d/ravelin.conf",
            0o644,
            package::MODPROBE_CONF,
        )?;
        initramfs.resize(initramfs.len().next_multiple_of(4) + 4, 0);
        initramfs.extend(archive.to_bytes());
    }
    let mut guest = Guest {
        kernel: kernel.context("cannot boot the distribution's kernel")?,
        initramfs: Some(initramfs),
        command_line,
        device_tree: None,
        has_stock_initramfs: false,
        is_closed: false,
        uses_pkcs11: build.pkcs11,
        is_emulated: false,
    };
    if !build.has_shell()? {
        guest.close_serial_port()?;
    }
    Ok(guest)
}

/// The user's own tree, or else Debian's for each board. The firmware picks one by its name.
fn device_trees(build: &BuildOptions) -> Result<Vec<PathBuf>> {
    if let Some(own) = &build.dtb {
        let path = build.out_dir()?.join(DEVICE_TREE);
        files::write(
            &path,
            linux::read_device_tree(own, &[CHIP], ravelin_loader::MAX_BOOT_DATA)?,
        )?;
        return Ok(vec![path]);
    }
    let stock = match &build.guest {
        Some(name) => StockKernel::named(name)?,
        None => StockKernel::default_for(LinuxArch::Arm64)?,
    };
    let mut trees = vec![stock.device_tree("broadcom", "bcm2837-rpi-3-b")?];
    let others = OTHER_BOARDS.map(|name| stock.device_tree("broadcom", name));
    trees.extend(others.into_iter().flatten());
    Ok(trees)
}

/// Writes the .deb for a Linux guest. For the user's own kernel it installs no compiler to do so.
pub fn write_package(guest: &Guest, out: &Path) -> Result<()> {
    if !guest.kernel.is_linux {
        return Ok(());
    }
    let architecture = guest.kernel.architecture();
    let compiler = architecture.gcc().program();
    if which(&compiler).is_none() {
        status("Skipping", format_args!("the .deb, which needs {compiler}"));
        return Ok(());
    }
    let (name, program) = (architecture.debian_name(), client(architecture, out)?);
    let path = out.join(package::file_name(name));
    files::write(&path, package::debian(name, &program)?)?;
    eprintln!("{}: the ravelin program and its units", path.display());
    Ok(())
}
