//! Counts the code that runs at each privilege level.

mod lines;
mod papers;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use lines::Lines;
pub use papers::{Paper, paper, trusted_lines};
use ravelin_tool_host::workspace::{self, Metadata};
use ravelin_tool_host::{files, process};
use serde::Serialize;

/// A part of an image that runs at one privilege level.
#[derive(Clone, Debug, Default)]
pub struct Component {
    /// What it is, such as `hypervisor`.
    pub name: &'static str,
    /// Where it runs, such as `EL2`.
    pub privilege: &'static str,
    /// The Rust target that it is built for.
    pub target: &'static str,
    /// Its top packages. Whatever they link is counted too: our crates as ours, others apart.
    pub packages: Vec<&'static str>,
    /// The features that those packages are built with, as `package/feature`.
    pub features: Vec<&'static str>,
    /// Packages of ours that are linked, but counted in another component. An entry of the form
    /// `package/src/file.rs` leaves out only that file or directory.
    pub excluded: Vec<&'static str>,
    /// More files or directories of our own source, such as C.
    pub sources: Vec<PathBuf>,
    /// Its code and initialised data, in bytes.
    pub bytes: u64,
}

/// The size of a [`Component`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The component's name.
    pub name: &'static str,
    /// Where it runs.
    pub privilege: &'static str,
    /// Its code and initialised data, dependencies included.
    pub bytes: u64,
    /// Our own code.
    #[serde(flatten)]
    pub ours: Lines,
    /// The whole source of the other crates that it links, used or not.
    pub dependencies: Lines,
    /// Each crate's share.
    pub crates: Vec<CrateSize>,
}

/// The size of one crate.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CrateSize {
    /// The package's name.
    pub name: String,
    /// Whether it is this project's.
    pub ours: bool,
    /// Its code.
    #[serde(flatten)]
    pub lines: Lines,
}

impl Component {
    /// Counts its lines.
    pub fn measure(&self) -> Result<Measurement> {
        let metadata = Metadata::query(None, true)?;
        let mut crates = Vec::new();
        for (name, version) in self.linked_packages()? {
            let mut packages = metadata.packages.iter();
            let package =
                packages.find(|package| package.name == name && package.version == version);
            let manifest = &package
                .with_context(|| format!("Cargo does not know {name}"))?
                .manifest_path;
            let left_out = self
                .excluded
                .iter()
                .filter_map(|entry| entry.strip_prefix(&format!("{name}/")));
            let left_out = left_out.map(|path| manifest.with_file_name(path)).collect();
            let lines = count_tree(&manifest.with_file_name("src"), left_out)?;
            crates.push(CrateSize {
                ours: name.starts_with("ravelin-"),
                name,
                lines,
            });
        }
        let total = |ours| {
            let crates = crates.iter().filter(|size| size.ours == ours);
            crates.fold(Lines::default(), |total, size| total + size.lines)
        };
        let (mut ours, dependencies) = (total(true), total(false));
        for path in &self.sources {
            ours = ours + count_tree(path, Vec::new())?;
        }
        Ok(Measurement {
            name: self.name,
            privilege: self.privilege,
            bytes: self.bytes,
            ours,
            dependencies,
            crates,
        })
    }

    /// Names and versions. Procedural macros and build scripts run on the host, and are left out.
    fn linked_packages(&self) -> Result<BTreeSet<(String, String)>> {
        if self.packages.is_empty() {
            return Ok(BTreeSet::new());
        }
        let mut tree = process::cargo();
        tree.args([
            "tree",
            "--edges=normal,no-proc-macro",
            "--prefix=depth",
            "--no-dedupe",
        ])
        .args(["--target", self.target])
        .args(
            self.packages
                .iter()
                .map(|package| format!("--package={package}")),
        )
        .args(
            self.features
                .iter()
                .map(|feature| format!("--features={feature}")),
        )
        .current_dir(workspace::root()?);
        Ok(packages_in(&process::text(&mut tree)?, &self.excluded))
    }
}

/// Reads lines such as `2spin v0.10.0`, leaving out `excluded` and what only they depend on.
fn packages_in(tree: &str, excluded: &[&str]) -> BTreeSet<(String, String)> {
    let entries = tree.lines().filter_map(|line| {
        let (depth, rest) = line.split_at(line.find(|c: char| !c.is_ascii_digit())?);
        let (name, rest) = rest.split_once(" v")?;
        Some((depth.parse::<u32>().ok()?, name, rest.split(' ').next()?))
    });
    let mut packages = BTreeSet::new();
    let mut excluded_depth = None;
    for (depth, name, version) in entries {
        if excluded_depth.is_some_and(|excluded| depth > excluded) {
            continue;
        }
        excluded_depth = excluded.contains(&name).then_some(depth);
        if excluded_depth.is_none() {
            packages.insert((name.to_owned(), version.to_owned()));
        }
    }
    packages
}

/// Counts a file, or a directory's files, less tests and less whatever is under `left_out`.
fn count_tree(path: &Path, mut left_out: Vec<PathBuf>) -> Result<Lines> {
    let mut counted = Vec::new();
    for file in if path.is_dir() {
        files::walk(path)?
    } else {
        vec![path.to_owned()]
    } {
        let text = || files::read(&file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let lines = match file.extension().and_then(|extension| extension.to_str()) {
            Some("c" | "h" | "s" | "S") => lines::count_unchecked(&text()?),
            Some("rs") => {
                let (lines, test_modules) = lines::count_rust(&text()?);
                let owns_directory = ["lib.rs", "main.rs", "mod.rs"]
                    .iter()
                    .any(|name| file.ends_with(name));
                let directory = if owns_directory {
                    file.with_file_name("")
                } else {
                    file.with_extension("")
                };
                for module in test_modules {
                    left_out.extend([directory.join(&module), directory.join(module + ".rs")]);
                }
                lines
            }
            _ => continue,
        };
        counted.push((file, lines));
    }
    counted.retain(|(file, _)| !left_out.iter().any(|path| file.starts_with(path)));
    Ok(counted
        .into_iter()
        .fold(Lines::default(), |total, (_, lines)| total + lines))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excluded_package_takes_only_its_own_dependencies_with_it() {
        let tree = "0top v1 (/top)\n1update v1\n2sha v1\n2spin v1\n1core v1\n2spin v1\n";
        let names: Vec<_> = packages_in(tree, &["update"])
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        assert_eq!(names, ["core", "spin", "top"]);
    }

    #[test]
    fn fake_machine_is_left_out_as_tests_are() {
        let (counted, modules) = lines::count_rust("#[cfg(feature = \"fake\")]\npub mod fake;\n");
        assert_eq!((counted.lines, modules), (0, vec!["fake".to_owned()]));
    }

    #[test]
    fn test_modules_in_files_of_their_own_are_left_out() {
        let source = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("lib.rs", "mod a;\n#[cfg(test)]\nmod model;\n"),
            ("a.rs", "fn f() {}\n#[cfg(test)]\nmod tests;\n"),
            ("entry.S", "nop\n"),
            ("a/tests.rs", "fn f() {}\n"),
            ("model/mod.rs", "fn f() {}\n"),
            ("notes.md", "text\n"),
        ] {
            files::write(source.path().join(name), text).unwrap();
        }
        assert_eq!(
            count_tree(source.path(), Vec::new()).unwrap(),
            Lines {
                lines: 3,
                unsafe_lines: 1
            }
        );
    }
}
