//! What the build accepts and refuses, and the check at boot.

use std::path::{Path, PathBuf};

use ravelin_scenarios::kage::program;
use ravelin_scenarios::{Case, Context, Result, Scenario, ensure, scenario};
use ravelin_tool::build::Elf;
use ravelin_tool::provision::Gcc;
use ravelin_tool::{files, process, workspace};

use super::{BOARD, example, finish, machine};

pub const SCENARIOS: &[Scenario] = &[
    scenario!(BOARD, scanner_refuses_an_image_for_each_rule),
    scenario!(BOARD, scanner_refuses_a_stack_pointer_that_drifts),
    scenario!(BOARD, scanner_refuses_an_exclusive_store_with_a_wrong_check),
    scenario!(
        BOARD,
        scanner_refuses_a_record_of_setjmp_that_outlives_its_frame
    ),
    scenario!(BOARD, scanner_reads_what_only_a_trusted_file_calls),
    scenario!(BOARD, unsupported_options_and_calls_are_named),
    scenario!(BOARD, makefile_builds_with_the_compiler_wrapper),
    scenario!(BOARD, changed_image_does_not_boot),
];

#[rustfmt::skip]
const RULES: &[(&str, &str)] = &[
    ("plain_store", "privileged store"),
    ("float_store", "privileged store"),
    ("unchecked_exclusive_store", "privileged store"),
    ("masks_interrupts", "privileged instruction"),
    ("writes_basepri", "privileged instruction"),
    ("hides_a_label", "stray label"),
    ("enters_a_gate_late", "branch into trusted code outside its API"),
    ("calls_as_the_kernel", "call that only the untrusted kernel may make"),
    ("unchecked_call", "unchecked indirect branch"),
    ("skips_a_check", "unchecked indirect branch"),
    ("returns_from_the_stack", "unchecked indirect branch or return"),
    ("returns_through_a_loaded_register", "misuse of the shadow stack"),
    ("saves_a_forged_address", "misuse of the shadow stack"),
    ("moves_the_shadow_stack", "misuse of the shadow stack"),
    ("returns_too_far", "misuse of the shadow stack"),
    ("pops_other_than_it_pushed", "misuse of the shadow stack"),
    ("unchecked_stack_pointer", "unchecked write to sp"),
    ("jumps_into_data", "path that leaves the hardened code"),
    ("uses_a_coprocessor", "unknown instruction"),
];

#[rustfmt::skip]
const DRIFTS: &[&str] = &[
    "subtracts", "subtracts_much", "adds_twelve_bits", "pops", "pops_high_registers", "pops_floats",
    "loads", "loads_pairs", "returns_lower", "returns_lower_from_a_frame",
    "recurses_without_the_shadow_stack", "recurses_with_large_frames", "changes_the_flags_in_between",
];

#[rustfmt::skip]
const WRONG_CHECKS: &[&str] = &[
    "other_offset", "other_base", "privileged_load", "load_replaces_the_base", "other_sum",
    "conditional_load", "skips_the_load",
];

/// Compiles `source` without the hardener.
fn unhardened(case: &Case, source: &Path) -> Result<PathBuf> {
    let object = case.path("unhardened.o");
    let mut gcc = Gcc::ArmBareMetal.strict()?;
    gcc.arg("-I").arg(program("refused")?);
    gcc.args(["-mcpu=cortex-m4", "-mfloat-abi=hard", "-c", "-o"]);
    process::output(gcc.arg(&object).arg(source))?;
    Ok(object)
}

fn scanner_refuses_a_stack_pointer_that_drifts(case: &Case) -> Result<()> {
    expect_findings(case, "refused/stack.s", "unchecked write to sp", DRIFTS)
}

fn scanner_refuses_an_exclusive_store_with_a_wrong_check(case: &Case) -> Result<()> {
    expect_findings(case, "refused/atomics.s", "privileged store", WRONG_CHECKS)
}

fn scanner_refuses_a_record_of_setjmp_that_outlives_its_frame(case: &Case) -> Result<()> {
    let expected = [
        "returns",
        "pops",
        "releases_on_one_path",
        "has_no_frame",
        "releases_its_callers",
    ];
    expect_findings(
        case,
        "refused/jumps.s",
        "misuse of the shadow stack",
        &expected,
    )
}

/// Expects exactly these functions of `source` to break `rule`.
fn expect_findings(case: &Case, source: &str, rule: &str, expected: &[&str]) -> Result<()> {
    let object = unhardened(case, &program(source)?)?;
    let build = case.build().flag("--app", object);
    let output = build.refuse("the scanner refuses the image")?;
    let findings = (output.stderr.lines()).filter(|line| line.contains(rule));
    let mut functions: Vec<_> = findings.filter_map(|line| line.split('`').nth(1)).collect();
    functions.dedup();
    output.check(functions == expected, format_args!("expected {expected:?}"))
}

fn scanner_reads_what_only_a_trusted_file_calls(case: &Case) -> Result<()> {
    case.write("app/board.toml", "build.trusted = ['hal.c']")?;
    case.write("app/main.c", "void hal(void); int main(void) { hal(); }")?;
    case.write(
        "app/hal.c",
        "void set(int *); int word; void hal(void) { set(&word); }",
    )?;
    let source = case.write(
        "set.c",
        "void set(int *word); void set(int *word) { *word = 1; }",
    )?;
    let mut archiver = Gcc::ArmBareMetal.tool("ar")?;
    archiver.arg("rcs").arg(case.path("app/libset.a"));
    process::output(archiver.arg(unhardened(case, &source)?))?;
    let build = case.build().flag("--app", case.path("app"));
    build.refuse("privileged store")?.expect_stderr("in `set`")
}

fn scanner_refuses_an_image_for_each_rule(case: &Case) -> Result<()> {
    let object = unhardened(case, &program("refused/rules.s")?)?;
    let invocation = case.build().flag("--app", object);
    let elf = invocation.dir().join("ravelin.elf");
    let output = invocation.refuse("the scanner refuses the image")?;
    for (function, rule) in RULES {
        let found = (output.stderr.lines())
            .any(|line| line.contains(rule) && line.ends_with(&format!("`{function}`")));
        output.check(found, format_args!("expected `{rule}` in {function}"))?;
    }
    output.check(!elf.exists(), "a refused image must not be left to flash")
}

fn unsupported_options_and_calls_are_named(case: &Case) -> Result<()> {
    for (index, (config, body, message)) in [
        (
            "#define configUSE_CO_ROUTINES 1",
            "",
            "does not support configUSE_CO_ROUTINES",
        ),
        (
            "#define configMAX_PRIORITIES 65",
            "",
            "configMAX_PRIORITIES above 64",
        ),
        (
            "#define traceENTER_vTaskDelay(ticks)",
            "",
            "does not support traceENTER_vTaskDelay",
        ),
        ("", "vTaskEndScheduler();", "vTaskEndScheduler"),
        (
            "",
            "extern long time(void *); time(0);",
            "undefined reference to `_gettimeofday'",
        ),
        (
            "",
            r#"__asm__(".inst 0x6001");"#,
            "in function `main`: `.inst 0x6001` is not an instruction",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        case.write(&format!("{index}/FreeRTOSConfig.h"), config)?;
        case.write(
            &format!("{index}/main.c"),
            format!("#include \"task.h\"\nint main(void) {{ {body} }}"),
        )?;
        case.build()
            .flag("--app", case.path(&index.to_string()))
            .refuse(message)?;
    }
    case.write("empty/notes.txt", "")?;
    case.build()
        .flag("--app", case.path("empty"))
        .refuse("holds no program")
        .map(drop)
}

pub fn wrapper() -> Result<PathBuf> {
    process::output(process::cargo().args(["build", "--package=ravelin-kage-hardener"]))?;
    Ok(workspace::output_dir()?
        .with_file_name("debug")
        .join("kage-cc"))
}

fn makefile_builds_with_the_compiler_wrapper(case: &Case) -> Result<()> {
    case.write("Makefile", files::read(program("makefile/Makefile")?)?)?;
    case.write("main.c", files::read(example("hello/main.c")?)?)?;
    let mut make = process::command(ravelin_tool::provision::system_program("make", &["make"])?);
    make.env("WRAPPER", wrapper()?)
        .env("GCC", Gcc::ArmBareMetal.path()?);
    make.env("KAGE", workspace::root()?.join("kage-m"))
        .current_dir(case.dir());
    process::output(&mut make)?;
    ensure!(
        files::read(case.path("main.d"))?.starts_with(b"main.o:"),
        "the dependency file names another target"
    );
    case.run()
        .flag("--app", case.path("program.o"))
        .succeed()?
        .expect_stdout("tick 200: 2200 hundredths")
}

fn changed_image_does_not_boot(case: &Case) -> Result<()> {
    let invocation = case.build();
    let (elf, image) = (
        invocation.dir().join("ravelin.elf"),
        invocation.dir().join("ravelin.img"),
    );
    invocation.succeed()?.expect_stdout("trusted kernel")?;
    let (status, console) = finish(machine(case, &elf)?)?;
    ensure!(
        status == 0 && console.contains("hundredths"),
        "the unchanged image gave {status}:\n{console}"
    );

    // With the option byte BFB2, the boot ROM starts a second bank whose first word points to RAM.
    let kernel = Elf::read(elf.with_file_name("kernel.elf"))?.to_binary()?.1;
    ensure!(
        kernel.starts_with(&[0; 4]),
        "the kernel could boot without the loader"
    );

    let (original, image) = (files::read(&elf)?, files::read(image)?);
    let find = |bytes: &[u8]| {
        original
            .windows(bytes.len())
            .position(|window| window == bytes)
            .context("not in the ELF")
    };
    // The manifest, the kernel, and the program's constants.
    for offset in [
        find(&image[..128])? + 100,
        find(&image[4096..4160])?,
        find(b"hundredths")?,
    ] {
        let mut changed = original.clone();
        changed[offset] ^= 1;
        let (status, console) = finish(machine(case, &case.write("changed.elf", changed)?)?)?;
        ensure!(
            status == 125 && console.starts_with("ravelin: image refused"),
            "a changed image gave {status}:\n{console}"
        );
    }
    Ok(())
}
