//! Outside a checkout, the loader, the TEE and the rest come from wherever the user's own
//! dependencies on Ravelin do, so that all of an image is of one release.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Metadata, Package};
use crate::interrupt::Temporary;
use crate::{files, process};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The directory of Ravelin's package `name`, given those of them that the workspace uses.
pub fn find(name: &str, used: &[&Package], output: &Path) -> Result<Option<PathBuf>> {
    let Some(first) = used.first() else {
        return Ok(None);
    };
    for package in used {
        ensure!(
            package.version == VERSION,
            "this tool is version {VERSION}, but the workspace uses {} {}: install the tool of that version",
            package.name,
            package.version
        );
        ensure!(
            package.source == first.source,
            "{} comes from {}, but {} from {}: take all of Ravelin from one place",
            first.name,
            first.source.as_deref().unwrap_or("a path"),
            package.name,
            package.source.as_deref().unwrap_or("a path")
        );
    }
    let Some(source) = first.source.as_ref().filter(|url| !url.starts_with("git+")) else {
        // A path or a git URL leads into a whole checkout.
        return Ok(Metadata::query(Some(&first.manifest_path), false)?.package_dir(name));
    };
    let key = files::fingerprint([
        first.manifest_path.as_os_str().as_encoded_bytes(),
        VERSION.as_bytes(),
    ]);
    let parent = output.join("packages").join(key);
    let _lock = files::lock(&parent.join("lock"), "Ravelin's unpacked packages")?;
    if !parent.join(name).exists() {
        process::status("Unpacking", format_args!("{name} v{VERSION}"));
        unpack(name, source.trim_start_matches("registry+"), &parent).with_context(|| {
            format!("cannot get {name} {VERSION} from where {} came", first.name)
        })?;
    }
    Ok(Some(parent.join(name)))
}

/// Uses `cargo vendor`, since `cargo metadata` leaves out a dependency that has no library.
fn unpack(name: &str, index: &str, parent: &Path) -> Result<()> {
    let scratch = Temporary::new(|| tempfile::tempdir_in(parent))?;
    let (manifest, vendor) = (
        scratch.path().join("Cargo.toml"),
        scratch.path().join("vendor"),
    );
    let [key, index] = [name, index].map(toml::Value::from);
    let text = format!(
        "[package]\nname = 'download'\nedition = '2024'\n[workspace]\n[dependencies]\n\
         {key} = {{ version = '={VERSION}', registry-index = {index} }}\n"
    );
    files::write(&manifest, text)?;
    files::write(scratch.path().join("src/lib.rs"), "")?;
    let mut cargo = process::cargo();
    cargo.args(["vendor", "--respect-source-config", "--manifest-path"]);
    process::output(cargo.args([&manifest, &vendor]))?;

    // Otherwise Cargo takes it for a stray member of the user's workspace.
    let manifest = vendor.join(name).join("Cargo.toml");
    let text = [&files::read(&manifest)?[..], b"\n[workspace]\n"].concat();
    files::write(manifest, text)?;
    Ok(std::fs::rename(vendor.join(name), parent.join(name))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(used: &[(&str, &str)]) -> String {
        let package = |&(version, source): &(&str, &str)| Package {
            name: "ravelin-hal".to_owned(),
            version: version.to_owned(),
            manifest_path: PathBuf::new(),
            source: Some(source.to_owned()),
            publish: None,
        };
        let used: Vec<_> = used.iter().map(package).collect();
        let result = find("ravelin-tee", &Vec::from_iter(&used), Path::new(""));
        result.unwrap_err().to_string()
    }

    #[test]
    fn crates_of_another_release_are_refused() {
        assert!(refusal(&[("0.0.1", "git+a")]).contains("install the tool of that version"));
    }

    #[test]
    fn crates_from_two_places_are_refused() {
        assert!(refusal(&[(VERSION, "git+a"), (VERSION, "git+b")]).contains("from one place"));
    }
}
