//! `--help` shows the flags of the board that is named, and no other board's.

use std::process::Command;

use ravelin_tool::boards::BOARDS;
use ravelin_tool::process;

fn help(line: &str) -> String {
    process::text(Command::new(env!("CARGO_BIN_EXE_ravelin-tool")).args(line.split(' '))).unwrap()
}

fn shows(help: &str, flag: &str) -> bool {
    let option = format!("--{flag}");
    (help.lines()).any(|line| line.split_whitespace().next() == Some(&option))
}

#[test]
fn run_shows_a_flag_only_for_the_boards_that_take_it() {
    for board in BOARDS {
        let help = help(&format!("run --board {} --help", board.name()));
        assert!(shows(&help, "timeout") && shows(&help, "key"), "{help}");
        for flag in BOARDS.iter().flat_map(|board| board.flags()) {
            let takes = board.flags().contains(flag);
            assert_eq!(shows(&help, flag), takes, "--{flag} on {}", board.name());
        }
    }
}

#[test]
fn board_may_follow_help_in_any_letter_case() {
    let help = help("build -h --board=STM32L475");
    assert!(shows(&help, "app") && !shows(&help, "kernel"), "{help}");
}

#[test]
fn image_shows_the_flags_of_the_boards_own_card() {
    let [pi, zynq, hikey] =
        ["rpi3", "zynq-7010", "hikey"].map(|board| help(&format!("image --board {board} --help")));
    assert!(shows(&pi, "from") && !shows(&pi, "device-secret"), "{pi}");
    assert!(
        !shows(&zynq, "from") && shows(&zynq, "device-secret"),
        "{zynq}"
    );
    assert!(
        hikey.ends_with("makes no card for hikey: use `build`."),
        "{hikey}"
    );
}

#[test]
fn without_a_board_each_flag_names_its_boards() {
    let help = help("run --help");
    assert!(
        help.contains("Your own application [only: stm32l475]"),
        "{help}"
    );
}
