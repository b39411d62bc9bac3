//! Programs that come from the host's own package manager.

use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use ravelin_tool_host::files;
use ravelin_tool_host::process::{self, status, which};

use super::cache_dir;

/// Finds `program`, after installing the Debian `packages` if it is missing.
pub fn system_program(program: &str, packages: &[&str]) -> Result<PathBuf> {
    ensure_installed(program, packages, || which(program))
}

fn ensure_installed(
    subject: &str,
    packages: &[&str],
    find: impl Fn() -> Option<PathBuf>,
) -> Result<PathBuf> {
    if let Some(path) = find() {
        return Ok(path);
    }
    let _lock = files::lock(&cache_dir()?.join(".locks/apt"), "apt")?;
    if let Some(path) = find() {
        return Ok(path);
    }
    let advice = || {
        format!(
            "{subject} is missing. On Debian or Ubuntu, run:\n    sudo apt-get install {}\n\
             Elsewhere, install the same with your package manager and put it on PATH",
            packages.join(" ")
        )
    };
    if std::env::var_os("RAVELIN_NO_INSTALL").is_some() || !can_install() {
        bail!(advice());
    }
    status(
        "Installing",
        format_args!("system packages with apt-get: {}", packages.join(" ")),
    );
    let install = || {
        let arguments = ["install", "--yes", "--no-install-recommends"];
        process::output(apt_get().args(arguments).args(packages))
    };
    // A fresh or stale machine needs its package lists first.
    install()
        .or_else(|_| process::output(apt_get().arg("update")).and_then(|_| install()))
        .with_context(advice)?;
    find().with_context(advice)
}

fn can_install() -> bool {
    let sudo_works = || {
        let needs_no_password = || process::output(Command::new("sudo").args(["-n", "true"]));
        which("sudo").is_some() && (stdin().is_terminal() || needs_no_password().is_ok())
    };
    which("apt-get").is_some() && (process::is_root() || sudo_works())
}

/// Not tied to our own life: killing apt halfway would damage the system.
fn apt_get() -> Command {
    let mut command = Command::new(if process::is_root() { "env" } else { "sudo" });
    command.args([
        "DEBIAN_FRONTEND=noninteractive",
        "apt-get",
        "-o",
        "DPkg::Lock::Timeout=600",
    ]);
    command
}

/// A GNU C cross compiler with its C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gcc {
    /// `aarch64-linux-gnu-gcc` with glibc.
    Arm64Linux,
    /// `arm-linux-gnueabihf-gcc` with glibc.
    ArmhfLinux,
    /// `arm-none-eabi-gcc` with newlib.
    ArmBareMetal,
}

impl Gcc {
    fn prefix_and_packages(self) -> (&'static str, [&'static str; 2]) {
        match self {
            Self::Arm64Linux => (
                "aarch64-linux-gnu",
                ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"],
            ),
            Self::ArmhfLinux => (
                "arm-linux-gnueabihf",
                ["gcc-arm-linux-gnueabihf", "libc6-dev-armhf-cross"],
            ),
            Self::ArmBareMetal => (
                "arm-none-eabi",
                ["gcc-arm-none-eabi", "libnewlib-arm-none-eabi"],
            ),
        }
    }

    /// The compiler's name.
    pub fn program(self) -> String {
        format!("{}-gcc", self.prefix_and_packages().0)
    }

    /// The compiler's path, after installing it if it is missing.
    pub fn path(self) -> Result<PathBuf> {
        let (program, (_, packages)) = (self.program(), self.prefix_and_packages());
        ensure_installed(&format!("{program} or its C library"), &packages, || {
            let gcc = which(&program)?;
            let libc = process::text(Command::new(&gcc).arg("-print-file-name=libc.a")).ok()?;
            Path::new(&libc).is_absolute().then_some(gcc)
        })
    }

    /// The compiler, with the warnings that our own C must pass as errors.
    pub fn strict(self) -> Result<Command> {
        let mut gcc = process::command(self.path()?);
        gcc.args(["-Wall", "-Wextra", "-Werror"]);
        Ok(gcc)
    }

    /// One of the programs that come with the compiler, such as `gcc`, `ar` or `objdump`.
    pub fn tool(self, name: &str) -> Result<Command> {
        let (prefix, _) = self.prefix_and_packages();
        Ok(process::command(
            self.path()?.with_file_name(format!("{prefix}-{name}")),
        ))
    }
}
