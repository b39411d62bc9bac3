//! The flags that are shorthand for keys of `[debian]`.

use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use ravelin_tool_board::BuildOptions;
use ravelin_tool_host::{files, overwrite};
use toml::{Table, Value};

use crate::device::{self, Device, File};

const NO_WAY_IN: &str = "\
the device would have no way in, because under --key its serial port has no login. Choose one:
  --ssh-key ID.pub   lets that key log in as root; in board.toml, `ssh-keys` under [debian]
  no-login = true    under [debian], for a system whose own services are all that it needs
  --shell            gives a root shell to whoever holds the serial cable; --production refuses it";

impl Device {
    /// Adds what the flags say, and checks the whole.
    pub fn add_flags(&mut self, flags: &BuildOptions) -> Result<()> {
        ensure!(
            flags.kernel.is_none() && flags.initrd.is_none(),
            "a Debian device has Debian's kernel and an initramfs of Ravelin's: leave out --kernel and --initrd"
        );
        for path in &flags.ssh_key {
            self.users.entry("root".into()).or_default().ssh_keys += &device::ssh_keys(path)?;
        }
        for name in &flags.package {
            self.packages.insert(device::package(name)?);
        }
        for name in &flags.module {
            self.modules.push(device::module(name)?);
        }
        for copied in &flags.copy {
            self.files.push(File {
                from: device::existing(copied.host.clone())?,
                to: device::destination(&copied.guest)?,
                owner: None,
                mode: None,
            });
        }
        let is_signing_key = |file: &File| {
            let is_same = |key: &PathBuf| overwrite::is_same_file(key, &file.from);
            flags.signing.key.iter().any(is_same) && overwrite::is_private_key(&file.from)
        };
        ensure!(
            !self.files.iter().any(is_signing_key),
            "the signing key would be copied into the root, which anyone can read: copy its .pub file"
        );
        let start = flags.start.as_ref().map(|it| it.as_bytes().to_vec());
        self.start = start.or(self.start.take());
        self.kernel = flags.guest.clone().or(self.kernel.take());
        self.pkcs11 |= flags.pkcs11;
        ensure!(
            !(self.shell && flags.signing.production),
            "--production refuses `shell = true` under [debian]: log in with `ssh-keys`"
        );
        self.shell |= flags.has_shell()?;
        let has_keys = self.users.values().any(|user| !user.ssh_keys.is_empty());
        ensure!(has_keys || self.shell || self.no_login, NO_WAY_IN);
        Ok(())
    }
}

/// Writes the board.toml that the flags stand for, so that it can make the device's updates.
pub fn record_flags(flags: &BuildOptions, out: &Path) -> Result<()> {
    const HEADING: &str =
        "# The device that the flags described. Pass it, or a copy, with --config.";
    let absolute =
        |path: &Path| Ok::<_, anyhow::Error>(path::absolute(path)?.display().to_string());
    let (mut debian, mut file) = (Table::new(), Table::new());
    let mut set = |key: &str, value: Value| {
        if value != Value::Boolean(false) && value != Value::Array(Vec::new()) {
            debian.insert(key.into(), value);
        }
    };
    let keys = flags.ssh_key.iter().map(|path| absolute(path));
    set("ssh-keys", keys.collect::<Result<Vec<_>>>()?.into());
    set("packages", flags.package.clone().into());
    set("modules", flags.module.clone().into());
    set("pkcs11", flags.pkcs11.into());
    set("shell", flags.shell.into());
    if let Some(kernel) = &flags.guest {
        set("kernel", kernel.as_str().into());
    }
    if let Some(command) = &flags.start {
        set("start", command.to_string_lossy().as_ref().into());
    }
    let mut copies = Vec::new();
    for copied in &flags.copy {
        let (from, to) = (absolute(&copied.host)?, copied.guest.as_str());
        copies.push(toml::toml! { from = from
        to = to });
    }
    set("file", copies.into());
    file.insert("debian".into(), debian.into());
    if let Some(words) = flags.append.as_deref() {
        file.insert("guest".into(), toml::toml! { command-line = words }.into());
    }

    // The last line tells a file as it was written from one that the user has since edited.
    let seal = |text: &str| format!("{text}# {}\n", files::fingerprint([text]));
    let path = out.join("device.toml");
    let is_edited = std::fs::read_to_string(&path)
        .is_ok_and(|old| (old.rsplit_once("# ")).is_none_or(|(text, _)| seal(text) != old));
    if is_edited {
        eprintln!("{}: edited, so it is left as it is", path.display());
        return Ok(());
    }
    files::write(&path, seal(&format!("{HEADING}\n{file}")))?;
    eprintln!(
        "{}: these flags as a board.toml, for updates",
        path.display()
    );
    Ok(())
}
