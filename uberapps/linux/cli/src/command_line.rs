//! The commands, and how help and mistakes are reported. Each module declares its own arguments.

use clap::error::ErrorKind;
use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::failure::{EXIT_CODES, Failure};
use crate::{device, encfs, key, kv, log, status, tee, tpm, trace, update, utpm, wdog};

/// Talks to the Ravelin hypervisor under this system
#[derive(Parser)]
#[command(name = "ravelin", bin_name = "ravelin", version)]
pub struct CommandLine {
    /// Print JSON, and errors as JSON on standard error
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Shows the image, the guards and their refusals, the TEEs, and the exits
    Status(status::Arguments),
    /// Prints the hypervisor's log of refusals, notices and TEEs' lines (with --json, one object on each line)
    Log(log::Arguments),
    /// Records and shows this system's address-space switches
    Trace(trace::Arguments),
    /// Shows, starts and feeds the watchdog
    Wdog(wdog::Arguments),
    /// Lists, calls and restarts TEEs, and sets up Linux for the trusted OS
    Tee {
        #[command(subcommand)]
        action: Option<tee::Action>,
    },
    /// Installs a signed image, to be tried at the next boot
    Update(update::Arguments),
    /// Keeps the running image, and from then on refuses older ones
    Confirm {
        /// Confirm it even if pinned data opens only under the old image
        #[arg(long)]
        force: bool,
    },
    /// Erases a Debian device's data
    #[command(subcommand)]
    Device(device::Action),
    /// Mounts an encrypted directory whose key stays in the TEE
    #[command(subcommand)]
    Encfs(encfs::Action),
    /// Makes keys for TLS and SSH that stay in the TEE
    #[command(subcommand)]
    Key(key::Action),
    /// Keeps values in the TEE, apart for each user
    Kv(kv::Arguments),
    /// Gives Linux the TEE's TPM 2.0, and prints its event log
    #[command(subcommand)]
    Tpm(tpm::Action),
    /// Reads and extends PCRs, quotes them, and seals data
    #[command(subcommand)]
    Utpm(utpm::Action),
    /// Prints the public key that checks this device's quotes
    Identity,
}

/// Parses this process's arguments. After `--help` or `--version` it prints that and exits.
pub fn parse() -> Result<CommandLine, Failure> {
    let matches = grammar().try_get_matches();
    let parsed = matches.and_then(|matches| CommandLine::from_arg_matches(&matches));
    parsed.map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => error.exit(),
        _ => Failure::usage(in_one_line(&error)),
    })
}

/// Whether a command line that does not parse asks for its error in JSON.
pub fn mentions_json() -> bool {
    let mut options = std::env::args_os().take_while(|argument| argument != "--");
    options.any(|option| option == "--json")
}

fn grammar() -> clap::Command {
    with_conventions(CommandLine::command()).mut_subcommands(|command| {
        command
            .subcommand_value_name("ACTION")
            .subcommand_help_heading("Actions")
            .disable_help_subcommand(true)
    })
}

/// At every level: help lists the exit codes, a missing action is an error, and a flag may be
/// repeated, as it is when a wrapper script adds one. An option with a value may not.
fn with_conventions(command: clap::Command) -> clap::Command {
    command
        .after_help(EXIT_CODES)
        .arg_required_else_help(false)
        .mut_args(|argument| match argument.get_action() {
            ArgAction::SetTrue => {
                let itself = argument.get_id().clone();
                argument.overrides_with(itself)
            }
            _ => argument,
        })
        .mut_subcommands(with_conventions)
}

/// The mistake and any tip, without the usage that follows them.
fn in_one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let paragraphs = paragraphs
        .take_while(|it| !it.starts_with("Usage:") && !it.starts_with("For more information"))
        .map(|it| Vec::from_iter(it.lines().map(str::trim)).join(" "));
    Vec::from_iter(paragraphs).join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grammar_is_consistent() {
        grammar().debug_assert();
    }

    #[test]
    fn every_form_in_the_manual_parses() {
        for line in [
            "--json status --check --json",
            "log -f --refusals --since=3",
            "trace --all",
            "trace show --all",
            "wdog --check",
            "wdog start 0.5 --check",
            "tee",
            "tee call counter 1 0x10 page",
            "update --force a.img",
            "update --status",
            "update -",
            "confirm --force",
            "encfs mount --pcrs boot store dir --recovery-key a.pub --foreground",
            "encfs mount store dir --read-only --no-anchor",
            "encfs forget --all",
            "encfs request store --out -",
            "key new pump --user 0 --subject /CN=pump --out dir",
            "key ssh-agent --socket path --public file",
            "utpm quote 0011223344556677 --key pump",
            "kv --memory get key --out file",
            "kv put --group 7 -- -key -value",
            "tpm start",
            "tpm log --out file",
            "utpm read",
            "utpm extend 9 - --name -x",
            "utpm seal --pcrs 0-7,signer",
            "utpm reseal blob image --out next",
            "identity --json",
        ] {
            let words = ["ravelin"].into_iter().chain(line.split(' '));
            let matches = grammar().try_get_matches_from(words);
            let matches = matches.unwrap_or_else(|error| panic!("{line}: {error}"));
            let parsed = CommandLine::from_arg_matches(&matches).unwrap();
            assert_eq!(parsed.json, line.contains("--json"), "{line}");
        }
    }
}
