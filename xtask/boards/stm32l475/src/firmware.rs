//! The loader and the trusted kernel, which are the same for every program.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use object::{Object, ObjectSymbol, SymbolKind};
use ravelin_kage_abi::{Program, Span};
use ravelin_signed_image::PublicKey;
use ravelin_stm32l475::{KERNEL, LOADER, LOADER_KEY, MANIFEST, PROTECTED_RAM};
use ravelin_tool_firmware::{Elf, Firmware, THUMBV7EM};
use ravelin_tool_host::{files, workspace};

use super::BOARD_PACKAGE;

pub fn package() -> Firmware {
    Firmware::new(BOARD_PACKAGE, THUMBV7EM).feature("firmware")
}

fn build(name: &str, code: Span, stack: u32, out: &Path) -> Result<Elf> {
    let symbols = [
        ("CODE_START", code.start),
        ("CODE_SIZE", code.size()),
        ("RAM_START", PROTECTED_RAM.start),
        ("RAM_SIZE", PROTECTED_RAM.size()),
        ("STACK_SIZE", stack),
    ];
    let firmware = symbols.iter().fold(package(), |firmware, (name, value)| {
        firmware.link_arg(format!("--defsym={name}={value}"))
    });
    firmware
        .bin(&format!("stm32l475-{name}"))
        .link_arg(format!("--undefined=__{name}_vectors"))
        .link_arg("-Tdefmt.x")
        .profile("opt-level=2")
        .profile("package.curve25519-dalek.opt-level='s'")
        .linker_script(workspace::package_dir(BOARD_PACKAGE)?.join("firmware.ld"))
        .build(out.join(name).with_extension("elf"))
}

pub struct Trusted {
    pub loader: Elf,
    pub kernel: Elf,
}

impl Trusted {
    pub fn build(out: &Path) -> Result<Self> {
        Ok(Self {
            loader: build("loader", LOADER, 24 << 10, out)?,
            kernel: build("kernel", KERNEL, 1536, out)?,
        })
    }

    /// The loader as it lies in flash, with the key that it trusts.
    pub fn loader_bytes(&self, key: &PublicKey) -> Result<Vec<u8>> {
        let (mut bytes, room) = (
            self.loader.to_binary()?.1,
            (LOADER_KEY - LOADER.start) as usize,
        );
        ensure!(bytes.len() <= room, "the loader leaves no room for its key");
        bytes.resize(room, 0xff);
        bytes.extend(key);
        Ok(bytes)
    }

    /// Writes both into `directory`, and returns assembly that puts them in the final ELF, with the
    /// gates as the kernel's only symbols and room for what is filled in after the link.
    pub fn assembly(&self, key: &PublicKey, directory: &Path) -> Result<String> {
        files::write(directory.join("loader.bin"), self.loader_bytes(key)?)?;
        files::write(directory.join("kernel.bin"), self.kernel.to_binary()?.1)?;
        let mut text = format!(
            ".syntax unified\n.thumb\n\
             .section .kage.loader, \"ax\"\n.incbin \"loader.bin\"\n\
             .global __kage_reset\n.set __kage_reset, {entry}\n\
             .section .kage.manifest, \"a\"\n.space {manifest}\n\
             .section .kage.program, \"a\"\n.space {program}\n\
             .section .kage.kernel, \"ax\"\n.thumb_func\ntrusted_kernel:\n.incbin \"kernel.bin\"\n.org {kernel}, 0xff\n",
            entry = self.loader.entry()?,
            manifest = MANIFEST.size(),
            program = size_of::<Program>(),
            kernel = KERNEL.size(),
        );
        for symbol in self
            .kernel
            .object()?
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text)
        {
            let (name, offset) = (
                symbol.name()?,
                (symbol.address() & !1) - u64::from(KERNEL.start),
            );
            if name.starts_with("kage_") {
                writeln!(
                    text,
                    ".global {name}\n.type {name}, %function\n.thumb_set {name}, trusted_kernel + {offset}"
                )?;
            }
        }
        Ok(text)
    }
}
