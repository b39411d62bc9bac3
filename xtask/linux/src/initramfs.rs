//! The stock initramfs: busybox, Debian's glibc, drivers, and a shell or one command.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_host::files;
use ravelin_tool_provision as provision;

use super::serial::{CLOSED_BANNER, START_COMMAND};
use super::{Archive, StockKernel, modules, packages};

/// The guest prints this just before its shell starts to read the console.
pub const SHELL_BANNER: &str = "Leave this shell to power off.";

/// init offers a shell on the screen only if this file is executable.
const SCREEN_SHELL: &str = "/usr/sbin/ravelin-screen-shell";

const FILES: &[(&str, u32, &str)] = &[
    (SCREEN_SHELL, 0o755, include_str!("guest/screen-shell")),
    (
        "/etc/ravelin/start/screen.sh",
        0o644,
        include_str!("guest/screen.sh"),
    ),
    ("/init", 0o755, include_str!("guest/init")),
    (
        "/usr/sbin/ravelin-session",
        0o755,
        include_str!("guest/session"),
    ),
    (
        "/usr/sbin/ravelin-shutdown",
        0o755,
        include_str!("guest/shutdown"),
    ),
    (
        "/etc/inittab",
        0o644,
        "::once:/usr/sbin/ravelin-session\n::shutdown:/usr/sbin/ravelin-shutdown\n",
    ),
    (
        "/etc/passwd",
        0o644,
        "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    ),
    ("/etc/group", 0o644, "root:x:0:\nnogroup:x:65534:\n"),
    ("/etc/hosts", 0o644, "127.0.0.1 localhost ravelin\n"),
];

/// A guest's root file system.
pub struct Initramfs {
    /// Its files. At boot, /init sources each /etc/ravelin/start/*.sh once the drivers are loaded.
    pub archive: Archive,
    architecture: LinuxArch,
}

impl Initramfs {
    /// One that gives a shell on the console, and powers off when that ends.
    pub fn new(architecture: LinuxArch) -> Result<Self> {
        let mut archive = Archive::default();
        for directory in [
            "/proc", "/sys", "/mnt", "/run", "/root", "/var/log", "/var/run",
        ] {
            archive.directory(directory, 0o755)?;
        }
        for directory in ["/tmp", "/var/tmp"] {
            archive.directory(directory, 0o1777)?;
        }
        for directory in ["bin", "lib", "sbin"] {
            archive.link(directory, format!("usr/{directory}"))?;
        }
        archive.character_device("/dev/console", 5, 1)?;
        for &(path, permissions, text) in FILES {
            archive.file(path, permissions, text)?;
        }
        archive.file("/etc/motd", 0o644, format!("{SHELL_BANNER}\n"))?;
        archive.file("/usr/sbin/ravelin-exec", 0o755, exec_program(architecture)?)?;
        packages::add(
            &mut archive,
            architecture,
            &["busybox", "libc6", "libgcc-s1"],
        )?;
        Ok(Self {
            archive,
            architecture,
        })
    }

    /// The architecture of its programs.
    pub fn architecture(&self) -> LinuxArch {
        self.architecture
    }

    /// Adds a Debian package's files, and the libraries that its programs need.
    pub fn add_package(&mut self, name: &str) -> Result<()> {
        packages::add(&mut self.archive, self.architecture, &[name])
    }

    /// Loads these modules of `kernel` at boot, in this order.
    pub fn load_modules(&mut self, kernel: &StockKernel, names: &[&str]) -> Result<()> {
        let directory = modules::subset(kernel, names)?;
        self.archive.copy(
            &directory,
            &format!("/usr/lib/modules/{}", kernel.release()),
        )?;
        self.archive.file("/etc/modules", 0o644, lines(names))
    }

    /// Takes the shell out. With `runs_command`, the session stays for [`Self::run_command`].
    pub fn remove_shell(&mut self, runs_command: bool) -> Result<()> {
        self.archive.file(SCREEN_SHELL, 0o644, "")?;
        if !runs_command {
            let session = include_str!("guest/closed-session");
            self.archive
                .file("/usr/sbin/ravelin-session", 0o755, session)?;
        }
        self.archive
            .file("/etc/motd", 0o644, format!("{CLOSED_BANNER}\n"))
    }

    /// Starts `command` at every boot, beside any shell, with no input and no controlling terminal.
    pub fn start_at_boot(&mut self, command: &OsStr) -> Result<()> {
        let archive = &mut self.archive;
        archive.file(START_COMMAND, 0o644, command.as_bytes())?;
        archive.file(
            "/usr/sbin/ravelin-start",
            0o755,
            include_str!("guest/start"),
        )?;
        // The scripts run in the order of their names, so this one follows the TEE's.
        let script = "setsid ravelin-start </dev/null &\n";
        archive.file("/etc/ravelin/start/user.sh", 0o644, script)
    }

    /// Runs `command` in place of the shell. It travels as a file, so it is never quoted.
    pub fn run_command(&mut self, command: &OsStr) -> Result<()> {
        self.archive
            .file("/etc/ravelin/command", 0o644, command.as_bytes())
    }
}

fn exec_program(architecture: LinuxArch) -> Result<Vec<u8>> {
    const SOURCE: &str = include_str!("guest/exec.c");
    let item = format!(
        "exec-{}-{}",
        architecture.debian_name(),
        files::fingerprint([SOURCE])
    );
    let directory = provision::cached(&item, "the guest's side of --exec", |directory| {
        files::write(directory.join("exec.c"), SOURCE)?;
        architecture.c_program([directory.join("exec.c")], directory.join("exec"))
    })?;
    files::read(directory.join("exec"))
}

fn lines(items: &[&str]) -> String {
    items.iter().map(|item| format!("{item}\n")).collect()
}
