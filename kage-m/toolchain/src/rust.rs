//! Gets assembly from `rustc`: for a program in Rust, and for the compiler's support routines.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ravelin_kage_hardener::RUSTC_FLAGS;
use ravelin_tool_firmware::THUMBV7EM;
use ravelin_tool_host::{files, process, progress, workspace};
use ravelin_tool_provision::RustTarget;
use serde_json::Value;

use super::compile::{self, Treatment};

const PROFILE: &[&str] = &[
    "inherits='release'",
    "lto='fat'",
    "panic='abort'",
    "debug=false",
    "incremental=false",
    // The standard library is built once, whatever the program's level is.
    "package.core.opt-level=2",
    "package.alloc.opt-level=2",
    "package.compiler_builtins.opt-level=2",
    // These routines stay outside link-time optimisation, so their assembly comes separately.
    "package.compiler_builtins.rustflags=['--emit=asm','-Clinker-plugin-lto=no']",
];

fn target_dir() -> Result<PathBuf> {
    Ok(workspace::output_dir()?.join("cargo-kage"))
}

fn cargo(manifest: &Path, optimize: &str) -> Result<Command> {
    let mut cargo = process::cargo();
    cargo.args([
        "rustc",
        "--profile=kage",
        "--message-format=json",
        "-Zprofile-rustflags",
    ]);
    cargo
        .arg("--manifest-path")
        .arg(manifest)
        .arg("--target-dir")
        .arg(target_dir()?);
    RustTarget::from_source(THUMBV7EM)?.apply(&mut cargo);
    let level = if optimize == "s" { "'s'" } else { optimize };
    let settings = PROFILE
        .iter()
        .map(|setting| (*setting).to_owned())
        .chain([format!("opt-level={level}")]);
    cargo.args(settings.map(|setting| format!("--config=profile.kage.{setting}")));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", RUSTC_FLAGS.join("\x1f"));
    Ok(cargo)
}

/// Runs Cargo, and returns the assembly file of the support routines.
fn build(mut cargo: Command) -> Result<PathBuf> {
    let output = progress::output(&mut cargo, "Building", "Rust for Kage-M")?;
    let mut routines = None;
    for message in serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .flatten()
    {
        let text = message["message"]["rendered"].as_str().unwrap_or_default();
        // Reserving r9 works on stable Rust, but draws a warning from every crate.
        if !text.contains("reserve-r9") {
            eprint!("{text}");
        }
        if message["target"]["name"] == "compiler_builtins" {
            routines = message["filenames"][0]
                .as_str()
                .map(PathBuf::from)
                .or(routines);
        }
    }
    ensure!(
        output.status.success(),
        "cargo failed:\n{}",
        process::last_lines(&String::from_utf8_lossy(&output.stderr), 20)
    );
    let library = routines.context("cargo did not build compiler_builtins")?;
    let stem = library.file_stem().unwrap_or_default().to_string_lossy();
    Ok(library
        .with_file_name(stem.trim_start_matches("lib"))
        .with_extension("s"))
}

fn assemble(path: &Path, treatment: Treatment) -> Result<PathBuf> {
    compile::assemble(&String::from_utf8_lossy(&files::read(path)?), treatment)
}

/// 64-bit division, double precision and the compiler's other support routines, hardened.
pub fn support_routines() -> Result<PathBuf> {
    let compiler = process::output(process::cargo().args(["--version", "--verbose"]))?;
    let settings = format!("routines {PROFILE:?}");
    let key = [&compiler, settings.as_bytes()];
    compile::cached_once(&key, "the compiler's support routines", |scratch| {
        let _lock = files::lock(
            &target_dir()?.join("lock"),
            "the hardened Rust's build directory",
        )?;
        let mut cargo = cargo(&compile::untrusted_dir()?.join("Cargo.toml"), "2")?;
        cargo.arg("--lib");
        let object = assemble(&build(cargo)?, Treatment::Hardened)
            .context("cannot harden compiler_builtins")?;
        files::write(scratch.join("out.o"), files::read(object)?)
    })
}

/// The program with all that it uses of its dependencies and `core`, then the support routines.
pub fn program(manifest: &Path, optimize: &str, treatment: Treatment) -> Result<[PathBuf; 2]> {
    process::status("Compiling", manifest.display());
    let _lock = files::lock(
        &target_dir()?.join("lock"),
        "the hardened Rust's build directory",
    )?;
    let name = files::fingerprint([manifest.as_os_str().as_encoded_bytes(), optimize.as_bytes()]);
    let assembly = target_dir()?.join(name).with_extension("s");
    let mut cargo = cargo(manifest, optimize)?;
    if manifest.with_file_name("src/main.rs").exists() {
        // The real link comes after hardening.
        cargo.args([
            "--bins",
            "--",
            "-Clinker=true",
            "-Clinker-flavor=ld",
            "-Zexport-executable-symbols",
        ]);
    } else {
        cargo.args(["--lib", "--crate-type=staticlib", "--"]);
    }
    let mut emit = std::ffi::OsString::from("--emit=asm=");
    emit.push(&assembly);
    cargo.arg(emit);
    let routines = build(cargo)?;
    let program = assemble(&assembly, treatment)
        .with_context(|| format!("cannot build {}", manifest.display()))?;
    Ok([program, assemble(&routines, treatment)?])
}
