//! The Zynq-7010's microkernel. The partitions that these boot are in tests/guests/zynq.

mod boot;
mod registers;
mod time;
mod vault;

use std::path::PathBuf;

use ravelin_scenarios::{Case, Output, Result, Scenario, scenario};
use ravelin_tool::{files, workspace};

use boot::{
    board_clears_a_guests_whole_memory, boards_vault_works_only_with_a_device_secret,
    image_holds_what_bootgen_needs, loader_boots_only_an_intact_trusted_image,
    secure_recipe_encrypts_and_signs_everything,
};
use registers::{
    every_trap_empties_the_branch_predictor_first, guests_run_on_budgets_shorter_than_a_switch,
    level_2_flush_waits_for_every_background_operation,
    security_registers_open_only_the_running_guests_resources,
};
use time::{
    each_guest_has_its_own_timers_and_loses_no_tick,
    guest_that_is_denied_the_private_timer_is_told_once,
    guests_own_settings_govern_its_freertos_kernel,
};
use vault::{
    vault_keeps_secrets_across_resets_and_keys_for_one_device, vault_opens_every_released_format,
};

const BOARD: &str = "zynq-7010";

pub const SCENARIOS: &[Scenario] = &[
    scenario!(BOARD, freertos_guests_check_their_results_on_both_machines),
    scenario!(BOARD, kernel_keeps_its_promises_on_the_zynq),
    scenario!(
        BOARD,
        kernel_keeps_its_promises_where_secure_memory_is_enforced
    ),
    scenario!(
        BOARD,
        security_registers_open_only_the_running_guests_resources
    ),
    scenario!(BOARD, level_2_flush_waits_for_every_background_operation),
    scenario!(BOARD, guests_run_on_budgets_shorter_than_a_switch),
    scenario!(BOARD, console_passes_typing_on_and_no_forged_lines),
    scenario!(BOARD, every_trap_empties_the_branch_predictor_first),
    scenario!(BOARD, each_guest_has_its_own_timers_and_loses_no_tick),
    scenario!(BOARD, guest_that_is_denied_the_private_timer_is_told_once),
    scenario!(BOARD, guests_own_settings_govern_its_freertos_kernel),
    scenario!(
        BOARD,
        vault_keeps_secrets_across_resets_and_keys_for_one_device
    ),
    scenario!(BOARD, vault_opens_every_released_format),
    scenario!(BOARD, boards_vault_works_only_with_a_device_secret),
    scenario!(BOARD, loader_boots_only_an_intact_trusted_image),
    scenario!(BOARD, board_clears_a_guests_whole_memory),
    scenario!(BOARD, image_holds_what_bootgen_needs),
    scenario!(BOARD, secure_recipe_encrypts_and_signs_everything),
    scenario!(BOARD, programs_that_do_not_fit_are_refused),
];

/// Writes a configuration in which `"./` leads to the test partitions.
fn config(case: &Case, text: &str) -> Result<PathBuf> {
    let directory = workspace::root()?.join("tests/guests/zynq/");
    let quoted = toml::Value::from(directory.display().to_string()).to_string();
    case.write(
        "board.toml",
        text.replace("\"./", &quoted[..quoted.len() - 1]),
    )
}

fn expect_lines(output: &Output, lines: &[&str]) -> Result<()> {
    lines.iter().try_for_each(|line| output.expect_stdout(line))
}

fn freertos_guests_check_their_results_on_both_machines(case: &Case) -> Result<()> {
    let virt = case.config("machine = 'virt'\ntask.vault.program.stock = 'ram-vault'")?;
    for run in [case.run(), case.run().flag("--config", virt)] {
        let output = run.arg("--icount").succeed()?;
        for guest in ["alpha", "beta"] {
            for check in ["queue", "floating point under preemption", "vault"] {
                output.expect_stdout(&format!("{guest}: {check}: ok"))?;
            }
        }
    }
    Ok(())
}

fn run_driver(case: &Case, adapt: impl Fn(&str) -> String) -> Result<Output> {
    let text = String::from_utf8(files::read(
        workspace::root()?.join("tests/guests/zynq/puppets.toml"),
    )?)?;
    let run = case.run().flag("--config", config(case, &adapt(&text))?);
    let output = run.arg("--icount").succeed()?;
    expect_lines(
        &output,
        &[
            "driver: all passed",
            "ravelin: one may not access 0x0e000000: restarted",
            "ravelin: two is stuck at ",
            "ravelin: two made too many calls at ",
            "ravelin: beta is stuck at ",
            "ravelin: beta made too many calls at ",
            "ravelin: frail exited with 0x00000003: halted",
        ],
    )?;
    Ok(output)
}

/// What a guest's own handler exits with after a data abort.
const GUEST_ABORTED: &str = "ravelin: beta exited with 0x00000104";
/// What a QEMU that routes external aborts to the monitor, as silicon does, leads to instead.
const GUEST_REFUSED: [&str; 2] = [
    "ravelin: beta may not access",
    "ravelin: beta was refused an access",
];

fn aborts(output: &Output) -> usize {
    let count = |line| output.stdout.matches(line).count();
    count(GUEST_ABORTED) + GUEST_REFUSED.map(count).iter().sum::<usize>()
}

fn kernel_keeps_its_promises_on_the_zynq(case: &Case) -> Result<()> {
    let output = run_driver(case, |text| text.replace("#zynq ", ""))?;
    expect_lines(
        &output,
        &[
            "ravelin: that is register 0x0000002c of `uart0`: the key `devices` grants it",
            "ravelin: that is register 0x00000008 of `slcr`: no key grants it",
        ],
    )?;
    output.check(
        aborts(&output) == 0,
        "expected the control's accesses to succeed",
    )
}

fn kernel_keeps_its_promises_where_secure_memory_is_enforced(case: &Case) -> Result<()> {
    let output = run_driver(case, |text| format!("machine = 'virt'\n{text}"))?;
    output.check(
        aborts(&output) == 10,
        "expected a read and a write of five places to abort",
    )
}

fn console_passes_typing_on_and_no_forged_lines(case: &Case) -> Result<()> {
    // The Arty's console is the other UART.
    for board in ["", "preset = 'arty-z7-10'", "machine = 'virt'"] {
        let text = format!(
            r#"{board}
            [task.typist]
            program = {{ c = ["./typist.c"] }}
            capabilities = {{ console = ["send"], reset = ["use"] }}
            [task.console]
            program = {{ stock = "console" }}
            privileged = true"#
        );
        let mut session = case.run().flag("--config", config(case, &text)?).spawn()?;
        session.wait_for("typist: ready?ravelin: fatal: forged")?;
        session.send("hello, task\n")?;
        session.wait_for("typist: hello, task")?;
        let output = session.finish()?;
        // The kernel cannot know that the console had finished its line.
        output.expect_stdout("\r\n\r\nravelin: resetting")?;
        output.expect_status(7)?;
    }
    Ok(())
}

fn programs_that_do_not_fit_are_refused(case: &Case) -> Result<()> {
    let built = case.build().succeed()?.dir;
    let (guest, task) = (built.join("alpha.elf"), built.join("console.elf"));
    let cases = [
        ("guest.beta", &guest, "link it for its segments"),
        ("task.vault", &guest, "link it with task.ld"),
        (
            "task.vault",
            &std::env::current_exe()?,
            "is not a program for 32-bit",
        ),
        (
            "task.vault",
            &built.join("ravelin.img"),
            "is not a valid ELF file",
        ),
    ];
    let with = |partition: &str, elf: &PathBuf| {
        let segments = if partition.starts_with("guest") {
            "segments = [2]"
        } else {
            ""
        };
        let path = toml::Value::from(elf.display().to_string());
        case.write(
            "board.toml",
            format!("[{partition}]\nprogram.elf = {path}\n{segments}"),
        )
    };
    for (partition, elf, message) in cases {
        case.build()
            .flag("--config", with(partition, elf)?)
            .refuse(message)?;
    }
    case.build()
        .flag("--config", with("task.vault", &task)?)
        .succeed()
        .map(drop)
}
