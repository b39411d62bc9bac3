//! The verified root's first process. It mounts what is writable, and then becomes systemd.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use ravelin_units::device::{FACTORY, KEPT_IN_VAR, TRIAL_MARK};

use super::data::{self, OPENED};
use super::{cannot, run_line, var};
use crate::failure::Failure;
use crate::{tee, update};

pub fn run() -> Result<(), Failure> {
    if std::process::id() != 1 {
        return Err(Failure::usage("only the initramfs runs this"));
    }
    // A program that fails before it reads its input must not take this one with it.
    // SAFETY: `SIG_IGN` installs no handler. `exec` below restores the default.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    run_line("mount -t tmpfs -o nosuid,nodev,mode=755,size=20% tmpfs /run")?;
    fs::create_dir("/run/ravelin").map_err(cannot("write in /run"))?;
    let status = update::status()?;
    let mut systemd = Command::new("/usr/lib/systemd/systemd");
    if status.device_id != [0; 16] {
        systemd.arg(format!("--machine-id={}", hex::encode(status.device_id)));
    }
    if status.confirmed == 0 {
        fs::write(TRIAL_MARK, "").map_err(cannot("write in /run"))?;
    }
    if let Err(Failure { message, .. }) = data::open().and_then(|()| mount_data()) {
        eprintln!("ravelin: the data partition does not open: {message}");
        if status.confirmed == 0 {
            eprintln!("ravelin: going back to the confirmed image");
            // SAFETY: `reboot` takes no pointer. Nothing is mounted for writing.
            unsafe { libc::reboot(libc::RB_AUTOBOOT) };
        }
        eprintln!("ravelin: starting only SSH, with /var in RAM");
        let notice = format!("The data partition does not open, so /var is in RAM: {message}\n");
        _ = fs::create_dir("/run/motd.d").and_then(|()| fs::write("/run/motd.d/ravelin", notice));
        run_line("mount -t tmpfs -o nosuid,nodev,mode=755 tmpfs /var")?;
        systemd.arg("--unit=ravelin-recovery.target");
    }
    // A full partition must not keep its owner from logging in to make room.
    warn(var::add_missing(Path::new(FACTORY), Path::new("/var")));
    for directory in KEPT_IN_VAR {
        warn(run_line(&format!(
            "mount --bind /var{directory} {directory}"
        )));
    }
    // The TEE's store has a partition of its own, and must never land on this one.
    tee::mount::cover().map_err(cannot("protect the TEE's store"))?;
    Err(cannot("start systemd")(systemd.exec()))
}

fn mount_data() -> Result<(), Failure> {
    run_line(&format!(
        "mount -t ext4 -o nosuid,nodev,noatime {OPENED} /var"
    ))?;
    // The card may have been copied to a larger one.
    warn(run_line(&format!("resize2fs {OPENED}")));
    Ok(())
}

fn warn(outcome: Result<(), Failure>) {
    if let Err(Failure { message, .. }) = outcome {
        eprintln!("ravelin: warning: {message}");
    }
}
