//! Dependencies point one way: boards -> kernels and uberapps -> crates, and between the
//! modules of each kernel.

mod module_graph;

use std::fs;
use std::path::{Path, PathBuf};

use module_graph::Crate;
use ravelin_tool::{files, process, workspace};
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
fn tests_and_uberapps_are_named_after_their_folders() {
    let metadata = workspace::current().unwrap();
    let mut checked = 0;
    for package in &metadata.packages {
        let directory = package.manifest_path.parent().unwrap();
        let directory = directory.strip_prefix(&metadata.workspace_root).unwrap();
        // The example is named as a user's own crate would be.
        if directory == Path::new("uberapps/example") {
            continue;
        }
        if directory.starts_with("tests") || directory.starts_with("uberapps") {
            let folder = directory.file_name().unwrap().to_str().unwrap();
            let name = &package.name;
            assert!(
                name.contains(folder),
                "{name} is in {}",
                directory.display()
            );
            checked += 1;
        }
    }
    assert!(checked > 0);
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

fn assert_no_cycle(directory: &str) {
    let source = workspace::root().unwrap().join(directory).join("src");
    let mut roots = files::walk(source).unwrap();
    roots.retain(|file| file.ends_with("lib.rs") || file.ends_with("main.rs"));
    assert!(!roots.is_empty());
    let cycles = Vec::from_iter(roots.iter().flat_map(|root| Crate::read(root).cycles()));
    assert!(
        cycles.is_empty(),
        "these imports in {directory} form a cycle: {cycles:#?}"
    );
}

#[test]
fn el2_has_no_import_cycle() {
    assert_no_cycle("hypervisor/el2");
}

#[test]
fn trusted_os_has_no_import_cycle() {
    assert_no_cycle("uberapps/tee");
}

#[test]
fn microkernel_has_no_import_cycle() {
    assert_no_cycle("hypervisor/tz-microkernel");
}

fn has_cycle(code: &str) -> bool {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().join("lib.rs");
    files::write(&root, code).unwrap();
    files::write(directory.path().join("uses_a/mod.rs"), "mod inner;").unwrap();
    files::write(directory.path().join("uses_a/inner.rs"), "use crate::a::A;").unwrap();
    !Crate::read(&root).cycles().is_empty()
}

#[test]
fn cycle_is_found_however_it_is_written() {
    for code in [
        "mod a { use crate::b::B; } mod b { use super::{a::{self, A}}; }",
        "mod a { fn f() { log!(crate::b::g::<u8>()) } } mod b { use crate::c; } mod c { use crate::a::*; }",
        "pub use b::B as Alias; mod a { use crate::Alias; } mod b { use crate::a::A; }",
        "mod a { use crate::Top; } struct Top(a::A);",
        "mod a { use crate::Top; } pub(crate) use a::A; struct Top(A);",
        "mod uses_a; mod a { use crate::uses_a::Other; }",
    ] {
        assert!(has_cycle(code), "{code}");
    }
}

#[test]
fn re_exports_tests_and_comments_make_no_cycle() {
    for code in [
        "mod uses_a; mod a { use spin::spin; fn f(uses_a: u8) { spin() } }",
        "pub use a::A; pub(crate) use b::B; mod a { use crate::B; } mod b { use crate::Top; }",
        "mod uses_a; mod a { #[cfg(test)] mod tests { use crate::uses_a; } }",
        "mod uses_a; mod a { /** [`crate::uses_a`] */ struct A; }",
    ] {
        assert!(!has_cycle(code), "{code}");
    }
}

/// Every Rust file under `directory`, less Cargo's output.
fn rust_files(directory: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name());
        let is_skipped = name == "target"
            || name.as_encoded_bytes().starts_with(b".")
            || path.join("CACHEDIR.TAG").exists();
        if entry.file_type().unwrap().is_dir() && !is_skipped {
            rust_files(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push(path);
        }
    }
}

/// Such a file is compiled against other neighbours than it ships with, and evades the layers.
#[test]
fn no_module_is_included_by_path() {
    let includes = |line: &str| {
        let line = line.replace(' ', "");
        line.starts_with("#[path=") || line.starts_with("#[cfg_attr(") && line.contains(",path=")
    };
    let mut found = Vec::new();
    rust_files(workspace::root().unwrap(), &mut found);
    assert!(found.iter().any(|file| file.ends_with(file!())));
    found.retain(|file| fs::read_to_string(file).unwrap().lines().any(includes));
    assert!(
        found.is_empty(),
        "share code through a crate or a feature, not a path attribute: {found:#?}"
    );
}
