//! Which flags of `run`, `build` and `image` a board takes: to refuse the others, and for `--help`.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command};

use crate::boards::{self, BOARDS, Board, BuildOptions, CardOptions, RunOptions};

/// The flags that every board takes.
const COMMON: &[&str] = &[
    "board",
    "config",
    "out",
    "timeout",
    "gdb",
    "icount",
    "reboot",
    "dump",
    "qmp",
    "qemu-arg",
    "key",
    "production",
    "image-version",
];

fn takes(board: &dyn Board, flag: &str) -> bool {
    COMMON.contains(&flag) || board.flags().contains(&flag)
}

/// The board, once it is known to take every flag in `given`, and the flags agree.
pub fn checked_board(options: &BuildOptions, given: &ArgMatches) -> Result<&'static dyn Board> {
    let board = boards::find(&options.board)?;
    let all = RunOptions::augment_args(BuildOptions::augment_args(Command::new("run")));
    for argument in all.get_arguments() {
        let (id, flag) = (argument.get_id(), argument.get_long().unwrap_or_default());
        let is_given = given.ids().any(|given| given == id)
            && given.value_source(id.as_str()) == Some(ValueSource::CommandLine);
        ensure!(
            !is_given || takes(board, flag),
            "--{flag} does not apply to the board {}",
            board.name()
        );
    }
    options.has_shell()?;
    Ok(board)
}

/// Fits the help to the board that `arguments` name. With none, each flag lists its boards.
pub fn fit_help(mut tool: Command, arguments: &[OsString]) -> Command {
    let chosen = named_board(arguments);
    let card = CardOptions::augment_args(Command::new("card"));
    for verb in ["run", "build", "image"] {
        let fit = |argument: Arg| {
            let flag = argument.get_long().unwrap_or_default().to_owned();
            let is_for_card = verb == "image"
                && card
                    .get_arguments()
                    .any(|it| *it.get_id() == *argument.get_id());
            let applies = |board: &dyn Board| match is_for_card {
                true => board.card_flags().contains(&flag.as_str()),
                false => takes(board, &flag),
            };
            if let Some(board) = chosen {
                return argument.hide(!applies(board));
            }
            let boards = BOARDS.iter().filter(|board| applies(**board));
            let names: Vec<_> = boards.map(|board| board.name()).collect();
            match argument.get_help().filter(|_| names.len() < BOARDS.len()) {
                Some(help) => {
                    let help = format!("{help} [only: {}]", names.join(", "));
                    argument.help(help)
                }
                None => argument,
            }
        };
        let footer = match chosen {
            None => "Add --board BOARD to see only that board's flags.".to_owned(),
            Some(board) if verb == "image" && board.card_flags().is_empty() => {
                format!("The tool makes no card for {}: use `build`.", board.name())
            }
            Some(board) => format!("These are the flags of the board {}.", board.name()),
        };
        tool = tool.mut_subcommand(verb, |verb| verb.mut_args(fit).after_help(footer));
    }
    tool
}

/// Clap prints the help as soon as it meets `--help`, so the board is looked for beforehand.
fn named_board(arguments: &[OsString]) -> Option<&'static dyn Board> {
    let name = arguments.iter().enumerate().find_map(|(index, argument)| {
        match argument.to_str()?.strip_prefix("--board")? {
            "" => arguments.get(index + 1)?.to_str(),
            rest => rest.strip_prefix('='),
        }
    });
    boards::find(name?).ok()
}
