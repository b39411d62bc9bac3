//! Static programs for Linux guests, in Rust or C.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use ravelin_tool_host::{files, process};
use ravelin_tool_provision::Gcc;

use super::Firmware;

/// The architecture of a Linux guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinuxArch {
    /// 64-bit.
    Arm64,
    /// 32-bit, with hardware floating point.
    Armhf,
}

impl LinuxArch {
    /// Debian's name for it.
    pub fn debian_name(self) -> &'static str {
        match self {
            Self::Arm64 => "arm64",
            Self::Armhf => "armhf",
        }
    }

    /// Rust's name for it.
    pub fn rust_target(self) -> &'static str {
        match self {
            Self::Arm64 => "aarch64-unknown-linux-gnu",
            Self::Armhf => "armv7-unknown-linux-gnueabihf",
        }
    }

    /// The directory of its libraries, under /usr/lib.
    pub fn multiarch(self) -> &'static str {
        match self {
            Self::Arm64 => "aarch64-linux-gnu",
            Self::Armhf => "arm-linux-gnueabihf",
        }
    }

    /// Its C compiler.
    pub fn gcc(self) -> Gcc {
        match self {
            Self::Arm64 => Gcc::Arm64Linux,
            Self::Armhf => Gcc::ArmhfLinux,
        }
    }

    /// A package of this workspace as a static, stripped program, ready to build or lint.
    pub fn rust_program(self, package: &str) -> Result<Firmware> {
        Ok(Firmware::new(package, self.rust_target())
            .rustflag(&format!("-Clinker={}", self.gcc().path()?.display()))
            .rustflag("-Ctarget-feature=+crt-static")
            // Not privileged: a quick build matters more than the last few percent.
            .profile("lto='off'")
            .profile("opt-level=1")
            .profile("codegen-units=4")
            .profile("debug=false")
            .profile("strip=true"))
    }

    /// Compiles a static C program, with warnings as errors. `arguments` are sources and flags.
    pub fn c_program(
        self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        destination: impl AsRef<Path>,
    ) -> Result<()> {
        let destination = destination.as_ref();
        files::create_dir(destination.parent().unwrap_or(Path::new(".")))?;
        let mut gcc = self.gcc().strict()?;
        process::run(
            gcc.args(["-O2", "-static", "-s", "-o"])
                .arg(destination)
                .args(arguments),
        )
    }
}
