//! Turns C, C++ and assembly into objects, hardened or not, and keeps them for the next build.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use ravelin_kage_hardener::{CXX_EXTENSIONS, CXX_FLAGS, GCC_FLAGS, GCC_TARGET};
use ravelin_tool_host::interrupt::Temporary;
use ravelin_tool_host::{files, process, workspace};
use ravelin_tool_provision::Gcc;

use super::sources::has_extension;

/// What happens between the compiler and the assembler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// Given a shadow stack, unprivileged stores and checked indirect calls.
    Hardened,
    /// Hardened, but for its privileged stores and instructions.
    Trusted,
    /// For `--native`.
    Plain,
}

/// GCC, with one program's options.
#[derive(Clone)]
pub struct Compiler {
    options: Vec<OsString>,
}

/// GCC, set to this processor.
pub fn gcc() -> Result<Command> {
    // Finding it runs it, which would double the cost of a small file.
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    let path = PATH
        .get()
        .cloned()
        .map_or_else(|| Gcc::ArmBareMetal.path(), Ok)?;
    let mut gcc = process::command(PATH.get_or_init(|| path));
    gcc.args(GCC_TARGET);
    Ok(gcc)
}

/// `kage-m/untrusted`.
pub fn untrusted_dir() -> Result<PathBuf> {
    workspace::package_dir("ravelin-kage")
}

/// Kage-M's headers, then its default FreeRTOSConfig.h.
pub fn include_dirs() -> Result<[PathBuf; 2]> {
    let include = untrusted_dir()?.join("include");
    Ok([include.clone(), include.join("default")])
}

/// The C files of one part of the untrusted runtime: `kernel`, `libc` or `system`.
pub fn runtime_files(part: &str) -> Result<Vec<PathBuf>> {
    let mut found = files::walk(untrusted_dir()?.join(part))?;
    found.retain(|file| has_extension(file, &["c"]));
    Ok(found)
}

/// Names the tools, so that a new compiler or hardener does not meet old objects.
fn tools() -> Result<&'static str> {
    static TOOLS: OnceLock<String> = OnceLock::new();
    if TOOLS.get().is_none() {
        let mut hardener =
            files::walk(workspace::package_dir("ravelin-kage-hardener")?.join("src"))?;
        hardener.push(workspace::package_dir("ravelin-kage-abi")?.join("src/lib.rs"));
        let mut parts: Vec<_> = hardener.iter().map(files::read).collect::<Result<_>>()?;
        parts.push(process::output(gcc()?.arg("--version"))?);
        return Ok(TOOLS.get_or_init(|| files::fingerprint(parts)));
    }
    Ok(TOOLS.get().map_or("", String::as_str))
}

/// The object for `key`. If there is none, `make` is given a directory to leave `out.o` in.
fn cached(key: &[&[u8]], make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let directory = workspace::output_dir()?.join("kage-objects").join(tools()?);
    let object = directory.join(files::fingerprint(key)).with_extension("o");
    if !object.exists() {
        let scratch = Temporary::new(tempfile::tempdir)?;
        make(scratch.path())?;
        files::write(&object, files::read(scratch.path().join("out.o"))?)?;
    }
    Ok(object)
}

/// [`cached`], for slow work that only one of several builds should do.
pub(crate) fn cached_once(
    key: &[&[u8]],
    subject: &str,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let lock = workspace::output_dir()?
        .join("kage-objects")
        .join(files::fingerprint(key));
    let _lock = files::lock(&lock.with_extension("lock"), subject)?;
    cached(key, |scratch| {
        process::status("Preparing", subject);
        make(scratch)
    })
}

/// Assembles text into `object`, and leaves what was assembled beside it.
pub(crate) fn assemble_to(object: &Path, assembly: &str, treatment: Treatment) -> Result<()> {
    let text = match treatment {
        Treatment::Hardened => ravelin_kage_hardener::harden(assembly)?,
        Treatment::Trusted => ravelin_kage_hardener::harden_trusted(assembly)?,
        Treatment::Plain => assembly.to_owned(),
    };
    let source = object.with_extension("s");
    std::fs::write(&source, text)?;
    let mut gcc = gcc()?;
    gcc.arg("-c").arg(source.file_name().unwrap_or_default());
    process::output(gcc.current_dir(files::directory_of(object))).map(drop)
}

/// Assembles text, such as `rustc`'s.
pub fn assemble(assembly: &str, treatment: Treatment) -> Result<PathBuf> {
    let key = [assembly.as_bytes(), &[treatment as u8]];
    cached(&key, |scratch| {
        assemble_to(&scratch.join("out.o"), assembly, treatment)
    })
}

impl Compiler {
    /// GCC at the level `optimize`, such as `2` or `s`, with these directories of headers.
    pub fn new(optimize: &str, includes: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut this = Self {
            options: Vec::new(),
        }
        .with([
            &format!("-O{optimize}"),
            "-g",
            "-ffunction-sections",
            "-fdata-sections",
            // So that a square root is one instruction.
            "-fno-math-errno",
            "-DCMSIS_NVIC_VIRTUAL",
        ]);
        this.options.extend(
            includes
                .into_iter()
                .flat_map(|directory| ["-I".into(), directory.into()]),
        );
        this
    }

    /// The same compiler, with more options.
    pub fn with(&self, options: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let mut this = self.clone();
        this.options.extend(options.into_iter().map(Into::into));
        this
    }

    /// The object of a file of C, C++ or assembly.
    pub fn compile(&self, source: &Path, treatment: Treatment) -> Result<PathBuf> {
        self.try_compile(source, treatment)
            .with_context(|| format!("cannot build {}", source.display()))
    }

    fn try_compile(&self, source: &Path, treatment: Treatment) -> Result<PathBuf> {
        if has_extension(source, &["s"]) {
            return assemble(&String::from_utf8_lossy(&files::read(source)?), treatment);
        }
        let command = || -> Result<Command> {
            let mut gcc = gcc()?;
            gcc.args(&self.options)
                .args(if treatment == Treatment::Plain {
                    &[]
                } else {
                    GCC_FLAGS
                });
            if has_extension(source, CXX_EXTENSIONS) {
                gcc.args(CXX_FLAGS);
            }
            gcc.arg(source);
            Ok(gcc)
        };
        let expanded = process::output(command()?.arg("-E"))?;
        if has_extension(source, &["S"]) {
            return assemble(&String::from_utf8_lossy(&expanded), treatment);
        }
        // Include paths matter only through the text that they bring in.
        let options = self
            .options
            .iter()
            .filter(|option| !Path::new(option).is_absolute());
        let language = source.extension();
        let options = format!(
            "{treatment:?} {language:?} {:?}",
            options.collect::<Vec<_>>()
        );
        let without_directory = expanded
            .splitn(3, |byte| *byte == b'\n')
            .last()
            .unwrap_or_default();
        cached(&[without_directory, options.as_bytes()], |scratch| {
            let output = command()?.args(["-S", "-o", "-"]).output()?;
            std::io::stderr().write_all(&output.stderr)?;
            ensure!(output.status.success(), "the compiler failed");
            assemble_to(
                &scratch.join("out.o"),
                &String::from_utf8_lossy(&output.stdout),
                treatment,
            )
        })
    }

    /// Refuses the trace macros that are too many for a header to test one by one.
    pub fn check_trace_macros(&self) -> Result<()> {
        let mut gcc = gcc()?;
        gcc.args(&self.options).args(["-E", "-dM"]);
        let macros = process::text(gcc.arg(include_dirs()?[0].join("FreeRTOS.h")))?;
        let mut names = macros
            .lines()
            .filter_map(|line| line.split([' ', '(']).nth(1));
        match names.find(|name| name.starts_with("traceENTER_") || name.starts_with("traceRETURN_"))
        {
            Some(name) => bail!(
                "Kage-M does not support {name}, or any traceENTER_* or traceRETURN_* macro: \
                 remove them from FreeRTOSConfig.h"
            ),
            None => Ok(()),
        }
    }

    /// Compiles one part of the untrusted runtime as a whole. The program may replace any of its
    /// functions, so they are all weak.
    pub fn runtime(&self, part: &str, treatment: Treatment) -> Result<PathBuf> {
        let names = runtime_files(part)?
            .into_iter()
            .filter_map(|file| Some(file.file_name()?.to_str()?.to_owned()));
        let whole = workspace::output_dir()?.join(format!("kage-objects/{part}.c"));
        files::write(
            &whole,
            names
                .map(|name| format!("#include \"{part}/{name}\"\n"))
                .collect::<String>(),
        )?;
        let mut compiler = self.with([OsString::from("-iquote"), untrusted_dir()?.into()]);
        if part == "libc" {
            // GCC would turn the loop in memset into a call to memset.
            compiler = compiler.with(["-fno-builtin", "-fno-tree-loop-distribute-patterns"]);
        }
        let object = compiler.compile(&whole, treatment)?;
        cached(
            &[b"weak", object.as_os_str().as_encoded_bytes()],
            |scratch| {
                let mut objcopy = Gcc::ArmBareMetal.tool("objcopy")?;
                let defined = process::text(
                    Gcc::ArmBareMetal
                        .tool("nm")?
                        .args(["-gj", "--defined-only"])
                        .arg(&object),
                )?;
                objcopy.args(
                    defined
                        .lines()
                        .map(|name| format!("--weaken-symbol={name}")),
                );
                process::output(objcopy.arg(&object).arg(scratch.join("out.o"))).map(drop)
            },
        )
    }
}
