//! Packages the checkout into a directory from which Cargo takes it as it would from a registry.

use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use flate2::read::GzDecoder;
use ravelin_tool_host::process::{self, status};
use ravelin_tool_host::{files, workspace};
use sha2::{Digest, Sha256};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The checkout's packages, less those with `publish = false`.
pub fn published() -> Result<Vec<&'static str>> {
    let packages = workspace::current()?.packages.iter();
    let kept = packages.filter(|package| package.publish != Some(Vec::new()));
    Ok(kept.map(|package| package.name.as_str()).collect())
}

/// Fills `out` with the .crate files, and with `source/`, where they and all their dependencies are
/// unpacked. Returns the file that tells Cargo to use that.
pub fn write_registry(out: &Path, verify: bool) -> Result<PathBuf> {
    let (root, out) = (workspace::checkout()?, path::absolute(out)?);
    files::create_dir(&out)?;
    ensure!(
        out.read_dir()?.next().is_none(),
        "{} is not empty: give --out a new directory",
        out.display()
    );
    let (names, source) = (published()?, out.join("source"));
    status("Copying", "the dependencies");
    let mut vendor = process::cargo();
    vendor.args(["vendor", "--respect-source-config", "--versioned-dirs"]);
    process::output(vendor.arg(&source).current_dir(root))?;

    status("Packaging", format_args!("{} crates", names.len()));
    let build = workspace::output_dir()?.join("cargo-package");
    let _lock = files::lock(&build.join("lock"), "the packages' directory")?;
    let mut package = process::cargo();
    package
        .args(["package", "--allow-dirty", "--offline", "--target-dir"])
        .arg(&build);
    package.args(names.iter().map(|name| format!("--package={name}")));
    process::output(
        package
            .args((!verify).then_some("--no-verify"))
            .current_dir(root),
    )?;

    for name in names {
        let stem = format!("{name}-{VERSION}");
        let bytes = files::read(build.join(format!("package/{stem}.crate")))?;
        tar::Archive::new(GzDecoder::new(&bytes[..])).unpack(&source)?;
        // The lock files inside the packages hold this sum.
        let sums = format!(
            r#"{{"files":{{}},"package":"{:x}"}}"#,
            Sha256::digest(&bytes)
        );
        files::write(source.join(&stem).join(".cargo-checksum.json"), sums)?;
        files::write(out.join(format!("{stem}.crate")), bytes)?;
    }
    let directory = toml::Value::from(&*source.to_string_lossy());
    let text = format!(
        "[source.crates-io]\nreplace-with = \"ravelin\"\n\n[source.ravelin]\ndirectory = {directory}\n"
    );
    files::write(out.join("config.toml"), text)?;
    Ok(out.join("config.toml"))
}
