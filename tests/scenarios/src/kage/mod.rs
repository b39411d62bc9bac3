//! Kage-M on the STM32L475.

pub mod bugs;
pub mod building;
pub mod compiler_output;
mod forms;
pub mod headers;
pub mod languages;
pub mod programs;

use std::path::{Path, PathBuf};
use std::time::Duration;

use ravelin_scenarios::kage::program;
use ravelin_scenarios::{Case, Invocation, Result, bail};
use ravelin_tool::boards::stm32;
use ravelin_tool::qemu::{Event, Qemu, Stop};
use ravelin_tool::workspace;

const BOARD: &str = "stm32l475";

/// Our own C must compile without a warning.
const STRICT: &str = "build.cflags = ['-Wall', '-Wextra', '-Werror']";

fn example(name: &str) -> Result<PathBuf> {
    Ok(workspace::package_dir("ravelin-stm32l475")?
        .join("examples")
        .join(name))
}

/// `run` for one of the test programs, with `changes` to board.toml.
fn run(case: &Case, name: &str, changes: &str) -> Result<Invocation> {
    let config = case.config(&format!("{STRICT}\n{changes}"))?;
    Ok(case
        .run()
        .flag("--app", program(name)?)
        .flag("--config", config))
}

/// The machine, for an image that is already built.
fn machine(case: &Case, elf: &Path) -> Result<Qemu> {
    let qemu = stm32::machine(elf, case.path("console.log"))?;
    Ok(qemu
        .option("-icount", "shift=4,sleep=off")
        .timeout(Duration::from_secs(300)))
}

/// Runs a machine to its end, and returns its status and console.
fn finish(qemu: Qemu) -> Result<(u8, String)> {
    let (mut machine, mut console) = (qemu.start()?, String::new());
    loop {
        match machine.next_event()? {
            Event::Output { bytes, .. } => console.push_str(&String::from_utf8_lossy(&bytes)),
            Event::Stopped(Stop::Exited(status)) => return Ok((status, console)),
            Event::Stopped(stop) => bail!("{stop}, after:\n{console}"),
        }
    }
}

/// Fails at the first line that differs.
fn expect_same(subject: &str, expected: &str, actual: &str) -> Result<()> {
    let lines = expected
        .lines()
        .chain(["the end"])
        .zip(actual.lines().chain(["the end"]));
    match lines
        .enumerate()
        .find(|(_, (expected, actual))| expected != actual)
    {
        Some((index, (expected, actual))) => bail!(
            "{subject}, line {}: expected `{expected}`, got `{actual}`",
            index + 1
        ),
        None => Ok(()),
    }
}
