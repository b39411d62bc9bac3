//! The recipes from which the vendor's `bootgen` makes BOOT.BIN.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ravelin_tool_host::files;
use ravelin_tool_signing::IMAGE_NAME;
use ravelin_zynq_7010::{LOADER, Machine};

use super::image::{Built, LOADER_NAME};

const PLAIN_NAME: &str = "boot.bif";
const SECURE_NAME: &str = "boot-secure.bif";

const FOR_THE_DESK: &str = "\
Add your board's first-stage boot loader to that directory as fsbl.elf, and run there:
    bootgen -arch zynq -image boot.bif -o BOOT.BIN
Such a BOOT.BIN holds the loader's keys in the clear. For a product, use boot-secure.bif:
docs/boards/zynq-7010.md has the steps.";
const FOR_A_PRODUCT: &str = "\
Add fsbl.elf, aes.nky, primary.pem and secondary.pem to that directory, and run there:
    bootgen -arch zynq -image boot-secure.bif -encrypt efuse -p xc7z010 -o BOOT.BIN
docs/boards/zynq-7010.md has the steps.";

/// Every build replaces the loader with one that has no device secret, which an earlier `image`'s
/// recipes would put on a board.
pub fn remove_recipes(out: &Path) -> Result<()> {
    for path in [PLAIN_NAME, SECURE_NAME].map(|name| out.join(name)) {
        if path.exists() {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

pub fn write_recipes(built: &Built, is_production: bool) -> Result<()> {
    ensure!(
        built.system.machine == Machine::Zynq,
        "only QEMU has the machine `virt`: use `run`"
    );
    let keys = "    [aeskeyfile] aes.nky\n    [pskfile] primary.pem\n    [sskfile] secondary.pem\n";
    let secure = recipe(keys, ", encryption=aes, authentication=rsa");
    files::write(built.out.join(SECURE_NAME), secure)?;
    // The plain recipe would publish a product's keys and its device's secret.
    if !is_production {
        files::write(built.out.join(PLAIN_NAME), recipe("", ""))?;
    }
    let (name, next_steps) = match is_production {
        true => (SECURE_NAME, FOR_A_PRODUCT),
        false => (PLAIN_NAME, FOR_THE_DESK),
    };
    println!(
        "Wrote {LOADER_NAME}, {IMAGE_NAME} and {name} to {}.\n{next_steps}",
        built.out.display()
    );
    Ok(())
}

/// The first-stage boot loader starts the first partition after itself. Once the eFUSE that demands
/// encryption is burned, it refuses any partition that bootgen has not encrypted, so the image is
/// encrypted a second time.
fn recipe(keys: &str, protection: &str) -> String {
    let (loader, image) = (LOADER.start, Machine::Zynq.image().start);
    format!(
        "ravelin:\n{{\n{keys}    [bootloader{protection}] fsbl.elf\n    \
         [load={loader:#010x}, startup={loader:#010x}{protection}] {LOADER_NAME}\n    \
         [load={image:#010x}{protection}] {IMAGE_NAME}\n}}\n"
    )
}
