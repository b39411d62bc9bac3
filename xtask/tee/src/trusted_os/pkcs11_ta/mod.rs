//! OP-TEE's PKCS#11 TA, built from Debian's source with the checks that Debian's own build lacks.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ravelin_tool_host::{files, process, progress};
use ravelin_tool_provision::{self as provision, Gcc};
use ravelin_utpm::pkcs11::UUID;

use super::dev_kit;

const CHECKS: &str = include_str!("checks.c");
const RULES: &str = include_str!("checks.mk");
/// Debian's build has raw RSA too, and a quarter of this heap.
const SETTINGS: [&str; 2] = [
    "CFG_PKCS11_TA_RSA_X_509=y",
    "CFG_PKCS11_TA_HEAP_SIZE=131072",
];

/// The TA's ELF file.
pub fn elf() -> Result<PathBuf> {
    const SUBJECT: &str = "the PKCS#11 TA";
    let elf = format!("out/{UUID}.stripped.elf");
    let name = files::fingerprint([CHECKS, RULES].into_iter().chain(SETTINGS));
    let item = provision::cached(&format!("pkcs11-ta-{name}"), SUBJECT, |directory| {
        let source = provision::debian_source("optee-os")?.join("ta/pkcs11");
        for file in files::walk(&source)? {
            let copy = directory.join(file.strip_prefix(&source)?);
            files::write(copy, files::read(&file)?)?;
        }
        files::write(directory.join("checks.c"), CHECKS)?;
        let rules = [&files::read(source.join("sub.mk"))?, RULES.as_bytes()];
        files::write(directory.join("sub.mk"), rules.concat())?;
        // With relative names, the TA is the same wherever the cache is.
        std::os::unix::fs::symlink(dev_kit()?, directory.join("kit"))?;

        let gcc = Gcc::Arm64Linux.program();
        let prefix = gcc.strip_suffix("gcc").context("it is not GCC")?;
        Gcc::Arm64Linux.path()?;
        let mut make = process::command(provision::system_program("make", &["make"])?);
        make.args(["-j2", "TA_DEV_KIT_DIR=kit", "O=out", &elf]);
        make.args(SETTINGS).arg(format!("CROSS_COMPILE={prefix}"));
        progress::run(make.current_dir(directory), "Building", SUBJECT)
    })?;
    Ok(item.join(elf))
}
