//! The sources of published crates, such as the one that carries FreeRTOS.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ravelin_tool_host::files;
use ravelin_tool_host::interrupt::Temporary;
use ravelin_tool_host::workspace::Metadata;

use super::cached;

/// The unpacked files of exactly `version` of the crate `name`.
pub fn crate_source(name: &str, version: &str) -> Result<PathBuf> {
    let subject = format!("the crate {name} {version}");
    cached(&format!("crate-{name}-{version}"), &subject, |directory| {
        let project = Temporary::new(tempfile::tempdir)?;
        let manifest = project.path().join("Cargo.toml");
        let text = format!(
            "[package]\nname = 'download'\nedition = '2024'\n[workspace]\n[dependencies]\n\
             {name} = {{ version = '={version}', default-features = false }}\n"
        );
        files::write(&manifest, text)?;
        files::write(project.path().join("src/lib.rs"), "")?;
        let source = Metadata::query(Some(&manifest), true)?
            .package_dir(name)
            .context("Cargo did not download it")?;
        for file in files::walk(&source)? {
            files::write(
                directory.join(file.strip_prefix(&source)?),
                files::read(&file)?,
            )?;
        }
        Ok(())
    })
}
