//! The recipes from which the vendor's `bootgen` makes BOOT.BIN.

use anyhow::{Result, ensure};
use ravelin_zynq_7010::{LOADER, Machine};

use super::image::{Built, LOADER_NAME};
use crate::files;
use crate::signing::IMAGE_NAME;

const NEXT_STEPS: &str = "\
Add your board's first-stage boot loader to that directory as fsbl.elf, and run there:
    bootgen -arch zynq -image boot.bif -o BOOT.BIN
Such a BOOT.BIN holds the loader's keys in the clear. For a product, use boot-secure.bif:
docs/zynq-7010.md has the steps.";

pub fn write_recipes(built: &Built) -> Result<()> {
    ensure!(
        built.system.machine == Machine::Zynq,
        "only QEMU has the machine `virt`: use `run`"
    );
    let keys = "    [aeskeyfile] aes.nky\n    [pskfile] primary.pem\n    [sskfile] secondary.pem\n";
    let (encrypted, signed) = (
        ", encryption=aes, authentication=rsa",
        ", authentication=rsa",
    );
    files::write(built.out.join("boot.bif"), recipe("", "", ""))?;
    files::write(
        built.out.join("boot-secure.bif"),
        recipe(keys, encrypted, signed),
    )?;
    println!(
        "Wrote {LOADER_NAME}, {IMAGE_NAME} and boot.bif to {}.\n{NEXT_STEPS}",
        built.out.display()
    );
    Ok(())
}

/// The first-stage boot loader starts the first partition after itself. The image is encrypted
/// already.
fn recipe(keys: &str, for_code: &str, for_image: &str) -> String {
    let (loader, image) = (LOADER.start, Machine::Zynq.image().start);
    format!(
        "ravelin:\n{{\n{keys}    [bootloader{for_code}] fsbl.elf\n    \
         [load={loader:#010x}, startup={loader:#010x}{for_code}] {LOADER_NAME}\n    \
         [load={image:#010x}{for_image}] {IMAGE_NAME}\n}}\n"
    )
}
