//! A Debian device, as its owner builds it and reaches it over SSH.

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use ravelin_tool::process;
use ravelin_tool::provision::HostPrograms;

use crate::{CardFile, Case, Invocation, Result, Session, bail, ensure, keygen};

/// A port of the loopback that nothing listens on.
pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// The keys of a device's owner: `fleet` signs, and `id` logs in.
pub struct Fleet<'a> {
    case: &'a Case,
    /// The signing key's file.
    pub key: PathBuf,
}

/// A device that is running.
pub struct Device<'a> {
    case: &'a Case,
    /// The emulator.
    pub session: Session,
    port: u16,
}

fn openssh(program: &str) -> Result<Command> {
    HostPrograms::of(&["openssh-client"])?.command(&format!("usr/bin/{program}"))
}

impl<'a> Fleet<'a> {
    /// Makes the keys in the case's directory.
    pub fn new(case: &'a Case) -> Result<Self> {
        let mut ssh_keygen = openssh("ssh-keygen")?;
        ssh_keygen.args(["-t", "ed25519", "-N", "", "-f"]);
        process::output(ssh_keygen.arg(case.path("id")))?;
        let key = keygen(case, "fleet")?;
        Ok(Self { case, key })
    }

    /// `image` or `build` of a production device, with `settings` under `[debian]`.
    pub fn release(&self, verb: &str, version: u64, settings: &str) -> Result<Invocation> {
        // No trial may run out on a busy host.
        let text =
            format!("update.confirm-timeout = 0\n[debian]\nssh-keys = ['id.pub']\n{settings}");
        let config = self
            .case
            .write(&format!("board-{}.toml", self.case.next_number()), text)?;
        let release = self.case.for_board(verb).flag("--config", config);
        let release = release.flag("--key", &self.key).arg("--production");
        Ok(release.flag("--image-version", version.to_string()))
    }

    /// Boots a card, and waits until systemd has started all that it will.
    pub fn boot(&self, card: &CardFile) -> Result<Device<'a>> {
        let (case, port) = (self.case, free_port()?);
        let run = card.boot(case).flag("--forward", format!("{port}:22"));
        let session = run.arg("--reboot").flag("--timeout", "7200").spawn()?;
        let mut device = Device {
            case,
            session,
            port,
        };
        device.wait_until("systemctl is-system-running --wait; true")?;
        Ok(device)
    }
}

impl Device<'_> {
    /// `ssh` as `user`, which takes only the host key that it first saw in this case.
    pub fn ssh(&self, user: &str) -> Result<Command> {
        let mut ssh = openssh("ssh")?;
        ssh.current_dir(self.case.dir()).stdin(Stdio::null());
        ssh.args(["-F", "none", "-i", "id", "-p", &self.port.to_string()]);
        for option in [
            "UserKnownHostsFile=known_hosts",
            "HostKeyAlias=device",
            "StrictHostKeyChecking=accept-new",
            "BatchMode=yes",
            "ConnectTimeout=60",
            "ServerAliveInterval=60",
        ] {
            ssh.args(["-o", option]);
        }
        ssh.arg(format!("{user}@127.0.0.1"));
        Ok(ssh)
    }

    /// Runs a script as root, which must succeed, and returns its output.
    pub fn run(&self, script: &str) -> Result<String> {
        process::text(self.ssh("root")?.arg(format!("set -e; {script}")))
    }

    /// Runs a script as root, whose output must hold `text`.
    pub fn expect(&self, script: &str, text: &str) -> Result<()> {
        let output = self.run(script)?;
        ensure!(
            output.contains(text),
            "`{script}` lacks {text:?}:\n{output}"
        );
        Ok(())
    }

    /// Runs a script as root with a file as its input. Returns its status and all that it printed.
    pub fn feed(&self, script: &str, input: &Path) -> Result<(Option<i32>, String)> {
        let mut ssh = self.ssh("root")?;
        ssh.arg(format!("exec 2>&1; {script}"))
            .stdin(File::open(input)?);
        let output = ssh.output()?;
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        Ok((output.status.code(), printed))
    }

    /// Repeats a script until it succeeds, and returns its output.
    pub fn wait_until(&mut self, script: &str) -> Result<String> {
        loop {
            match self.run(script) {
                Ok(output) => return Ok(output),
                Err(error) if format!("{error:#}").contains("Host key verification failed") => {
                    return Err(error);
                }
                Err(error) if self.session.has_ended()? => bail!("the device stopped: {error:#}"),
                Err(_) => std::thread::sleep(Duration::from_secs(5)),
            }
        }
    }

    /// Reboots, and waits for the next boot's sshd.
    pub fn reboot(&mut self) -> Result<()> {
        self.run("touch /run/earlier-boot; systemd-run --on-active=1 systemctl reboot")?;
        self.wait_until("test ! -e /run/earlier-boot").map(drop)
    }

    /// Shuts it down cleanly.
    pub fn power_off(self) -> Result<()> {
        self.run("systemd-run --on-active=1 systemctl poweroff")?;
        self.session.finish()?.expect_status(0)
    }
}
