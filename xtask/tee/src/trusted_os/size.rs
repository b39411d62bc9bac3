//! The trusted OS and our trusted apps, for `size`.

use std::path::Path;

use anyhow::Result;
use ravelin_tool_firmware::AARCH64;
use ravelin_tool_host::workspace;
use ravelin_tool_size::Component;

use super::{DEFAULT_APPS, PACKAGE, TaSource, build_kernel};

/// Builds both, leaving their ELF files in `out`.
pub fn components(out: &Path) -> Result<[Component; 2]> {
    let kernel = Component {
        name: "trusted OS",
        privilege: "EL1, in a passive VM",
        target: AARCH64,
        packages: vec![PACKAGE],
        features: vec!["firmware"],
        bytes: build_kernel(out)?.to_binary()?.1.len() as u64,
        ..Component::default()
    };
    let mut apps = Component {
        name: "trusted apps",
        privilege: "EL0, in a passive VM",
        packages: Vec::new(),
        bytes: 0,
        ..kernel.clone()
    };
    for app in DEFAULT_APPS {
        let package = format!("ravelin-{app}").leak();
        let manifest = workspace::package_dir(package)?.join("Cargo.toml");
        apps.bytes += TaSource::Crate(manifest).load(out)?.elf.len() as u64;
        apps.packages.push(package);
    }
    Ok([kernel, apps])
}
