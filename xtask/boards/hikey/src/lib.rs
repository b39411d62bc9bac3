//! The HiKey, and QEMU's `virt` in its place: a passive hypervisor that boots as Xen does.

mod config;
mod devices;
mod image;
mod run;
mod tree;

use anyhow::{Context, Result, ensure};
use ravelin_tool_board::{Board, BuildOptions, RunOptions};
use ravelin_tool_firmware::{AARCH64, Firmware};
use ravelin_tool_linux::KernelFormat;
use ravelin_tool_linux_guest::{Guest, Platform};
use ravelin_tool_size::Component;
use ravelin_tool_tee::trusted_os;

use self::config::Config;
pub use self::config::File as BoardToml;

/// The board's name, on the command line and in a signed image.
const NAME: &str = "hikey";
const PACKAGE: &str = "ravelin-hikey";
const SHIM: &str = "ravelin-xen-shim";

const BOARD: Platform = Platform {
    compatible: &["hisilicon,hi6220", "linux,dummy-virt"],
    largest_tree: ravelin_loader::MAX_TREE,
    tree: ("hisilicon", "hi6220-hikey"),
    command_line: "console=hvc0",
    arm64_modules: &[],
    modules: &[],
};
/// The hypervisor logs on the first UART, so Linux takes the second.
const VIRT: Platform = Platform {
    command_line: "console=ttyAMA1 quiet",
    ..BOARD
};

/// The board.
pub struct Hikey;

impl Board for Hikey {
    fn name(&self) -> &'static str {
        NAME
    }

    fn flags(&self) -> &'static [&'static str] {
        &[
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
            "native",
            "xen",
            "pcr-key",
        ]
    }

    fn build(&self, options: &BuildOptions) -> Result<()> {
        let config = Config::load(options)?;
        let guest = prepare_guest(&BOARD, &config, options, None)?;
        let base = guest
            .device_tree
            .as_ref()
            .context("give the board's device tree with --dtb")?;
        image::write(&config, &guest, base, options).map(drop)
    }

    fn run(&self, build: &BuildOptions, run: &RunOptions) -> Result<u8> {
        let config = Config::load(build)?;
        run::boot(
            &config,
            &prepare_guest(&VIRT, &config, build, Some(run))?,
            build,
            run,
        )
    }

    fn lint(&self) -> Result<()> {
        package_firmware("ravelin-tee-payload")
            .example("clock")
            .clippy()?;
        [PACKAGE, SHIM]
            .into_iter()
            .try_for_each(|package| package_firmware(package).clippy())
    }

    fn components(&self, options: &BuildOptions) -> Result<Vec<Component>> {
        let out = options.out_dir()?;
        let parts = [
            ("hypervisor", "EL2", PACKAGE, image::hypervisor(&out)?),
            ("shim", "EL2, at boot", SHIM, image::shim(&out)?),
        ];
        let component = |(name, privilege, package, elf): (_, _, _, ravelin_tool_firmware::Elf)| {
            let bytes = elf.to_binary()?.1.len() as u64;
            Ok(Component {
                name,
                privilege,
                target: AARCH64,
                packages: vec![package],
                features: vec!["firmware"],
                bytes,
                ..Component::default()
            })
        };
        let tee = trusted_os::components(&out)?.map(Ok);
        parts.into_iter().map(component).chain(tee).collect()
    }
}

fn package_firmware(package: &str) -> Firmware {
    Firmware::new(package, AARCH64).feature("firmware")
}

fn prepare_guest(
    platform: &Platform,
    config: &Config,
    options: &BuildOptions,
    run: Option<&RunOptions>,
) -> Result<Guest> {
    let mut options = options.clone();
    let words = [
        Some(config.command_line.as_str()),
        options.append.as_deref(),
    ];
    options.append =
        Some(Vec::from_iter(words.into_iter().flatten().filter(|it| !it.is_empty())).join(" "));
    let guest = Guest::prepare(platform, &options, run)?;
    ensure!(
        guest.kernel.format != KernelFormat::ZImage,
        "hikey boots only 64-bit kernels"
    );
    Ok(guest)
}
