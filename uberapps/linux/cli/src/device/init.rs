//! The verified root's first process. It mounts what is writable, and then becomes systemd.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use ravelin_units::device::{FACTORY, KEPT_IN_VAR, SHELL_FILES, TRIAL_MARK};

use super::data::{self, OPENED};
use super::partitions::Card;
use super::{cannot, check_file_system, run_line, var};
use crate::failure::Failure;
use crate::tee::mount::{MOUNT_POINT, cover};
use crate::update;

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
    let card = Card::find()?;
    warn(run_line("ravelin tpm start"));
    if let Err(Failure { message, .. }) = data::open(&card).and_then(|()| mount_data()) {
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
        // Timers, paths and sockets would start the owner's services under any target.
        for kind in ["timers", "paths", "sockets"] {
            let enabled = format!("/etc/systemd/system/{kind}.target.wants");
            if Path::new(&enabled).exists() {
                run_line(&format!("mount -t tmpfs -o ro tmpfs {enabled}"))?;
            }
        }
        systemd.arg("--unit=ravelin-recovery.target");
    }
    // A full partition must not keep its owner from logging in to make room.
    warn(var::add_missing(Path::new(FACTORY), Path::new("/var")));
    for directory in KEPT_IN_VAR {
        warn(run_line(&format!(
            "mount --bind /var{directory} {directory}"
        )));
    }
    warn(var::link_files(
        &Path::new(FACTORY).join("root"),
        Path::new("/root"),
        &SHELL_FILES,
    ));
    // The TEE's store has a partition of its own, and must never land on this one.
    fs::create_dir_all(MOUNT_POINT)
        .and_then(|()| cover())
        .map_err(cannot("protect the TEE's store"))?;
    warn(mount_store(&card.store()));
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

fn mount_store(partition: &str) -> Result<(), Failure> {
    warn(check_file_system(partition));
    let options = "nosuid,nodev,noexec,nosymfollow";
    run_line(&format!(
        "mount -t ext4 -o {options} {partition} {MOUNT_POINT}"
    ))
}

fn warn(outcome: Result<(), Failure>) {
    if let Err(Failure { message, .. }) = outcome {
        eprintln!("ravelin: warning: {message}");
    }
}
