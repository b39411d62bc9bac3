//! What an EL2 board boots: a checked kernel, with its initramfs, command line and device tree.

pub mod console;
pub mod devices;
pub mod release;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ravelin_tool_board::{BuildOptions, RunOptions};
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_host::files;
use ravelin_tool_host::process::status;
use ravelin_tool_linux::{self as linux, Initramfs, Kernel, StockKernel, serial};
use ravelin_tool_tee::trusted_os;

const DEFAULT_GUEST: &str = "debian-arm64";
/// The package of `ravelin`, the guest's client of the hypervisor.
pub const CLIENT: &str = "ravelin-cli";
/// A 32-bit kernel's limit, less the terminator.
pub const LONGEST_COMMAND_LINE: usize = 1023;

/// What differs between the boards that boot Linux.
pub struct Platform {
    /// What their device trees are compatible with.
    pub compatible: &'static [&'static str],
    /// The size of the largest device tree that their loader takes.
    pub largest_tree: usize,
    /// The vendor and name of Debian's tree for the board.
    pub tree: (&'static str, &'static str),
    /// The words that the stock guest needs on its command line.
    pub command_line: &'static str,
    /// Modules that only Debian's 64-bit kernels have. They are loaded first.
    pub arm64_modules: &'static [&'static str],
    /// The modules that it loads.
    pub modules: &'static [&'static str],
}

/// A guest, ready to be put in an image.
#[derive(Clone)]
pub struct Guest {
    /// Its kernel.
    pub kernel: Kernel,
    /// Its initramfs, if it has one.
    pub initramfs: Option<Vec<u8>>,
    /// Words for its command line. With none, it keeps what the board's firmware gives it.
    pub command_line: String,
    /// The device tree to boot with. Only a `build` of the user's own kernel can lack one.
    pub device_tree: Option<Vec<u8>>,
    /// Whether the initramfs is ours, with `--exec` and perhaps a shell.
    pub has_stock_initramfs: bool,
    /// Whether it is a Linux that must give no way in on the serial port.
    pub is_closed: bool,
    /// Whether it needs the PKCS#11 TA.
    pub uses_pkcs11: bool,
    /// Whether it is for `run` without a card, and so never for a board.
    pub is_emulated: bool,
}

impl Guest {
    /// The guest for `build`, or for a `run`. The user's own files are checked before anything is
    /// downloaded, and a `build` of the user's own kernel takes nothing from Debian.
    pub fn prepare(
        platform: &Platform,
        options: &BuildOptions,
        run: Option<&RunOptions>,
    ) -> Result<Self> {
        let has_shell = options.has_shell()?;
        let own_tree = options
            .dtb
            .as_ref()
            .map(|path| linux::read_device_tree(path, platform.compatible, platform.largest_tree))
            .transpose()?;
        let own_initramfs = options
            .initrd
            .as_ref()
            .map(|path| files::read_at_most(path, 1 << 30))
            .transpose()?;
        for file in &options.copy {
            file.host
                .metadata()
                .with_context(|| format!("cannot copy {}", file.host.display()))?;
        }
        let (kernel, stock) = match &options.kernel {
            Some(path) => (Kernel::read(path)?, None),
            None => {
                let stock = StockKernel::named(options.guest.as_deref().unwrap_or(DEFAULT_GUEST))?;
                (Kernel::read(&stock.image()?)?, Some(stock))
            }
        };
        let may_use_debian = stock.is_some() || run.is_some();
        let has_stock_initramfs = may_use_debian && kernel.is_linux && own_initramfs.is_none();
        let initramfs = if has_stock_initramfs {
            Some(stock_initramfs(
                platform,
                &kernel,
                stock.as_ref(),
                options,
                run,
            )?)
        } else {
            refuse_initramfs_flags(&kernel, options, run)?;
            own_initramfs
        };
        let device_tree = match own_tree {
            None if may_use_debian => {
                let stock =
                    stock.map_or_else(|| StockKernel::default_for(kernel.architecture()), Ok)?;
                Some(files::read(
                    stock.device_tree(platform.tree.0, platform.tree.1)?,
                )?)
            }
            own_tree => own_tree,
        };
        let ours = (may_use_debian && kernel.is_linux).then_some(platform.command_line);
        let command_line = ours
            .into_iter()
            .chain(options.append.as_deref())
            .collect::<Vec<_>>()
            .join(" ");
        let mut guest = Self {
            kernel,
            initramfs,
            command_line,
            device_tree,
            has_stock_initramfs,
            is_closed: false,
            uses_pkcs11: options.pkcs11,
            is_emulated: run.is_some(),
        };
        if !has_shell {
            guest.close_serial_port()?;
        } else if has_stock_initramfs {
            // First, so that the owner's own `panic=` wins.
            guest.command_line = format!("{} {}", serial::RESTART_ON_PANIC, guest.command_line);
        }
        ensure!(
            guest.command_line.len() <= LONGEST_COMMAND_LINE,
            "the kernel's command line is over {LONGEST_COMMAND_LINE} bytes: shorten --append"
        );
        Ok(guest)
    }

    /// The guest as an image stores it, for a loader that knows no compression: Linux unpacks
    /// itself, and the stock initramfs. The unpacker's ELF file goes in `out`.
    pub fn compressed(&self, out: &Path) -> Result<Self> {
        let mut guest = self.clone();
        // With no card to read, it would only cost time. And only `run` gives the stock initramfs to
        // a kernel of the user's, which may lack gzip.
        if self.is_emulated {
            return Ok(guest);
        }
        if let Some(kernel) = self.kernel.packed(out)? {
            guest.kernel = kernel;
        }
        if let Some(archive) = self.initramfs.as_ref().filter(|_| self.has_stock_initramfs) {
            guest.initramfs = Some(linux::compress_initramfs(archive)?);
        }
        Ok(guest)
    }

    /// Turns off what a kernel's command line can: SysRq, rescue shells and serial logins.
    pub fn close_serial_port(&mut self) -> Result<()> {
        if self.kernel.is_linux {
            self.command_line = serial::close(&self.command_line, self.has_stock_initramfs)?;
            self.is_closed = true;
            status(
                "Closing",
                "the serial port to shells, logins and SysRq; --shell keeps them, except in production",
            );
        }
        Ok(())
    }
}

fn stock_initramfs(
    platform: &Platform,
    kernel: &Kernel,
    stock: Option<&StockKernel>,
    options: &BuildOptions,
    run: Option<&RunOptions>,
) -> Result<Vec<u8>> {
    let mut initramfs = Initramfs::new(kernel.architecture())?;
    let is_arm64 = kernel.architecture() == LinuxArch::Arm64;
    let modules: Vec<_> = platform
        .arm64_modules
        .iter()
        .filter(|_| is_arm64)
        .chain(platform.modules)
        .chain(trusted_os::modules(kernel.architecture()))
        .copied()
        .chain(options.module.iter().map(String::as_str))
        .collect();
    match stock {
        Some(stock) => initramfs.load_modules(stock, &modules)?,
        // The user's own kernel may be Debian's. Any other passes these modules by.
        None => {
            initramfs.load_modules(&StockKernel::default_for(kernel.architecture())?, &modules)?
        }
    }
    add_our_programs(&mut initramfs, options)?;
    trusted_os::add_supplicant(&mut initramfs)?;
    if options.pkcs11 {
        trusted_os::add_pkcs11_tools(&mut initramfs)?;
    }
    for package in &options.package {
        initramfs.add_package(package)?;
    }
    if !options.has_shell()? {
        initramfs.remove_shell(run.is_some_and(|run| run.exec.is_some()))?;
    }
    if let Some(command) = &options.start {
        initramfs.start_at_boot(command)?;
    }
    if let Some(run) = run {
        devices::attached(run, 0).add_to(&mut initramfs.archive)?;
        if let Some(command) = &run.exec {
            initramfs.run_command(command)?;
        }
    }
    for file in &options.copy {
        initramfs.archive.copy(&file.host, &file.guest)?;
    }
    Ok(initramfs.archive.to_bytes())
}

/// Adds the programs of this project that every stock guest has.
fn add_our_programs(initramfs: &mut Initramfs, options: &BuildOptions) -> Result<()> {
    let client = client(initramfs.architecture(), &options.out_dir()?)?;
    initramfs.archive.file("/usr/bin/ravelin", 0o755, client)
}

/// Builds the guest's `ravelin` program.
pub fn client(architecture: LinuxArch, out: &Path) -> Result<Vec<u8>> {
    let path = out.join("ravelin");
    let program = architecture.rust_program(CLIENT)?.bin("ravelin");
    program.build_file(&path)?;
    files::read(path)
}

fn refuse_initramfs_flags(
    kernel: &Kernel,
    options: &BuildOptions,
    run: Option<&RunOptions>,
) -> Result<()> {
    let flags = [
        ("--exec", run.is_some_and(|run| run.exec.is_some())),
        ("--start", options.start.is_some()),
        ("--copy", !options.copy.is_empty()),
        ("--package", !options.package.is_empty()),
        ("--module", !options.module.is_empty()),
    ];
    let Some((flag, _)) = flags.into_iter().find(|(_, given)| *given) else {
        return Ok(());
    };
    let reason = if options.initrd.is_some() {
        "--initrd replaces it"
    } else if kernel.is_linux {
        "`build --kernel` adds none"
    } else {
        "this kernel is not Linux"
    };
    bail!("{flag} needs the stock initramfs, and {reason}")
}
