//! What every crate in `crates/`, and every SDK, owes the people who embed it.

use std::collections::BTreeSet;
use std::path::Path;

use ravelin_scenarios::{Case, Context, Result, ensure};
use ravelin_tool::embedding::{self, Embeddable};
use ravelin_tool::{files, process, provision, workspace};
use serde_json::Value;

use super::outside::{Outside, VERSION};

fn text(path: impl AsRef<Path>) -> Result<String> {
    Ok(String::from_utf8(files::read(path)?)?)
}

pub fn crates_are_fit_to_embed(case: &Case) -> Result<()> {
    let (outside, crates) = (Outside::with_packages(case)?, embedding::crates()?);
    let pinned: toml::Value =
        toml::from_str(&text(workspace::root()?.join("rust-toolchain.toml"))?)?;
    let pinned = pinned["toolchain"]["channel"].as_str().unwrap_or_default();
    for each in &crates {
        check_package(each, &outside.unpacked(&each.name), &crates, pinned).with_context(|| {
            format!(
                "{} is not fit to embed: see docs/guides/embedding.md",
                each.name
            )
        })?;
    }
    let targets = crates.iter().flat_map(|each| &each.targets).map(Some);
    for target in BTreeSet::from_iter(targets.chain([None])) {
        let is_for_it = |each: &&Embeddable| {
            target.map_or(each.targets.is_empty(), |target| {
                each.targets.contains(target)
            })
        };
        let names: Vec<_> = crates
            .iter()
            .filter(is_for_it)
            .map(|each| each.name.as_str())
            .collect();
        outside.manifest("user", &names, "[profile.dev]\ndebug = false\n")?;
        outside.write("user/src/lib.rs", "#![no_std]")?;
        let mut cargo = outside.command("cargo", "user");
        cargo
            .arg("build")
            .args(names.iter().map(|name| format!("--features={name}/defmt")));
        if let Some(target) = target {
            provision::rust_target(target)?.apply(&mut cargo);
        }
        process::output(&mut cargo)?;
    }
    Ok(())
}

fn check_package(
    each: &Embeddable,
    unpacked: &Path,
    crates: &[Embeddable],
    pinned: &str,
) -> Result<()> {
    ensure!(unpacked.exists(), "it has `publish = false`");
    let manifest: toml::Value = toml::from_str(&text(unpacked.join("Cargo.toml"))?)?;
    ensure!(manifest.get("example").is_some(), "it has no example");
    let features = manifest.get("features");
    ensure!(
        features.is_some_and(|table| table.get("defmt").is_some()),
        "it has no `defmt` feature"
    );

    let rust = manifest["package"]
        .get("rust-version")
        .and_then(|version| version.as_str());
    let rust = rust.filter(|rust| pinned.starts_with(rust));
    let rust = rust.context("its rust-version is not the pinned one, which is all that we test")?;
    let readme = text(unpacked.join("README.md"))?;
    ensure!(
        readme.contains(&format!("Rust {rust} ")),
        "its README lacks `Rust {rust}`"
    );
    ensure!(
        each.targets.is_empty() || stated_costs(&readme).is_some(),
        "its README lacks `N bytes of flash and N bytes of stack`"
    );

    let per_target = manifest
        .get("target")
        .and_then(|targets| targets.as_table());
    for table in per_target
        .into_iter()
        .flat_map(|targets| targets.values())
        .chain([&manifest])
    {
        let dependencies = table.get("dependencies").and_then(|table| table.as_table());
        for name in dependencies.into_iter().flat_map(|table| table.keys()) {
            let is_embeddable = crates.iter().any(|other| other.name == *name);
            ensure!(
                is_embeddable || !name.starts_with(workspace::PREFIX),
                "it pulls in {name}"
            );
        }
    }

    let sources = files::walk(unpacked.join("src"))?;
    let source = sources.iter().map(text).collect::<Result<String>>()?;
    let missing = lacking_format(&source);
    ensure!(missing.is_empty(), "{missing:?} lack `defmt::Format`");
    Ok(())
}

/// The public errors, and the public data that has `Clone` and `Debug`, that defmt cannot log.
fn lacking_format(source: &str) -> Vec<&str> {
    let declarations = ["pub struct ", "pub enum "].into_iter().flat_map(|start| {
        source
            .match_indices(start)
            .map(|(at, start)| (&source[..at], &source[at + start.len()..]))
    });
    let lacking = declarations.filter_map(|(before, rest)| {
        let name = rest.split(|c: char| !c.is_alphanumeric()).next()?;
        let attributes = before.rsplit("///").next()?.rsplit("\n\n").next()?;
        let has = |derive: &str| {
            attributes.contains(derive) || source.contains(&format!("{derive} for {name}"))
        };
        let needs = name.ends_with("Error") || has("Clone") && has("Debug");
        (needs && !has("defmt::Format")).then_some(name)
    });
    lacking.collect()
}

fn stated_costs(readme: &str) -> Option<[f64; 2]> {
    let before = |unit| {
        readme
            .split_once(unit)?
            .0
            .rsplit(' ')
            .next()?
            .replace(',', "")
            .parse()
            .ok()
    };
    Some([before(" bytes of flash")?, before(" bytes of stack")?])
}

pub fn readmes_state_the_measured_costs(case: &Case) -> Result<()> {
    let output = case.tool("size").args(["--crates", "--json"]).succeed()?;
    for row in serde_json::from_str::<Vec<Value>>(&output.stdout)? {
        let name = row["name"].as_str().unwrap_or_default();
        let readme = text(workspace::package_dir(name)?.join("README.md"))?;
        let stated = stated_costs(&readme).with_context(|| format!("{name} states no costs"))?;
        for (stated, measured) in stated.into_iter().zip([&row["flash"], &row["stack"]]) {
            let is_near = (stated - measured.as_f64().unwrap_or_default()).abs() <= stated / 20.0;
            ensure!(
                is_near,
                "{name} states {stated} bytes, and takes {measured}"
            );
        }
    }
    Ok(())
}

pub fn packages_and_their_examples_compile(case: &Case) -> Result<()> {
    let outside = Outside::with_packages(case)?;
    let verified = case.tool("package").arg("--verify");
    verified.flag("--out", outside.path("verified")).succeed()?;
    for each in embedding::crates()? {
        let directory = format!("verified/source/{}-{VERSION}", each.name);
        let mut cargo = outside.command("cargo", &directory);
        cargo
            .args(["check", "--examples", "--all-features", "--target-dir"])
            .arg(outside.path("target"));
        // An SDK's examples are programs for its one target.
        if let [target] = &each.targets[..] {
            provision::rust_target(target)?.apply(&mut cargo);
        }
        process::output(&mut cargo)?;
    }
    Ok(())
}
