//! The hardener and the scanner on compiler output that was not written for them: real libraries at
//! every optimisation level, and generated programs.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use ravelin_kage_hardener::{GCC_FLAGS, GCC_TARGET, harden};
use ravelin_scenarios::kage::{self, program};
use ravelin_scenarios::{Case, Context, Result, Scenario, ensure, scenario};
use ravelin_tool::provision::{Gcc, crate_source, freertos, system_program};
use ravelin_tool::{files, process, workspace};

use super::{BOARD, expect_same};

pub const SCENARIOS: &[Scenario] = &[
    scenario!(BOARD, freertos_hardens_at_every_level).slow(),
    scenario!(BOARD, littlefs_zlib_and_lz4_harden_at_every_level).slow(),
    scenario!(BOARD, bzip2_hardens_at_every_level).slow(),
    scenario!(BOARD, lua_hardens_at_every_level).slow(),
    scenario!(BOARD, generated_programs_compute_the_same_hardened).slow(),
];

const LEVELS: [&str; 6] = ["0", "g", "1", "s", "2", "3"];

/// Places code as the scanner expects it, after a stand-in for the trusted kernel.
const LINKER_SCRIPT: &str = "SECTIONS {
    .kage.kernel 0x08080000 : { *(.kernel) }
    .text . : { *(.text .text.*) }
    /DISCARD/ : { *(.ARM.exidx*) }
}";

fn gcc(case: &Case) -> Result<Command> {
    let mut gcc = process::command(Gcc::ArmBareMetal.path()?);
    gcc.args(GCC_TARGET).current_dir(case.dir());
    Ok(gcc)
}

fn c_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut found = files::walk(directory)?;
    found.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
    Ok(found)
}

/// Hardens and links every function of `sources`, with an empty one for each that they lack, and
/// scans the result.
fn harden_and_scan(case: &Case, sources: &[PathBuf], options: &[String]) -> Result<()> {
    let (compiler, mut join) = (gcc(case)?, gcc(case)?);
    for (index, source) in sources.iter().enumerate() {
        let mut compile = process::command(compiler.get_program());
        compile.args(GCC_TARGET).args(options).args(GCC_FLAGS);
        let assembly = process::text(compile.args(["-w", "-S", "-o", "-"]).arg(source))?;
        let hardened = harden(&assembly).with_context(|| source.display().to_string())?;
        join.arg(case.write(&format!("{index}.s"), hardened)?);
    }
    process::output(join.args(["-r", "-nostdlib", "-o", "library.o"]))?;
    let missing = process::text(
        Gcc::ArmBareMetal
            .tool("nm")?
            .arg("-uj")
            .arg(case.path("library.o")),
    )?;
    let mut stubs = String::new();
    let mut kernel = String::from(".section .kernel, \"ax\"\n.space 16\n");
    for name in missing.lines() {
        let text = if name.starts_with("kage_frame_") {
            &mut kernel
        } else {
            &mut stubs
        };
        writeln!(text, ".global {name}\n.thumb_func\n{name}: bx lr")?;
    }
    case.write("stubs.s", harden(&stubs)? + &kernel + ".p2align 4\n")?;
    case.write("link.ld", LINKER_SCRIPT)?;
    let arguments = [
        "-nostdlib",
        "-Tlink.ld",
        "-e0",
        "library.o",
        "stubs.s",
        "-o",
        "library.elf",
    ];
    process::output(gcc(case)?.args(arguments))?;
    Ok(ravelin_kage_scanner::scan(&files::read(
        case.path("library.elf"),
    )?)?)
}

fn at_every_level(case: &Case, sources: &[PathBuf], options: &[String]) -> Result<()> {
    ensure!(!sources.is_empty(), "the library has no C files");
    for level in LEVELS {
        for debug in ["-g", "-g0"] {
            let options = [options, &[format!("-O{level}"), debug.to_owned()]].concat();
            harden_and_scan(case, sources, &options)
                .with_context(|| format!("at -O{level} {debug}"))?;
        }
    }
    Ok(())
}

fn include(directory: &Path) -> String {
    format!("-I{}", directory.display())
}

fn freertos_hardens_at_every_level(case: &Case) -> Result<()> {
    let (root, ours) = (
        freertos::directory()?,
        workspace::root()?.join("kage-m/include"),
    );
    // Kage-M's port macros mask interrupts with calls, where FreeRTOS's use privileged instructions.
    let options = [
        include(&root.join("include")),
        include(&ours),
        include(&ours.join("default")),
        "-DconfigUSE_STATS_FORMATTING_FUNCTIONS".to_owned(),
    ];
    at_every_level(case, &freertos::CORE.map(|file| root.join(file)), &options)
}

fn littlefs_zlib_and_lz4_harden_at_every_level(case: &Case) -> Result<()> {
    let directory = kage::libraries(case, "2")?;
    let mut sources = c_files(&directory)?;
    sources.retain(|file| file.parent() != Some(&directory));
    at_every_level(case, &sources, &kage::OPTIONS.map(String::from))
}

fn bzip2_hardens_at_every_level(case: &Case) -> Result<()> {
    let root = crate_source("bzip2-sys", "0.1.13")?.join("bzip2-1.0.8");
    let names = ["blocksort", "bzlib", "compress", "decompress", "huffman"];
    at_every_level(
        case,
        &names.map(|name| root.join(name).with_extension("c")),
        &[],
    )
}

fn lua_hardens_at_every_level(case: &Case) -> Result<()> {
    let sources = c_files(&crate_source("lua-src", "547.0.0")?.join("lua-5.4.7"))?;
    at_every_level(case, &sources, &[])
}

/// Csmith's programs have no undefined behaviour, and each prints a checksum of its variables.
fn generated_programs_compute_the_same_hardened(case: &Case) -> Result<()> {
    let csmith = system_program("csmith", &["csmith", "libcsmith-dev"])?;
    let mut calls = String::new();
    for seed in 1..=24 {
        let mut generate = process::command(&csmith);
        generate.args([
            "--seed",
            &seed.to_string(),
            "--max-array-len-per-dim",
            "4",
            "--max-funcs",
            "5",
            "--no-argc",
        ]);
        let text = process::text(generate.current_dir(case.dir()))?;
        case.write(
            &format!("app/{seed}.c"),
            format!("#define main program_{seed}\n{text}\n"),
        )?;
        write!(calls, "PROGRAM({seed}) ")?;
    }
    case.write("app/programs.h", calls)?;
    case.write("app/main.c", files::read(program("generated/main.c")?)?)?;
    let run = |level: &str, native: bool| -> Result<String> {
        let flags = ["-w", "-I/usr/include/csmith"];
        let config = case.config(&format!(
            "build.optimize = '{level}'\nbuild.cflags = {flags:?}"
        ))?;
        let run = case
            .run()
            .flag("--app", case.path("app"))
            .flag("--config", config);
        Ok(run.args(native.then_some("--native")).succeed()?.stdout)
    };
    let expected = run("1", true)?;
    ensure!(
        expected.matches("checksum").count() >= 16,
        "too few programs ended:\n{expected}"
    );
    for level in ["0", "1", "s", "2", "3"] {
        expect_same(&format!("-O{level}"), &expected, &run(level, false)?)?;
    }
    Ok(())
}
