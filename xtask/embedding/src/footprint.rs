//! The flash and stack of a program that uses one crate and does nothing else.

use anyhow::Result;
use ravelin_tool_firmware::Firmware;
use ravelin_tool_host::workspace::{self, PREFIX};
use serde::Serialize;

use super::{Embeddable, KAGE, stack};

/// The package with a probe for each crate.
const PROBES: &str = "ravelin-footprint";
/// An SDK supplies its program's runtime, so it is measured by an example, from this entry point.
const SDKS: [(&str, &str, &str); 4] = [
    (KAGE, "ping", "main"),
    ("ravelin-ta", "adder", "__ta_entry"),
    ("ravelin-tee-payload", "counter", "_start"),
    ("ravelin-tz-sdk", "echo", "_start"),
];

/// What one crate costs.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Footprint {
    /// Its package.
    pub name: String,
    /// The target that it was built for.
    pub target: String,
    /// Code, constants and initialised data, in bytes.
    pub flash: u64,
    /// The deepest chain of calls, in bytes.
    pub stack: u64,
    /// Whether a function can reach itself. `stack` counts it once.
    pub recursive: bool,
}

/// Builds and measures a program for each bare-metal crate.
pub fn footprints() -> Result<Vec<Footprint>> {
    let crates = super::crates()?.into_iter();
    crates
        .filter(|each| !each.targets.is_empty())
        .map(measure)
        .collect()
}

fn measure(Embeddable { name, targets, .. }: Embeddable) -> Result<Footprint> {
    let target = &targets[0];
    let program = match SDKS.iter().find(|(sdk, ..)| *sdk == name) {
        Some((_, example, entry)) => sdk(&name, target)
            .example(example)
            .link_arg(format!("--entry={entry}"))
            // Kage-M's kernel, and what an SDK's linker script defines.
            .link_arg("--unresolved-symbols=ignore-all"),
        None => Firmware::new(PROBES, target)
            .env("PROBE", name.trim_start_matches(PREFIX).replace('-', "_")),
    };
    let elf = program
        .profile("opt-level='s'")
        .env("RUSTC_BOOTSTRAP", "1")
        .rustflag("-Zemit-stack-sizes")
        .link_arg("--emit-relocs")
        .link_arg("--nmagic")
        .build(workspace::output_dir()?.join(format!("size/crates/{name}.elf")))?;
    let mut flash = 0;
    for section in [".text", ".rodata", ".data"] {
        flash += elf.section_size(section)?;
    }
    let (stack, recursive) = stack::deepest(&elf.object()?)?;
    Ok(Footprint {
        name,
        target: target.clone(),
        flash,
        stack,
        recursive,
    })
}

/// Only the payload runtime's examples cannot be built for the host, and so wait for a feature.
fn sdk(name: &str, target: &str) -> Firmware {
    match name {
        "ravelin-tee-payload" => Firmware::new(name, target).feature("firmware"),
        _ => Firmware::new(name, target),
    }
}
