//! Dependencies point one way: boards -> kernels and uberapps -> crates.

use std::path::Path;

use ravelin_tool::process;
use serde_json::Value;

/// A directory, and where its packages may find dependencies outside it. The first match counts.
const LAYERS: &[(&str, &[&str])] = &[
    ("crates", &[]),
    ("hypervisor", &["crates"]),
    // A host program, which runs compilers as the tool does.
    (
        "kage-m/toolchain",
        &[
            "crates",
            "kage-m",
            "xtask/firmware",
            "xtask/host",
            "xtask/provision",
        ],
    ),
    ("kage-m", &["crates"]),
    ("passive-xen-shim", &["crates", "hypervisor"]),
    // Besides an uberapp, this holds the board binary that a user writes to link it in.
    (
        "uberapps/example",
        &["crates", "hypervisor", "uberapps", "boards/rpi3"],
    ),
    ("uberapps", &["crates"]),
    ("boards/hikey", BELOW_BOARDS),
    ("boards/rpi3", BELOW_BOARDS),
    ("boards/stm32l475", BELOW_BOARDS),
    ("boards/zynq-7010", BELOW_BOARDS),
    (
        "xtask",
        &[
            "boards",
            "crates",
            "hypervisor",
            "kage-m",
            "passive-xen-shim",
            "uberapps",
        ],
    ),
    ("tests", &[""]),
];
const BELOW_BOARDS: &[&str] = &[
    "crates",
    "hypervisor",
    "kage-m",
    "passive-xen-shim",
    "uberapps",
];

fn may_depend(from: &Path, to: &Path) -> bool {
    let layer = LAYERS.iter().find(|(own, _)| from.starts_with(own));
    let (own, below) = layer.unwrap_or_else(|| panic!("add {} to LAYERS", from.display()));
    // Anything that used the example would get a board and the EL2 core with it.
    let is_example = to.starts_with("uberapps/example") && *own != "tests";
    !is_example && below.iter().chain([own]).any(|layer| to.starts_with(layer))
}

#[test]
fn every_dependency_points_down() {
    let arguments = ["metadata", "--format-version=1", "--no-deps"];
    let output = process::output(process::cargo().args(arguments)).unwrap();
    let metadata: Value = serde_json::from_slice(&output).unwrap();
    let relative = |path: &Value| {
        let path = Path::new(path.as_str()?);
        Some(
            path.strip_prefix(metadata["workspace_root"].as_str()?)
                .ok()?
                .to_owned(),
        )
    };
    let mut arrows = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let from = relative(&package["manifest_path"]).unwrap();
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        let ours = dependencies.filter_map(|dependency| relative(&dependency["path"]));
        arrows.extend(ours.map(|to| (from.clone(), to)));
    }
    assert!(arrows.contains(&("boards/rpi3/Cargo.toml".into(), "hypervisor/el2".into())));
    arrows.retain(|(from, to)| !may_depend(from, to));
    assert!(
        arrows.is_empty(),
        "these break the layers of docs/design/architecture.md: {arrows:#?}"
    );
}

#[test]
fn arrow_that_points_up_or_across_is_refused() {
    for (from, to) in [
        ("crates/stage2", "hypervisor/arch"),
        ("hypervisor/el2", "boards/rpi3/common"),
        ("hypervisor/el2", "uberapps/el2/wdog"),
        ("uberapps/el2/wdog", "hypervisor/el2"),
        ("uberapps/linux/cli", "uberapps/example"),
        ("boards/hikey", "boards/rpi3"),
        ("boards/rpi3", "xtask"),
        ("xtask", "tests/scenarios"),
    ] {
        assert!(
            !may_depend(Path::new(from), Path::new(to)),
            "{from} -> {to}"
        );
    }
}
