//! board.toml's rules, and the format that it becomes.

use ravelin_tool_config::Source;
use ravelin_tz_platform::config::{Config, NO_PRIVATE_TIMER};
use zerocopy::IntoBytes;

use super::system::System;

const GUEST: &str = "[guest.a]\nprogram.stock = 'demo'\nsegments = [1]\n";
const TASK: &str = "[task.t]\nprogram.elf = 't.elf'\n";
const CONSOLE: &str = "[task.console]\nprogram.stock = 'console'\nprivileged = true\n";

fn check(text: &str) -> anyhow::Result<System> {
    System::check(Source::new("board.toml", text.as_bytes())?)
}

#[track_caller]
fn refused(text: &str, line: usize, reason: &str) {
    let error = check(text).err().expect("a refusal").to_string();
    assert!(
        error.contains(reason) && error.contains(&format!("board.toml:{line}:")),
        "{error}"
    );
}

#[test]
fn segments_must_be_free_present_and_in_a_row() {
    let second =
        |segments| format!("{GUEST}[guest.b]\nprogram.stock = 'demo'\nsegments = {segments}");
    refused(&second("[0, 1]"), 6, "`a` already has");
    refused(&second("[2, 3]"), 6, "holds the kernel");
    refused(&second("[8]"), 6, "segments 0 to 7");
    refused(&second("[4294967295, 0]"), 6, "segments 0 to 7");
    refused(&second("[4, 6]"), 6, "in a row");
    refused(&second("[]"), 6, "in a row");
    assert!(check(&format!("memory = '1GiB'\n{}", second("[14, 15]"))).is_ok());
}

#[test]
fn a_device_or_interrupt_has_one_owner() {
    refused(
        &format!("{GUEST}devices = ['gpio']\n{TASK}devices = ['GPIO']"),
        7,
        "already belongs to `a`",
    );
    refused(
        &format!("{GUEST}interrupts = [52]\n{TASK}interrupts = ['gpio']"),
        7,
        "interrupt 52 already",
    );
    refused(&format!("{GUEST}interrupts = [29]"), 4, "from 32 to 95");
    refused(&format!("{GUEST}devices = ['qspi']"), 4, "stays secure");
    refused(
        &format!("{GUEST}devices = ['uart2']"),
        4,
        "there are uart0, uart1",
    );
}

#[test]
fn a_bus_master_that_could_reach_another_guest_needs_consent() {
    assert!(
        check(&format!("{GUEST}devices = ['usb0']"))
            .unwrap()
            .unguarded
            .is_empty()
    );
    let text = format!("{GUEST}{TASK}devices = ['usb0']");
    refused(&text, 6, "allow_bus_masters");
    assert_eq!(
        check(&format!("allow_bus_masters = true\n{text}"))
            .unwrap()
            .unguarded,
        ["usb0"]
    );
}

#[test]
fn names_must_be_plain_unique_and_declared() {
    refused(
        &format!("{GUEST}capabilities.b = ['send']"),
        4,
        "nothing is called `b`",
    );
    refused(
        &format!("{GUEST}capabilities.reset = ['send']"),
        4,
        "are \"use\"",
    );
    refused(
        &format!("{GUEST}[port.p]\nowner = 'b'"),
        5,
        "no guest or task `b`",
    );
    refused(&format!("locks = ['A']\n{GUEST}"), 1, "is taken");
    for name in [
        "ravelin",
        "log",
        "'../x'",
        "''",
        "abcdefghijklmnopqrstuvwxy",
    ] {
        refused(&TASK.replace("task.t", &format!("task.{name}")), 1, "name");
    }
}

#[test]
fn counts_and_times_have_limits() {
    let tasks = |count| {
        (0..count)
            .map(|n| TASK.replace("task.t", &format!("task.t{n}")))
            .collect::<String>()
    };
    assert!(check(&tasks(16)).is_ok());
    refused(&tasks(17), 33, "at most 16");
    refused(&format!("{GUEST}budget_us = 0"), 4, "from 100 to 1000000");
    refused(&format!("scheduler.budget_us = 0\n{TASK}"), 1, "from 100");
    refused(
        &format!("{GUEST}slices = 60\n{TASK}slices = 5"),
        7,
        "only 4 of the 64",
    );
    refused(&format!("{TASK}stack = 5000"), 3, "a multiple of 4 KiB");
}

#[test]
fn letter_case_and_line_endings_change_nothing() {
    let text = format!("{GUEST}devices = ['gpio']\ncapabilities.t = ['send']\n{TASK}");
    let shouted = format!("\u{feff}{}", text.to_uppercase().replace('\n', "\r\n"));
    let [plain, shouted] = [text, shouted].map(|text| check(&text).unwrap().config);
    assert!(plain.as_bytes() == shouted.as_bytes());
}

#[test]
fn preset_gives_the_console_the_clock_and_the_memory() {
    let board = |keys: &str| {
        let system = check(&format!("{keys}\n{CONSOLE}")).unwrap();
        let names = system.config.partitions[0].capabilities().iter();
        let names: Vec<_> = names.map(|listed| listed.name.as_bytes()).collect();
        let uart = system.console.name();
        assert!(names.ends_with(&[uart.as_bytes(), format!("{uart}-interrupt").as_bytes()]));
        (uart, system.timer_frequency / 500_000, system.memory >> 20)
    };
    assert_eq!(board(""), ("uart1", 666, 512));
    assert_eq!(board("preset = 'zybo-z7-10'"), ("uart1", 666, 1024));
    assert_eq!(board("preset = 'microzed'"), ("uart1", 666, 1024));
    assert_eq!(board("preset = 'zybo'"), ("uart1", 650, 512));
    assert_eq!(board("preset = 'Arty-Z7-10'"), ("uart0", 650, 512));
    assert_eq!(board("preset = 'cora-z7-10'"), ("uart0", 650, 512));
    let changed = "preset = 'zybo'\nconsole = 'uart0'\nmemory = '256MiB'";
    assert_eq!(board(changed), ("uart0", 650, 256));
    refused(
        &format!("preset = 'arty-z7-10'\n{CONSOLE}devices = ['uart1']"),
        5,
        "console is `uart0`",
    );
}

#[test]
fn vault_has_the_flash_or_is_refused() {
    let vault = CONSOLE.replace("console", "vault");
    refused(
        &format!("{TASK}devices = ['qspi']\n{vault}"),
        4,
        "`qspi` already",
    );
    for board in ["preset = 'cora-z7-10'", "machine = 'virt'"] {
        refused(&format!("{board}\n{vault}"), 2, "ram-vault");
        assert!(
            check(&format!(
                "{board}\n{}",
                vault.replace("'vault", "'ram-vault")
            ))
            .is_ok()
        );
    }
}

#[test]
fn kernels_timer_is_given_to_nobody() {
    for key in ["devices = ['TTC1']", "interrupts = [69]"] {
        refused(&format!("{TASK}{key}"), 3, "the kernel's clock");
    }
}

#[test]
fn only_a_guest_with_reset_has_the_private_watchdog_by_default() {
    let has_it = |keys: &str| {
        let system = check(&format!("{GUEST}{keys}")).unwrap();
        system.config.partitions[0].is_guest & NO_PRIVATE_TIMER == 0
    };
    let reset = "capabilities.reset = ['use']";
    assert!(!has_it("") && has_it(reset));
    assert!(has_it("private_timer = true"));
    assert!(!has_it(&format!("{reset}\nprivate_timer = false")));
    assert!(!check(TASK).unwrap().config.partitions[0].is_guest());
    refused(&format!("{TASK}private_timer = true"), 3, "only guests");
}

/// A loader in the field reads this layout: a change needs a new `FORMAT`. Formats 1 and 2 have the
/// same layout, and differ in what the loader hands to the kernel.
#[test]
fn layout_of_format_1_is_unchanged() {
    let fixture = include_bytes!("format-1.bin");
    let mut config = check(&format!(
        "{GUEST}priority = 7\nbudget_us = 300\ndevices = ['uart0']\nprivate_timer = true"
    ))
    .unwrap()
    .config;
    assert_eq!(std::mem::replace(&mut config.format, 1), 2);
    let (start, rest) = config.as_bytes().split_at(fixture.len());
    assert!(start == fixture && rest.iter().all(|&byte| byte == 0));
    assert_eq!(size_of::<Config>(), 29_012);
}
