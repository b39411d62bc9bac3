//! `ravelin`: talks to the hypervisor from inside a Linux guest.

mod arguments;
mod encfs;
mod failure;
mod files;
mod json;
mod kv;
mod log;
mod no_secret;
mod status;
mod tee;
mod trace;
mod trusted_app;
mod update;
mod utpm;
mod wdog;

use std::process::ExitCode;

use arguments::Arguments;
use failure::{EXIT_CODES, Failure};
use json::object;

const COMMANDS: &[Command] = &[
    status::COMMAND,
    log::COMMAND,
    trace::COMMAND,
    wdog::COMMAND,
    tee::COMMAND,
    update::COMMAND,
    update::CONFIRM_COMMAND,
    encfs::COMMAND,
    kv::COMMAND,
    utpm::COMMAND,
    utpm::IDENTITY_COMMAND,
];

/// A subcommand.
struct Command {
    name: &'static str,
    summary: &'static str,
    /// The usage line and the options, apart from `--json` and `--help`.
    help: &'static str,
    /// Takes its arguments, prints its result, and prints it as JSON if the flag is set.
    run: fn(Arguments, bool) -> Result<(), Failure>,
}

impl Command {
    /// For an action that it lacks, or that has the wrong arguments.
    fn misused(&self, action: &str) -> Failure {
        let (name, start) = (self.name, format!("  {action} "));
        let usage = self.help.lines().find(|line| line.starts_with(&start));
        Failure::usage(
            match usage.and_then(|line| line.trim().split("  ").next()) {
                _ if action.is_empty() => format!("{name} needs an action"),
                Some(usage) => format!("wrong arguments for `{name} {usage}`"),
                None => format!("{name} has no action `{action}`"),
            },
        )
    }
}

fn main() -> ExitCode {
    // SAFETY: it installs no handler. A closed pipe now ends the program quietly, as `head` expects.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let mut arguments = Arguments::new(std::env::args_os().skip(1));
    let json = arguments.flag("--json");
    let Err(Failure { code, message }) = run(arguments, json) else {
        return ExitCode::SUCCESS;
    };
    if json {
        let code = code as u32;
        eprintln!(
            "{}",
            object! { "error": message.as_str(), "exit_code": code }
        );
    } else {
        eprintln!("ravelin: {message}");
    }
    ExitCode::from(code as u8)
}

fn run(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    if arguments.flag("--version") {
        println!("ravelin {}", env!("CARGO_PKG_VERSION"));
        return Ok(());
    }
    let mut help = arguments.flag("--help") | arguments.flag("-h");
    let mut name = arguments.word();
    if name.as_deref() == Some("help") {
        (help, name) = (true, arguments.word());
    }
    let Some(name) = name else {
        if !help {
            arguments.finish()?;
            return Err(Failure::usage("a command is missing"));
        }
        print_help(
            "Talks to the Ravelin hypervisor under this system",
            &overview(),
        );
        return Ok(());
    };
    let command = COMMANDS.iter().find(|command| command.name == name);
    let command = command.ok_or_else(|| Failure::usage(format!("there is no command `{name}`")))?;
    if help {
        print_help(command.summary, command.help);
        return Ok(());
    }
    (command.run)(arguments, json)
}

fn overview() -> String {
    let line = |command: &Command| format!("  {:<16}{}\n", command.name, command.summary);
    let commands: String = COMMANDS.iter().map(line).collect();
    format!("Usage: ravelin COMMAND [OPTIONS]\n\n{commands}\n  --version       Print the release")
}

fn print_help(summary: &str, body: &str) {
    println!("{summary}\n\n{body}");
    println!("  --json          Print JSON, and errors as JSON on standard error");
    println!("  -h, --help      Print this help\n\n{EXIT_CODES}");
}

/// A time in microseconds, as seconds.
fn seconds(microseconds: u64) -> String {
    let (whole, fraction) = (microseconds / 1_000_000, microseconds % 1_000_000);
    format!("{whole}.{fraction:06}")
}
