//! The flags of `build` and `run`. A board lists the ones it takes in [`crate::Board::flags`].

use std::ffi::OsString;
use std::os::unix::fs::FileTypeExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use ravelin_tool_config::Size;
use ravelin_tool_host::{compression, files, overwrite, workspace};
use ravelin_tool_qemu::{EmulatorOptions, OutputLock, UsbOptions};
use ravelin_tool_signing::{Purpose, SigningOptions};

/// What to build.
#[derive(Args, Clone, Debug, Default)]
pub struct BuildOptions {
    /// The board: rpi3, hikey, zynq-7010 or stm32l475
    #[arg(long)]
    pub board: String,
    /// Your own board.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where to write the image and the console log [default: target/ravelin/BOARD]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Your own application
    #[arg(long, value_name = "DIR")]
    pub app: Option<PathBuf>,
    /// Make a Debian 13 device, with a verified root, encrypted data and sshd
    #[arg(long, conflicts_with_all = ["kernel", "initrd"])]
    pub debian: bool,
    /// Let this OpenSSH public key log in to a Debian device as root; may be repeated
    #[arg(long, value_name = "ID.pub")]
    pub ssh_key: Vec<PathBuf>,
    /// Give a Debian device the latest packages and kernel, in place of those in the cache
    #[arg(long)]
    pub refresh: bool,
    /// A stock guest: debian-arm64 (the default), debian-arm64-rt or debian-armhf
    #[arg(long, value_name = "NAME", conflicts_with = "kernel")]
    pub guest: Option<String>,
    /// Your own kernel: an arm64 Image or a zImage, gzipped or not
    #[arg(long, value_name = "FILE")]
    pub kernel: Option<PathBuf>,
    /// Your own device tree
    #[arg(long, value_name = "FILE")]
    pub dtb: Option<PathBuf>,
    /// Your own initramfs
    #[arg(long, value_name = "FILE")]
    pub initrd: Option<PathBuf>,
    /// More words for the kernel's command line
    #[arg(long, value_name = "TEXT")]
    pub append: Option<String>,
    /// Add a file or directory to the guest; may be repeated
    #[arg(long, value_name = "HOST:GUEST", value_parser = CopiedFile::parse)]
    pub copy: Vec<CopiedFile>,
    /// Add a Debian package's programs, and the libraries they need, to the guest; may be repeated
    #[arg(long, value_name = "NAME")]
    pub package: Vec<String>,
    /// Build OP-TEE's PKCS#11 TA into the trusted OS, and give a stock guest pkcs11-tool and OpenSSL
    #[arg(long)]
    pub pkcs11: bool,
    /// Load one more of the stock kernel's modules at boot; may be repeated
    #[arg(long, value_name = "NAME")]
    pub module: Vec<String>,
    /// Run this shell command in the stock guest at every boot, and again whenever it fails
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    pub start: Option<OsString>,
    /// Give a root shell on the serial port, which an image under --key otherwise lacks
    #[arg(long)]
    pub shell: bool,
    /// How to sign the image.
    #[command(flatten)]
    pub signing: SigningOptions,
}

/// How to run it.
#[derive(Args, Clone, Debug, Default)]
pub struct RunOptions {
    /// Run a shell command in the guest, print its output and exit with its status
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    pub exec: Option<OsString>,
    /// The SD card's image, kept between runs and created if it is missing
    #[arg(long, value_name = "FILE")]
    pub sd: Option<PathBuf>,
    /// The QSPI flash's image, kept between runs and created if it is missing
    #[arg(long, value_name = "FILE")]
    pub flash: Option<PathBuf>,
    /// The emulated device's secret: a file of 32 bytes [default: a random one, kept for this --out]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["native", "xen"])]
    pub device_secret: Option<PathBuf>,
    /// The emulated board's OTP: a file of 32 bytes, created if it is missing [default: kept for this --out]
    #[arg(long, value_name = "FILE", requires = "sd", conflicts_with = "native")]
    pub otp: Option<PathBuf>,
    /// Boot the same guest with none of Ravelin under it
    #[arg(long)]
    pub native: bool,
    /// Boot the same guest, from the same device tree, under Debian's Xen
    #[arg(long, conflicts_with = "native")]
    pub xen: bool,
    /// The network and the USB disks.
    #[command(flatten)]
    pub usb: UsbOptions,
    /// The flags that only concern QEMU.
    #[command(flatten)]
    pub emulator: EmulatorOptions,
}

/// What to put on a card.
#[derive(Args, Clone, Debug, Default)]
pub struct CardOptions {
    /// Start from this distribution's image, and run its kernel under Ravelin
    #[arg(long, value_name = "DISTRO.img")]
    #[arg(conflicts_with_all = ["guest", "kernel", "dtb", "initrd", "copy", "package", "module", "start", "debian", "ssh_key"])]
    pub from: Option<PathBuf>,
    /// Accept a distribution that has no SSH server, and so no login once its serial port is closed
    #[arg(long, requires = "from", conflicts_with = "shell")]
    pub no_login: bool,
    /// Use this ravelin.img, which --key has signed, instead of building one
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = [
        "config", "kernel", "initrd", "append", "copy", "package", "pkcs11", "module", "image_version", "trust",
        "start", "shell", "debian", "ssh_key", "refresh", "pcr_key",
    ])]
    pub image: Option<PathBuf>,
    /// The card's size, such as 14GiB [default: the next power of two that fits]
    #[arg(long, value_name = "SIZE")]
    pub size: Option<Size>,
    /// The size of each slot, which bounds every update [default: 128MiB, or twice the image]
    #[arg(long, value_name = "SIZE")]
    pub slot_size: Option<Size>,
    /// The room for each of a Debian device's two roots [default: 768MiB, or twice the root]
    #[arg(long, value_name = "SIZE")]
    pub root_size: Option<Size>,
    /// The secret of the one device that the loader is for: a file of 32 bytes
    #[arg(long, value_name = "FILE")]
    pub device_secret: Option<PathBuf>,
}

impl BuildOptions {
    /// The defaults for `board`.
    pub fn new(board: &str) -> Self {
        Self {
            board: board.to_owned(),
            ..Self::default()
        }
    }

    /// Whether the image gives control to whoever holds the serial cable.
    pub fn has_shell(&self) -> Result<bool> {
        let signing = &self.signing;
        ensure!(
            !(self.shell && signing.production),
            "--production refuses --shell: run your own program with --start, or bring your own system with --initrd or --from"
        );
        Ok(self.shell || !signing.production && signing.purpose() != Purpose::Device)
    }

    /// The directory for this build's files, created if it is missing.
    pub fn out_dir(&self) -> Result<PathBuf> {
        let directory = match &self.out {
            Some(directory) => path::absolute(directory)?,
            None => workspace::output_dir()?.join(self.board.to_ascii_lowercase()),
        };
        files::create_dir(&directory)?;
        Ok(directory)
    }

    /// Keeps other commands from writing to [`Self::out_dir`].
    pub fn lock_output(&self) -> Result<OutputLock> {
        let directory = self.out_dir()?;
        ensure!(
            !(self.kernel.iter())
                .any(|kernel| overwrite::is_same_file(kernel, &directory.join("kernel8.img"))),
            "the new kernel8.img would overwrite --kernel: choose another --out"
        );
        let file = files::lock(&directory.join(".lock"), &directory.display().to_string())?;
        Ok(OutputLock::new(file))
    }

    /// Where `run` keeps the console.
    pub fn console_log(&self) -> Result<PathBuf> {
        Ok(self.out_dir()?.join("console.log"))
    }

    /// The user's configuration, or else the board.toml of the board's own `package`.
    pub fn config_path(&self, package: &str) -> Result<PathBuf> {
        match &self.config {
            Some(path) => Ok(path.clone()),
            None => Ok(workspace::package_dir(package)?.join("board.toml")),
        }
    }
}

impl RunOptions {
    /// Checks the files that `run` is asked to write, and its ports, before anything is built.
    pub fn check_files(&self, build: &BuildOptions) -> Result<()> {
        let inputs = [
            &self.sd,
            &self.flash,
            &self.device_secret,
            &self.otp,
            &build.kernel,
            &build.initrd,
        ];
        let inputs = Vec::from_iter(inputs.into_iter().flatten().chain(&self.usb.usb_disk));
        for dump in &self.emulator.dump {
            let name = dump.file.display();
            let is_input =
                |input: &Path| *input == dump.file || overwrite::is_same_file(input, &dump.file);
            ensure!(
                !inputs.iter().any(|input| is_input(input)),
                "--dump would overwrite {name}, which this run uses: name another file"
            );
            overwrite::check(&dump.file)?;
            // A dump has no header, so only its length tells it from a file of the user's.
            let length = dump.file.metadata().map_or(0, |file| file.len());
            ensure!(
                length == 0 || length == dump.length,
                "--dump replaces only a file of the dump's own length: delete {name}, or name another file"
            );
        }
        if let Some(socket) = &self.emulator.qmp {
            // QEMU deletes whatever has the name.
            ensure!(
                socket
                    .metadata()
                    .map_or(true, |file| file.file_type().is_socket()),
                "--qmp would overwrite {}, which is not a socket: name another file",
                socket.display()
            );
        }
        for disk in [&self.sd, &self.flash].into_iter().flatten() {
            compression::refuse(disk)?;
            files::check_writable(disk)?;
        }
        self.usb.check(self.emulator.gdb, self.sd.as_deref())
    }
}

/// The value of `--copy`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopiedFile {
    /// A file or directory on the host.
    pub host: PathBuf,
    /// Its absolute path in the guest.
    pub guest: String,
}

impl CopiedFile {
    fn parse(text: &str) -> Result<Self> {
        // Either path may hold a colon, but only the guest's has to start with a slash.
        let (host, guest) = text
            .rsplit_once(":/")
            .filter(|(host, _)| !host.is_empty())
            .context("write HOST:GUEST, where GUEST is an absolute path, as in notes.txt:/root/notes.txt")?;
        Ok(Self {
            host: host.into(),
            guest: format!("/{guest}"),
        })
    }
}
