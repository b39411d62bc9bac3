//! Starts and stops `tee-supplicant`, with or without systemd.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use super::processes::{self, Process};
use crate::failure::{Code, Failure};
use crate::wait::wait_until;

/// Debian's unit.
const UNIT: &str = "tee-supplicant.service";

/// Runs its arguments, and again if they fail or crash: Linux makes the supplicant exit when a
/// client dies during a request. It gives up if the program cannot run, was told to stop, or has
/// been replaced. Only someone's own `kill` sends SIGKILL, as the OOM killer is told to pass it by.
const SUPERVISOR: &str = r#"
echo -1000 >/proc/$$/oom_score_adj
while :; do
    "$@"
    case $? in 0 | 126 | 127 | 130 | 137 | 143) exit ;; esac
    sleep 0.2
    if [ ! -c /dev/teepriv0 ] || pidof "${1##*/}"; then exit; fi
done"#;

/// How a supplicant is run.
pub enum Supplicant {
    /// As this unit of systemd's.
    Unit(String),
    /// Under our own supervisor.
    Program {
        arguments: Vec<OsString>,
        directory: PathBuf,
        user_and_group: (u32, u32),
    },
}

impl Supplicant {
    /// The way that this system would run one.
    pub fn usual() -> Self {
        if systemctl(&["cat", UNIT]).is_ok() {
            return Self::Unit(UNIT.into());
        }
        Self::Program {
            arguments: vec!["tee-supplicant".into()],
            directory: "/".into(),
            user_and_group: (0, 0),
        }
    }

    /// The way that this one was run.
    pub fn of(process: Process) -> io::Result<Self> {
        let groups = fs::read_to_string(process.entry("cgroup")).unwrap_or_default();
        let is_its_own = |unit: &&str| {
            let main = systemctl(&["show", "--property=MainPID", "--value", "--", unit]);
            main.is_ok_and(|main| main.trim().parse() == Ok(process.0))
        };
        let mut units = groups
            .split(['/', '\n'])
            .filter(|it| it.ends_with(".service"));
        if let Some(unit) = units.find(is_its_own) {
            return Ok(Self::Unit(unit.into()));
        }
        // The supervisor can only watch one that stays in the foreground.
        let arguments = process.arguments().into_iter().map(OsString::from_vec);
        let owner = process.entry("").metadata()?;
        Ok(Self::Program {
            arguments: arguments
                .filter(|it| it != "-d" && it != "--daemonize")
                .collect(),
            directory: fs::read_link(process.entry("cwd"))?,
            user_and_group: (owner.uid(), owner.gid()),
        })
    }

    /// Returns once a supplicant has its device open.
    pub fn start(&self) -> Result<(), Failure> {
        let cannot = |error: io::Error| {
            let message = format!("cannot start tee-supplicant: {error}");
            Failure::new(Code::Unreachable, message)
        };
        let mut supervisor = match self {
            Self::Unit(unit) => systemctl(&["start", "--", unit]).map(|_| None),
            Self::Program {
                arguments,
                directory,
                user_and_group: (user, group),
            } => {
                let mut shell = Command::new("/bin/sh");
                shell.args(["-c", SUPERVISOR, "supervisor"]).args(arguments);
                shell.current_dir(directory).uid(*user).gid(*group);
                shell
                    .stdin(Stdio::null())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null());
                // SAFETY: `setsid` is async-signal-safe, and touches no memory.
                unsafe {
                    shell.pre_exec(|| {
                        libc::setsid();
                        Ok(())
                    })
                };
                shell.spawn().map(Some)
            }
        }
        .map_err(cannot)?;
        let mut has_given_up = || {
            supervisor
                .as_mut()
                .is_some_and(|it| matches!(it.try_wait(), Ok(Some(_))))
        };
        wait_until(|| processes::supplicant().is_some() || has_given_up());
        match processes::supplicant() {
            Some(_) => Ok(()),
            None => Err(cannot(io::Error::other(
                "it is not installed, or has failed; run it by hand to see why",
            ))),
        }
    }

    /// Returns once no supplicant has the device open.
    pub fn stop(&self) -> Result<(), Failure> {
        if let Self::Unit(unit) = self {
            let cannot = |error| Failure::new(Code::Failed, format!("cannot stop {unit}: {error}"));
            systemctl(&["stop", "--", unit]).map_err(cannot)?;
        }
        let has_ended = wait_until(|| {
            let Some(running) = processes::supplicant() else {
                return true;
            };
            // SAFETY: `kill` takes no pointer.
            unsafe { libc::kill(running.0, libc::SIGKILL) };
            false
        });
        let failure = || Failure::new(Code::Failed, "tee-supplicant does not end");
        has_ended.then_some(()).ok_or_else(failure)
    }
}

/// Its output. It fails where systemd is not running.
fn systemctl(arguments: &[&str]) -> io::Result<String> {
    Path::new("/run/systemd/system").metadata()?;
    let output = Command::new("systemctl").args(arguments).output()?;
    if !output.status.success() {
        return Err(io::Error::other(
            String::from_utf8_lossy(&output.stderr).trim(),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
