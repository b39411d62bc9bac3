//! The C library: Debian's newlib, hardened from its source.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use ravelin_kage_hardener::GCC_FLAGS;
use ravelin_tool_host::{files, process};
use ravelin_tool_provision::{Gcc, cached, debian, system_program};

use super::compile::{self, Treatment, gcc};

/// The parts of newlib that need no operating system.
#[rustfmt::skip]
const DIRECTORIES: [&str; 15] = [
    "libc/ctype", "libc/errno", "libc/locale", "libc/misc", "libc/reent", "libc/search", "libc/signal",
    "libc/stdio", "libc/stdlib", "libc/string", "libc/syscalls", "libc/time",
    "libm/common", "libm/complex", "libm/math",
];

/// How the names of the files to leave out begin.
#[rustfmt::skip]
const LEFT_OUT: &[&str] = &[
    // For options that are off.
    "nano-", "lock.", "fstat64r.", "lseek64r.", "open64r.", "stat64r.",
    // Kage-M has its own allocator and start-up code.
    "calloc.", "malign.", "malloc.", "mlock.", "msize.", "mstats.", "mtrim.", "realloc.", "valloc.", "init.", "fini.",
    // A database in files.
    "hash", "ndbm.",
];

/// Where newlib departs from the C standard: the files, a text in each, and its replacement.
#[rustfmt::skip]
const CORRECTIONS: &[(&[&str], &str, &str)] = &[
    // `0x` is a prefix only if a digit follows.
    (
        &["stdlib/strtol", "stdlib/strtoll", "stdlib/strtoul", "stdlib/strtoull", "stdlib/strtoimax", "stdlib/strtoumax"],
        "*s == 'X')",
        "*s == 'X') && isxdigit((unsigned char) s[1])",
    ),
    (
        &["stdlib/wcstol", "stdlib/wcstoll", "stdlib/wcstoul", "stdlib/wcstoull", "stdlib/wcstoimax", "stdlib/wcstoumax"],
        "*s == L'X')",
        "*s == L'X') && iswxdigit(s[1])",
    ),
    // `%lc` and `%ls` take wide characters in the C locale too.
    (&["stdio/vfprintf"], "#ifdef _MB_CAPABLE\n\t\t\tif (ch == ", "#if 1\n\t\t\tif (ch == "),
];

/// What Kage-M adds to GCC's options for it. With built-in functions, `memchr` could call itself.
const OPTIONS: &[&str] = &[
    "-O2",
    "-g1",
    "-fno-builtin",
    "-ffunction-sections",
    "-fdata-sections",
    "-w",
    "-D_LIBC",
];

/// Debian's package of newlib's source is the same for every architecture.
const ANY_ARCHITECTURE: &str = "arm64";

/// The hardened library, with its mathematics, as one archive.
pub fn hardened() -> Result<PathBuf> {
    let assembly = assembly()?;
    let key = [b"newlib", assembly.as_os_str().as_encoded_bytes()];
    compile::cached_once(&key, "the hardened C library", |scratch| {
        let objects = in_parallel(&files::walk(&assembly)?, |file| {
            let object = scratch
                .join(file.file_name().unwrap_or_default())
                .with_extension("o");
            let text = String::from_utf8_lossy(&files::read(file)?).into_owned();
            compile::assemble_to(&object, &text, Treatment::Hardened)
                .with_context(|| format!("cannot harden {}", file.display()))?;
            Ok(object)
        })?;
        let mut archiver = Gcc::ArmBareMetal.tool("ar")?;
        process::output(
            archiver
                .arg("rcsD")
                .arg(scratch.join("out.o"))
                .args(objects),
        )
        .map(drop)
    })
}

/// The root of the unpacked and corrected source.
fn source() -> Result<PathBuf> {
    let archives = debian(ANY_ARCHITECTURE, &["newlib-source"])?.file("usr/src/newlib")?;
    let archive = files::walk(archives)?
        .pop()
        .context("newlib-source holds no archive")?;
    let key = files::fingerprint([format!("{archive:?} {CORRECTIONS:?}")]);
    let name = format!("newlib-source-{key}");
    cached(&name, "newlib's source", |directory| {
        system_program("xz", &["xz-utils"])?;
        let mut tar = process::command("tar");
        tar.args([
            "--extract",
            "--no-same-owner",
            "--strip-components=2",
            "--file",
        ])
        .arg(&archive);
        tar.args(["--wildcards", "*/newlib/libc", "*/newlib/libm"]);
        process::output(tar.current_dir(directory))?;
        correct(directory)
    })
}

fn correct(source: &Path) -> Result<()> {
    for (names, wrong, right) in CORRECTIONS {
        for name in *names {
            let path = source.join(format!("libc/{name}.c"));
            let text = String::from_utf8_lossy(&files::read(&path)?).into_owned();
            ensure!(
                text.contains(wrong),
                "newlib's {name}.c has changed, and Kage-M's correction no longer applies to it"
            );
            files::write(&path, text.replace(wrong, right))?;
        }
    }
    Ok(())
}

/// The files that newlib's own build lists, as paths from the root of `source`.
fn source_files(source: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for directory in DIRECTORIES {
        let list = fs::read_to_string(source.join(directory).join("Makefile.inc"))?;
        let names = list
            .split_whitespace()
            .filter_map(|word| word.strip_prefix("%D%/"));
        let wanted = names.filter(|name| {
            name.ends_with(".c")
                && !name.contains('$')
                && !LEFT_OUT.iter().any(|start| name.starts_with(start))
        });
        found.extend(wanted.map(|name| Path::new(directory).join(name)));
    }
    found.sort();
    found.dedup();
    Ok(found)
}

/// A directory of GCC's output for each file. It outlives changes to the hardener.
fn assembly() -> Result<PathBuf> {
    let (source, headers) = (source()?, compile::untrusted_dir()?.join("newlib"));
    let settings = format!("{source:?} {DIRECTORIES:?} {LEFT_OUT:?} {OPTIONS:?} {GCC_FLAGS:?}");
    let mut key: Vec<_> = files::walk(&headers)?
        .iter()
        .map(files::read)
        .collect::<Result<_>>()?;
    key.extend([
        settings.into_bytes(),
        process::output(gcc()?.arg("--version"))?,
    ]);
    let name = format!("newlib-assembly-{}", files::fingerprint(key));
    cached(
        &name,
        "the C library, which takes about a minute",
        |directory| {
            let compile = |file: &PathBuf| {
                let mut gcc = gcc()?;
                gcc.args(OPTIONS)
                    .args(GCC_FLAGS)
                    .arg("-isystem")
                    .arg(&headers);
                gcc.args([
                    "-isystem",
                    "libc/machine/arm",
                    "-isystem",
                    "libc/include",
                    "-Ilibm/common",
                ]);
                if file.starts_with("libm/common") {
                    gcc.args(["-fbuiltin", "-fno-math-errno"]);
                }
                // The builder's paths stay out of the image.
                gcc.arg(format!("-fdebug-prefix-map={}=newlib", source.display()));
                let name = file.with_extension("s").to_string_lossy().replace('/', "-");
                gcc.arg("-S").arg(file).arg("-o").arg(directory.join(name));
                process::output(gcc.current_dir(&source))
            };
            in_parallel(&source_files(&source)?, compile).map(drop)
        },
    )
}

/// Applies `work` to every item, on all cores. The results are in the items' order.
fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let worker = || -> Result<Vec<(usize, R)>> {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let mine = indices.take_while(|index| *index < items.len());
        let results = mine.map(|index| Ok((index, work(&items[index])?)));
        // A failure ends the other workers too.
        results
            .collect::<Result<_>>()
            .inspect_err(|_| next.store(items.len(), Ordering::Relaxed))
    };
    let mut results = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(worker)).collect();
        let mut results = Vec::new();
        for worker in workers {
            results.extend(worker.join().map_err(|_| anyhow!("a worker panicked"))??);
        }
        Ok::<_, anyhow::Error>(results)
    })?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
