//! `ravelin update` and `ravelin confirm`.

mod progress;
mod report;
mod service;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ravelin_abi::update::{BEGIN, CONFIRM, FINISH, PIECE_SIZE};

use crate::Command;
use crate::arguments::Arguments;
use crate::failure::{Code, Failure};
use crate::json::object;
use progress::Progress;
use service::Service;

pub const COMMAND: Command = Command {
    name: "update",
    summary: "Installs a signed image, to be tried at the next boot",
    help: "\
Usage: ravelin update IMAGE
       ravelin update --status

  IMAGE           A ravelin.img. After the reboot, `ravelin confirm` keeps it
  --status        Show the running image, the other slot and the trusted keys",
    run: update,
};

pub const CONFIRM_COMMAND: Command = Command {
    name: "confirm",
    summary: "Keeps the running image, and from then on refuses older ones",
    help: "Usage: ravelin confirm [OPTIONS]\n",
    run: confirm,
};

fn update(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    if arguments.flag("--status") {
        arguments.finish()?;
        report::print(&Service::open()?.status()?, json);
        return Ok(());
    }
    let path = arguments.operand();
    arguments.finish()?;
    let path = path.ok_or_else(|| Failure::usage("update needs an image, or --status"))?;
    let path = Path::new(&path);
    let version = install(path, !json).map_err(|failure| {
        let message = format!("{} is not installed: {}", path.display(), failure.message);
        Failure::new(failure.code, message)
    })?;
    if json {
        println!("{}", object! { "installed": version });
    } else {
        println!("Installed version {version}. Reboot to try it, then run `ravelin confirm`.");
    }
    Ok(())
}

fn install(path: &Path, show_progress: bool) -> Result<u64, Failure> {
    const SECTOR_SIZE: u64 = 512;
    let unreadable = |error: io::Error| Failure::new(Code::Failed, error.to_string());
    let mut file = File::open(path).map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(Failure::new(Code::Failed, "it is not a regular file"));
    }
    let size = metadata.len();

    let mut service = Service::open()?;
    let _only_updater = service::lock()?;
    service.call(BEGIN, &[size])?;
    let mut progress = Progress::new(size, show_progress);
    let mut buffer = vec![0; PIECE_SIZE];
    // Bytes past the last whole sector are never sent. The hypervisor then says what is wrong.
    let end = size - size % SECTOR_SIZE;
    for offset in (0..end).step_by(PIECE_SIZE) {
        let piece = &mut buffer[..(end - offset).min(PIECE_SIZE as u64) as usize];
        file.read_exact(piece).map_err(unreadable)?;
        service.write(offset, piece)?;
        progress.show(offset + piece.len() as u64);
    }
    service.call(FINISH, &[])
}

fn confirm(arguments: Arguments, json: bool) -> Result<(), Failure> {
    arguments.finish()?;
    let mut service = Service::open()?;
    let changed = service.call(CONFIRM, &[])? != 0;
    let status = service.status()?;
    let version = status.version;
    if json {
        println!("{}", object! { "confirmed": version, "changed": changed });
    } else if changed {
        println!("Confirmed version {version}. Older images are now refused.");
    } else {
        let other = report::other_slot(&status).1;
        println!("Version {version} is confirmed already. The other slot: {other}.");
    }
    Ok(())
}
