//! Picks scenarios and runs them, with the output of `cargo test`.

use std::process::ExitCode;

use clap::Parser;
use libtest_mimic::{Arguments, Trial};
use ravelin_scenarios::{Case, Result, Scenario};
use ravelin_tool::verbs::{self, QemuTestArguments};

pub fn main(scenarios: &[Scenario]) -> ExitCode {
    let selection = QemuTestArguments::parse();
    let on_board = |scenario: &&Scenario| {
        selection
            .board
            .as_ref()
            .is_none_or(|board| board.eq_ignore_ascii_case(scenario.board))
    };
    let trials: Vec<_> = scenarios
        .iter()
        .filter(on_board)
        .copied()
        .map(trial)
        .collect();
    if let Some(filter) = &selection.filter
        && !trials.iter().any(|trial| trial.name().contains(filter))
    {
        return verbs::report(&anyhow::anyhow!(
            "no scenario's name holds `{filter}`; --list shows them"
        ));
    }
    let arguments = Arguments {
        filter: selection.filter,
        include_ignored: selection.all,
        list: selection.list,
        test_threads: Some(selection.jobs.get()),
        ..Arguments::default()
    };
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn trial(scenario: Scenario) -> Trial {
    let path = scenario
        .path
        .split_once("::")
        .map_or(scenario.path, |(_crate, path)| path);
    let name = format!("{}::{path}", scenario.board);
    let directory = format!("scenarios/{}", name.replace("::", "/"));
    let run = move || -> Result<()> {
        let case = Case::new(scenario.board, &directory)?;
        (scenario.function)(&case)?;
        case.tidy()
    };
    Trial::test(name, move || {
        run().map_err(|error| format!("{error:#}").into())
    })
    .with_ignored_flag(scenario.slow)
}
