//! Correct programs behave on Kage-M as they do without it.

use std::path::Path;

use ravelin_kage_abi::status;
use ravelin_scenarios::kage::{self, LIBRARIES, program};
use ravelin_scenarios::{Case, Invocation, Result, Scenario, ensure, scenario};
use ravelin_tool::{files, process};

use super::{BOARD, STRICT, example, expect_same, forms, run};

pub const SCENARIOS: &[Scenario] = &[
    scenario!(BOARD, suite_prints_the_same_as_on_freertos),
    scenario!(BOARD, options_and_hooks_work_as_on_freertos),
    scenario!(BOARD, lists_atomics_and_statistics_work_as_on_freertos),
    scenario!(BOARD, tasks_come_and_go_as_on_freertos),
    scenario!(BOARD, traces_and_run_times_are_those_of_freertos),
    scenario!(BOARD, tickless_idle_keeps_the_time),
    scenario!(BOARD, large_stack_of_a_late_task_delays_no_interrupt),
    scenario!(BOARD, tick_hook_leaves_equal_tasks_their_turns),
    scenario!(BOARD, preempted_calls_give_right_answers),
    scenario!(BOARD, developer_log_is_decoded).slow(),
    scenario!(BOARD, eight_tasks_with_2_kib_stacks_fit),
    scenario!(BOARD, every_form_of_store_keeps_its_meaning),
    scenario!(BOARD, c_library_prints_the_same_as_the_hosts),
    scenario!(BOARD, c_libraries_give_the_same_results_hardened),
    scenario!(BOARD, rust_crates_give_the_same_results_hardened),
    scenario!(BOARD, usart_driver_works_by_interrupts),
    scenario!(BOARD, granted_hardware_and_trusted_files_work),
    scenario!(BOARD, cubemx_project_sets_its_clocks_with_no_trusted_file),
];

pub const LEVELS: [&str; 3] = ["0", "s", "2"];

/// Runs a program natively and hardened, expects the same output, and returns it.
pub fn compare(
    subject: &str,
    status: i32,
    invocation: impl Fn() -> Result<Invocation>,
) -> Result<String> {
    let mut outputs = Vec::new();
    for native in [true, false] {
        let output = invocation()?.args(native.then_some("--native")).output()?;
        output.expect_status(status)?;
        let lines = output
            .stdout
            .lines()
            .filter(|line| !line.starts_with("instructions "));
        outputs.push(lines.collect::<Vec<_>>().join("\n"));
    }
    expect_same(subject, &outputs[0], &outputs[1])?;
    Ok(outputs.remove(0))
}

pub fn at_level(case: &Case, app: &Path, level: &str) -> Result<Invocation> {
    let config = case.config(&format!("{STRICT}\nbuild.optimize = '{level}'"))?;
    Ok(case.run().flag("--app", app).flag("--config", config))
}

fn suite_prints_the_same_as_on_freertos(case: &Case) -> Result<()> {
    // With --icount the program is so fast that ticks fall only where it waits.
    let app = program("compatibility")?;
    for level in ["s", "2"] {
        compare(&format!("-O{level}"), 42, || {
            Ok(at_level(case, &app, level)?.arg("--icount"))
        })?;
    }
    Ok(())
}

fn options_and_hooks_work_as_on_freertos(case: &Case) -> Result<()> {
    let native = run(case, "options", "")?.arg("--native").output()?;
    native.expect_status(9)?;
    let hardened = run(case, "options", "on_violation = 'halt'")?.output()?;
    hardened.expect_status(9)?;
    hardened.expect_stdout("task=patie kind=stack-overflow")?;
    let own = hardened
        .stdout
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("kage:"));
    expect_same(
        "options",
        &native.stdout,
        &own.collect::<Vec<_>>().join("\n"),
    )?;
    // The hook must not be able to put off a reset.
    run(case, "options", "")?
        .output()?
        .expect_status(status::VIOLATION.into())
}

fn lists_atomics_and_statistics_work_as_on_freertos(case: &Case) -> Result<()> {
    compare("utilities", 0, || run(case, "utilities", "")).map(drop)
}

fn tasks_come_and_go_as_on_freertos(case: &Case) -> Result<()> {
    for changes in ["", "stacks.shared = true\nbuild.optimize = '0'"] {
        let output = compare(changes, 0, || run(case, "late_tasks", changes))?;
        ensure!(output.contains("\n0 failures"), "{output}");
    }
    Ok(())
}

fn large_stack_of_a_late_task_delays_no_interrupt(case: &Case) -> Result<()> {
    let output = run(case, "large_stack", "stacks.total = '64KiB'")?.succeed()?;
    output.expect_stdout("untouched: 1\nmarked: 1\nticks during the fill: 1\nprompt: 1\n")
}

fn traces_and_run_times_are_those_of_freertos(case: &Case) -> Result<()> {
    let output = compare("tracing", 0, || {
        Ok(run(case, "tracing", "")?.arg("--icount"))
    })?;
    for part in [
        "run time 10000 of 10000, helper 3000, 30%",
        "task_switched_out helper 1\ntask_switched_in lead 5",
    ] {
        ensure!(output.contains(part), "expected `{part}` in:\n{output}");
    }
    Ok(())
}

fn tickless_idle_keeps_the_time(case: &Case) -> Result<()> {
    let ticking = case.config("build.cflags = ['-DconfigUSE_TICKLESS_IDLE=0']")?;
    let control = case.run().flag("--app", program("tickless")?);
    let control = control.flag("--config", ticking).succeed()?;
    control.expect_values(&[("slept:", "1000"), ("timer:", "333"), ("taken:", "1000")])?;
    let output = run(case, "tickless", "")?.succeed()?;
    // SysTick counts at most 209 ms, so the two waits take two sleeps and four.
    output.expect_values(&[
        ("slept:", "1000"),
        ("timer:", "333"),
        ("taken:", "6"),
        ("early:", "0"),
    ])?;
    output.expect_stdout("caught: 1 4000000000\n")
}

fn tick_hook_leaves_equal_tasks_their_turns(case: &Case) -> Result<()> {
    let output = run(case, "tick_hook", "")?.succeed()?.stdout;
    let expected = "idle hook: fair\nwaking hook: fair\nwaking hook and critical sections: fair";
    expect_same("tick hook", expected, &output)
}

fn preempted_calls_give_right_answers(case: &Case) -> Result<()> {
    let output = run(case, "preempted", "")?.succeed()?;
    output.expect_stdout("buffer: 0 wrong\n\nconversions: 0 wrong\n\nerrno: 0 wrong\n")?;
    let marks = |mark| output.stdout.matches(mark).count().to_string();
    output.expect_values(&[("urgent:", &marks('#')), ("interrupted:", &marks('*'))])
}

fn developer_log_is_decoded(case: &Case) -> Result<()> {
    let output = case.run().env("DEFMT_LOG", "debug").succeed()?;
    output.expect_stderr("loader: signature verified")?;
    output.expect_stderr("kernel: task 1 starts at 0x8")?;
    output.check(
        output.stdout.starts_with("tick 0: 2150"),
        "frames must not reach stdout",
    )
}

fn eight_tasks_with_2_kib_stacks_fit(case: &Case) -> Result<()> {
    let output = run(case, "eight_tasks", "")?.succeed()?;
    output.expect_stdout("8 stacks are intact")
}

fn every_form_of_store_keeps_its_meaning(case: &Case) -> Result<()> {
    case.write("app/forms.s", forms::assembly()?)?;
    case.write("app/main.c", files::read(program("forms/main.c")?)?)?;
    for level in LEVELS {
        compare(&format!("-O{level}"), 0, || {
            at_level(case, &case.path("app"), level)
        })?;
    }
    let trusting = case.config("build.trusted = ['forms.s', 'main.c']")?;
    let run = || case.run().flag("--app", case.path("app"));
    compare("trusted", 0, || Ok(run().flag("--config", &trusting))).map(drop)
}

fn c_library_prints_the_same_as_the_hosts(case: &Case) -> Result<()> {
    let host = case.path("host");
    process::output(
        process::command("cc")
            .arg(program("libc/main.c")?)
            .args(["-lm", "-o"])
            .arg(&host),
    )?;
    let expected = process::text(&mut process::command(host))?;
    expect_same("libc", &expected, &run(case, "libc", "")?.succeed()?.stdout)
}

fn c_libraries_give_the_same_results_hardened(case: &Case) -> Result<()> {
    let mut results = Vec::new();
    for level in LEVELS {
        let app = kage::libraries(case, level)?;
        results.push(compare(&format!("-O{level}"), 0, || {
            Ok(case.run().flag("--app", &app))
        })?);
        expect_same("levels", &results[0], &results[results.len() - 1])?;
    }
    let names = results[0].lines().filter_map(|line| line.split(' ').nth(1));
    expect_same(
        "libraries",
        &LIBRARIES.map(|library| library.name).join("\n"),
        &names.collect::<Vec<_>>().join("\n"),
    )
}

fn rust_crates_give_the_same_results_hardened(case: &Case) -> Result<()> {
    let mut releases: Vec<_> = (0..200).map(|n| [n * 7 % 5, n * 11 % 13, n % 17]).collect();
    releases.retain(|release| ([1, 2, 3]..[3, 5, 0]).contains(release));
    releases.sort_unstable();
    let names: String = releases
        .iter()
        .map(|[major, minor, patch]| format!("{major}.{minor}.{patch}\n"))
        .collect();
    let (count, hash) = (
        releases.len(),
        <sha2::Sha256 as sha2::Digest>::digest(names),
    );
    let expected = format!(
        "{count} releases ({:.1}%), SHA-256 {hash:x}",
        count as f64 / 2.0
    );
    for level in LEVELS {
        let output = compare(&format!("-O{level}"), 0, || {
            at_level(case, &example("rust")?, level)
        })?;
        expect_same("rust", &expected, &output)?;
    }
    Ok(())
}

fn usart_driver_works_by_interrupts(case: &Case) -> Result<()> {
    let mut session = case.run().flag("--app", example("usart")?).spawn()?;
    session.wait_for("or quit\n")?;
    for line in ["hello, kage\n", &("long ".repeat(15) + "\n"), "quit\n"] {
        session.send(line)?;
        session.wait_for(&line.to_uppercase())?;
    }
    session.finish()?.expect_status(0)?;
    let without_grant = case
        .run()
        .flag("--app", example("usart")?)
        .flag("--config", case.config("peripherals = []")?);
    without_grant
        .output()?
        .expect_stdout("task=echo kind=store address=0x40013800")
}

fn granted_hardware_and_trusted_files_work(case: &Case) -> Result<()> {
    // QEMU has no model of these controllers, but it can log what is written to them.
    let log = case.path("devices.log");
    let invocation = case.run().flag("--app", program("hardware")?);
    let output = invocation
        .qemu(["-d", "unimp", "-D"])
        .qemu([&log])
        .succeed()?;
    output.expect_stderr("hal/system.c, which keeps its privileges")?;
    output.expect_stdout(
        "called back\ncalled back\nclock: 2\nregisters: 1 100 1\nregisters: 2 200 2\n",
    )?;
    output.expect_stdout("atomic: 12 210 12\nrng: 48 MHz\n")?;
    output.expect_stdout("sectors: 2\nerase: 0 -5\nmisaligned: -5\nprogram: 16 -1\n")?;
    let log = String::from_utf8(files::read(log)?)?;
    for (device, offset, value) in [
        ("DMA1", 0x60, "0x40013824"),
        ("DMA1", 0x64, output.value("dma:")?),
        ("DMA1", 0x58, "0x00000081"),
        // Port G's supply is declared valid.
        ("PWR", 0x04, "0x00000200"),
        // Page 33 of the first bank.
        ("FLASH", 0x14, "0x0000010a"),
    ] {
        let write = format!(
            "{device}: unimplemented device write (size 4, offset {offset:#05x}, value {value})"
        );
        output.check(
            log.contains(&write),
            format_args!("expected `{write}` in devices.log"),
        )?;
    }
    let untrusted = case
        .build()
        .flag("--app", program("hardware")?)
        .flag("--config", case.config("")?);
    untrusted
        .refuse("in function `hal_enable_port`: `cpsid i` is privileged")
        .map(drop)
}

fn cubemx_project_sets_its_clocks_with_no_trusted_file(case: &Case) -> Result<()> {
    let output = case.run().flag("--app", example("cubemx")?).succeed()?;
    let expected = "4000000 Hz: 4000 cycles a tick, baud divisor 35, 10 ms\n\
                    48000000 Hz: 48000 cycles a tick, baud divisor 417, 10 ms\n\
                    72000000 Hz: 72000 cycles a tick, baud divisor 625, 10 ms\nmasked\nbutton";
    expect_same("cubemx", expected, &output.stdout)?;
    let without_grant = case
        .run()
        .flag("--app", example("cubemx")?)
        .flag("--config", case.config("")?);
    without_grant
        .output()?
        .expect_stdout("kind=store address=0x40021008")
}
