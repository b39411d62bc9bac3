//! Debian's OP-TEE for QEMU's `virt`, in TrustZone, under Trusted Firmware-A built from Debian's source.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ravelin_tool_host::{files, process, progress};

use super::source::unpack_source;
use super::{Gcc, cached, debian, system_program};

/// Where the firmware enters Linux.
pub const KERNEL_ADDRESS: u64 = 0x6000_0000;
const FIP_OFFSET: usize = 256 << 10;

/// The flash image for `-bios`.
pub fn optee_flash() -> Result<PathBuf> {
    let optee = debian("arm64", &["optee-os"])?.file("/usr/lib/optee/vexpress-qemu_armv8a")?;
    let item = cached(
        "optee-flash-1",
        "Trusted Firmware-A, for Debian's OP-TEE",
        |directory| {
            unpack_source("arm-trusted-firmware", directory)?;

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
