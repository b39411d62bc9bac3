//! Compiling the Pi's loader and hypervisor.

use std::path::Path;

use anyhow::Result;
use ravelin_tool_firmware::{AARCH64, Elf, Firmware};

use super::config::Config;

/// The board's package, with board.toml and the hypervisor's linker script.
pub const PACKAGE: &str = "ravelin-rpi3";
/// The loader's package.
pub const LOADER: &str = "ravelin-rpi3-loader";
/// The package of the scenarios' bare-metal guests.
const TEST_GUESTS: &str = "ravelin-test-rpi3";
/// The package of the example uberapp.
const EXAMPLE: &str = "locker";
/// The package of the scenarios' board that borrows the card.
const TEST_BOARD: &str = "ravelin-test-borrower";

fn package_firmware(package: &str) -> Firmware {
    Firmware::new(package, AARCH64).feature("firmware")
}

/// Builds the board's own hypervisor, or the user's.
pub fn hypervisor(config: &Config, out: &Path) -> Result<Elf> {
    let firmware = match &config.binary {
        Some(manifest) => Firmware::from_manifest(manifest, AARCH64).only_bin(),
        None => package_firmware(PACKAGE).bin("hypervisor"),
    };
    firmware
        .link_arg(format!("--defsym=BASE={:#x}", config.address))
        .hypervisor_script(PACKAGE)?
        .build(out.join("hypervisor.elf"))
}

/// Builds the loader, which relocates itself.
pub fn loader(out: &Path) -> Result<Elf> {
    package_firmware(LOADER)
        .bin("loader")
        .loader_script()?
        .build(out.join("loader.elf"))
}

pub fn lint() -> Result<()> {
    Firmware::new(TEST_BOARD, AARCH64).clippy()?;
    Firmware::new("ravelin-test-faulty", AARCH64).clippy()?;
    package_firmware("ravelin-tee-payload")
        .example("counter")
        .clippy()?;
    Firmware::new(EXAMPLE, AARCH64).clippy()?;
    ravelin_tool_linux::unpacker()?.clippy()?;
    [PACKAGE, LOADER, TEST_GUESTS, "embedded"]
        .into_iter()
        .try_for_each(|package| package_firmware(package).clippy())
}
