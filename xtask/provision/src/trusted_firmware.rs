//! Debian's OP-TEE for QEMU's `virt`, in TrustZone, under Trusted Firmware-A built from Debian's source.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ravelin_tool_host::{files, process, progress};

use super::debian::{SUITE, mmdebstrap};
use super::{Gcc, cached, debian, system_program};

/// Where the firmware enters Linux.
pub const KERNEL_ADDRESS: u64 = 0x6000_0000;
const FIP_OFFSET: usize = 256 << 10;

const ADD_SOURCES: &str = r#"#!/bin/sh -e
sed -n 's/^deb /deb-src /p' "$1/etc/apt/sources.list" >"$1/etc/apt/sources.list.d/sources.list""#;
const FETCH_SOURCE: &str = r#"#!/bin/sh -e
APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get source --download-only arm-trusted-firmware
mkdir source
tar --extract --strip-components=1 --directory source --file arm-trusted-firmware_*.orig.tar.?z"#;

/// The flash image for `-bios`.
pub fn optee_flash() -> Result<PathBuf> {
    let optee = debian("arm64", &["optee-os"])?.file("/usr/lib/optee/vexpress-qemu_armv8a")?;
    let item = cached(
        "optee-flash-1",
        "Trusted Firmware-A, for Debian's OP-TEE",
        |directory| {
            files::write_executable(directory.join("add-sources"), ADD_SOURCES)?;
            files::write_executable(directory.join("fetch-source"), FETCH_SOURCE)?;
            let hooks = [
                "--setup-hook=./add-sources",
                "--extract-hook=./fetch-source",
            ];
            // It must be asked for some package, and this is a small one.
            progress::run(
                mmdebstrap()?
                    .args(hooks)
                    .args(["--include=sensible-utils", SUITE, "root"])
                    .current_dir(directory),
                "Unpacking",
                "Trusted Firmware-A's source",
            )?;

            let gcc = Gcc::Arm64Linux.path()?;
            let prefix = gcc
                .to_str()
                .and_then(|path| path.strip_suffix("gcc"))
                .context("the compiler has an odd name")?;
            let part =
                |variable: &str, name: &str| format!("{variable}={}", optee.join(name).display());
            let mut make = process::command(system_program("make", &["make", "libssl-dev"])?);
            make.args([
                "-j2",
                "PLAT=qemu",
                "SPD=opteed",
                "QEMU_USE_GIC_DRIVER=QEMU_GICV3",
            ])
            .args([
                "ARM_LINUX_KERNEL_AS_BL33=1",
                "BL32_RAM_LOCATION=tdram",
                "all",
                "fip",
            ])
            .arg(format!("CROSS_COMPILE={prefix}"))
            .arg(format!("PRELOADED_BL33_BASE={KERNEL_ADDRESS:#x}"))
            .arg(part("BL32", "tee-header_v2.bin"))
            .arg(part("BL32_EXTRA1", "tee-pager_v2.bin"))
            .arg(part("BL32_EXTRA2", "tee-pageable_v2.bin"));
            progress::run(
                make.current_dir(directory.join("source")),
                "Building",
                "Trusted Firmware-A",
            )?;

            let built = directory.join("source/build/qemu/release");
            let mut flash = files::read(built.join("bl1.bin"))?;
            flash.resize(FIP_OFFSET, 0);
            flash.extend(files::read(built.join("fip.bin"))?);
            files::write(directory.join("flash.bin"), flash)
        },
    )?;
    Ok(item.join("flash.bin"))
}
