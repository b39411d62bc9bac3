//! `ravelin`: talks to the hypervisor from inside a Linux guest.

mod command_line;
mod daemon;
mod device;
mod encfs;
mod failure;
mod files;
mod json;
mod key;
mod kv;
mod log;
mod no_secret;
mod optee_store;
mod status;
mod tee;
mod tpm;
mod trace;
mod trusted_app;
mod update;
mod utpm;
mod wait;
mod wdog;

use std::process::ExitCode;

use serde::Serialize;

use command_line::{Command, CommandLine};
use failure::Failure;

#[derive(Serialize)]
struct ErrorJson {
    error: String,
    exit_code: u8,
}

fn main() -> ExitCode {
    // A closed pipe ends the program quietly, as `head` expects.
    // SAFETY: `SIG_DFL` installs no handler, so no code of ours runs on the signal.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let (outcome, json) = match command_line::parse() {
        Ok(CommandLine { command, json }) => (run(command, json), json),
        Err(mistake) => (Err(mistake), command_line::mentions_json()),
    };
    let Err(failure) = outcome else {
        return ExitCode::SUCCESS;
    };
    let (error, exit_code) = (failure.message, failure.code as u8);
    if json {
        eprintln!("{}", json::line(&ErrorJson { error, exit_code }));
    } else {
        eprintln!("ravelin: {error}");
    }
    ExitCode::from(exit_code)
}

fn run(command: Command, json: bool) -> Result<(), Failure> {
    match command {
        Command::Status(arguments) => status::run(arguments, json),
        Command::Log(arguments) => log::run(arguments, json),
        Command::Trace(arguments) => trace::run(arguments, json),
        Command::Wdog(arguments) => wdog::run(arguments, json),
        Command::Tee { action } => tee::run(action.unwrap_or_default(), json),
        Command::Update(arguments) => update::run(arguments, json),
        Command::Confirm { force } => update::confirm(force, json),
        Command::Device(action) => device::run(action),
        Command::Encfs(action) => encfs::run(action, json),
        Command::Key(action) => key::run(action, json),
        Command::Kv(arguments) => kv::run(arguments, json),
        Command::Tpm(action) => tpm::run(action, json),
        Command::Utpm(action) => utpm::run(action, json),
        Command::Identity => utpm::identity(json),
    }
}

/// A time in microseconds, as seconds.
fn seconds(microseconds: u64) -> String {
    let (whole, fraction) = (microseconds / 1_000_000, microseconds % 1_000_000);
    format!("{whole}.{fraction:06}")
}
