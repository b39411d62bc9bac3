//! Kage-M's headers beside FreeRTOS's own.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use ravelin_kage_hardener::GCC_TARGET;
use ravelin_scenarios::{Case, Result, Scenario, ensure, scenario};
use ravelin_tool::provision::{Gcc, freertos};
use ravelin_tool::{process, workspace};

use super::BOARD;

pub const SCENARIOS: &[Scenario] = &[scenario!(
    BOARD,
    headers_have_the_macros_and_defaults_of_freertos
)];

/// Only the options for which FreeRTOS has no default.
const CONFIG: &str = "\
#define configMINIMAL_STACK_SIZE 128
#define configMAX_PRIORITIES 4
#define configUSE_PREEMPTION 1
#define configUSE_IDLE_HOOK 0
#define configUSE_TICK_HOOK 0
#define configUSE_16_BIT_TICKS 0
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 80
";

#[rustfmt::skip]
const HEADERS: [&str; 13] = [
    "FreeRTOS", "projdefs", "portable", "portmacro", "mpu_wrappers", "list", "atomic", "task", "queue",
    "semphr", "timers", "event_groups", "message_buffer",
];

/// How the names of options and of public constants begin.
const PUBLIC: [&str; 11] = [
    "config",
    "INCLUDE_",
    "pd",
    "err",
    "mt",
    "Atomic_",
    "trace",
    "queue",
    "tmrCOMMAND",
    "sbTYPE",
    "sem",
];

/// How the names begin that only FreeRTOS's own kernel, or a port to another processor, reads.
#[rustfmt::skip]
const INTERNAL: &[&str] = &[
    "configCHECK_HANDLER", "configCONTROL_INFINITE", "configENABLE_BTI", "configENABLE_MVE", "configENABLE_PAC",
    "configENABLE_TRUSTZONE", "configINCLUDE_", "configPRECONDITION_DEFINED",
    "configRUN_FREERTOS_SECURE", "configUSE_ALTERNATIVE_API", "pdINTEGRITY",
    "traceENTER_", "traceRETURN_",
];

fn gcc(case: &Case, includes: &[PathBuf]) -> Result<Command> {
    let mut gcc = Gcc::ArmBareMetal.strict()?;
    gcc.args(GCC_TARGET).arg("-I").arg(case.dir());
    for directory in includes {
        gcc.arg("-I").arg(directory);
    }
    Ok(gcc)
}

fn headers_have_the_macros_and_defaults_of_freertos(case: &Case) -> Result<()> {
    case.write("FreeRTOSConfig.h", CONFIG)?;
    let mut source = HEADERS
        .map(|name| format!("#include \"{name}.h\"\n"))
        .concat();
    let root = freertos::directory()?;
    let theirs = [root.join("include"), root.join("portable/GCC/ARM_CM4F")];
    let listing = process::text(
        gcc(case, &theirs)?
            .args(["-E", "-dM"])
            .arg(case.write("all.c", &source)?),
    )?;
    let macros: BTreeMap<_, _> = (listing.lines())
        .filter_map(|line| line.strip_prefix("#define ")?.split_once([' ', '(']))
        .filter(|(name, _)| PUBLIC.iter().any(|start| name.starts_with(start)))
        .filter(|(name, _)| !INTERNAL.iter().any(|start| name.starts_with(start)))
        .collect();
    ensure!(
        macros.len() > 150,
        "FreeRTOS has only {} macros",
        macros.len()
    );
    for (name, value) in macros {
        writeln!(source, "#ifndef {name}\n#error {name} is missing\n#endif")?;
        if value.trim_end_matches('U').parse::<u32>().is_ok() {
            writeln!(
                source,
                "_Static_assert({name} == {value}, \"{name} is not {value}\");"
            )?;
        }
    }
    let mut check = gcc(case, &[workspace::root()?.join("kage-m/include")])?;
    process::output(
        check
            .arg("-fsyntax-only")
            .arg(case.write("check.c", source)?),
    )
    .map(drop)
}
