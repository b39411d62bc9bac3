//! Rust's cross targets: from rustup, or else built from the standard library's source.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use ravelin_tool_host::files;
use ravelin_tool_host::process::{self, status, which};

use super::{cache_dir, cached};

const LIBRARY: &str = "lib/rustlib/src/rust/library";

/// A target that Cargo can build for.
#[derive(Clone, Debug)]
pub struct RustTarget {
    triple: String,
    source: Option<PathBuf>,
}

/// Makes the target `triple` available.
pub fn rust_target(triple: &str) -> Result<RustTarget> {
    let libraries = sysroot()?.join("lib/rustlib").join(triple).join("lib");
    // Cached source means that rustup has failed here before: stay off the network.
    let rustup_failed = cache_dir()?.join(source_item()?).exists();
    if libraries.exists() || (!rustup_failed && rustup_add("target", triple) && libraries.exists())
    {
        return Ok(RustTarget {
            triple: triple.to_owned(),
            source: None,
        });
    }
    RustTarget::from_source(triple)
        .with_context(|| format!("the Rust target is missing: run `rustup target add {triple}`"))
}

/// The standard library's source: the directory that holds `core`.
pub fn rust_source() -> Result<PathBuf> {
    let installed = sysroot()?.join(LIBRARY);
    let item = source_item()?;
    let rustup_failed = cache_dir()?.join(&item).exists();
    if installed.exists()
        || (!rustup_failed && rustup_add("component", "rust-src") && installed.exists())
    {
        return Ok(installed);
    }
    let directory = cached(
        &item,
        "the source of Rust's standard library",
        |directory| {
            let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(which);
            let conda =
                conda.context("run `rustup component add rust-src`, or install micromamba")?;
            let mut create = process::command(conda);
            create
                .args([
                    "create",
                    "--yes",
                    "--no-deps",
                    "--override-channels",
                    "--channel=conda-forge",
                ])
                .arg("--prefix")
                .arg(directory.join("prefix"))
                .arg(format!("rust-src={}", version()?));
            process::output(&mut create).map(drop)
        },
    )?;
    Ok(directory.join("prefix").join(LIBRARY))
}

impl RustTarget {
    /// A target whose standard library is always rebuilt, with the flags of the code that uses it.
    pub fn from_source(triple: &str) -> Result<Self> {
        Ok(Self {
            triple: triple.to_owned(),
            source: Some(rust_source()?),
        })
    }

    /// The standard library's source, if it is being rebuilt.
    pub fn source(&self) -> Option<&PathBuf> {
        self.source.as_ref()
    }

    /// Adds this target to a Cargo command that already has its verb.
    pub fn apply(&self, cargo: &mut Command) {
        cargo.args(["--target", &self.triple]);
        if let Some(source) = &self.source {
            let crates = if self.triple.contains("-linux-") {
                "std,panic_abort"
            } else {
                "core,alloc"
            };
            cargo
                .arg(format!("-Zbuild-std={crates}"))
                .env("RUSTC_BOOTSTRAP", "1")
                .env("__CARGO_TESTS_ONLY_SRC_ROOT", source);
        }
    }
}

fn rustup_add(kind: &str, name: &str) -> bool {
    let Some(rustup) = which("rustup") else {
        return false;
    };
    // Two rustups at once can damage a toolchain.
    let _lock = cache_dir().and_then(|cache| files::lock(&cache.join(".locks/rustup"), "rustup"));
    status(
        "Installing",
        format_args!("the Rust {kind} {name} with rustup"),
    );
    let added = process::output(Command::new(rustup).args([kind, "add", name])).is_ok();
    if !added {
        status("Skipping", "rustup, which cannot download it");
    }
    added
}

/// Where `rust-src` lies if it is installed, and what rustc calls that directory if it is not.
pub fn rust_source_names() -> Result<(PathBuf, String)> {
    let commit = version_field("commit-hash: ").unwrap_or("unknown");
    Ok((sysroot()?.join(LIBRARY), format!("/rustc/{commit}/library")))
}

/// What rustc prints for `argument`. Every firmware build asks, so the answer is kept.
fn ask_once(answer: &'static OnceLock<String>, argument: &str) -> Result<&'static str> {
    if let Some(text) = answer.get() {
        return Ok(text);
    }
    let text = process::text(Command::new("rustc").arg(argument))?;
    Ok(answer.get_or_init(|| text))
}

fn sysroot() -> Result<&'static Path> {
    static SYSROOT: OnceLock<String> = OnceLock::new();
    ask_once(&SYSROOT, "--print=sysroot").map(Path::new)
}

fn version_field(label: &str) -> Result<&'static str> {
    static BANNER: OnceLock<String> = OnceLock::new();
    let mut lines = ask_once(&BANNER, "-vV")?.lines();
    let field = lines.find_map(|line| line.strip_prefix(label));
    field.with_context(|| format!("`rustc -vV` printed no `{label}`"))
}

fn version() -> Result<&'static str> {
    version_field("release: ")
}

fn source_item() -> Result<String> {
    Ok(format!("rust-src-{}", version()?))
}
