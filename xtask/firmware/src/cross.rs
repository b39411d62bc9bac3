//! One Cargo call for one cross-compiled image, with the profile and flags that the tool supplies.

use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ravelin_tool_host::{files, process, progress, workspace};
use ravelin_tool_provision::{self as provision, RustTarget};
use serde_json::Value;

use super::Elf;
use super::binutils::Recipe;

/// Given on Cargo's command line, so that a crate outside this workspace gets the same.
const PROFILE: [&str; 9] = [
    "inherits='release'",
    "lto='fat'",
    "codegen-units=1",
    "overflow-checks=true",
    "panic='abort'",
    "debug=true",
    "strip=false",
    "incremental=false",
    "build-override.debug=false",
];

/// LLVM's workaround for a Cortex-A53 erratum. rustc passes it on, but warns in every crate that
/// it does not know the name.
const ERRATUM_FEATURE: &str = "fix-cortex-a53-835769";

/// A program for another processor, to be built or linted.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Firmware {
    package: Option<String>,
    manifest: Option<PathBuf>,
    target: String,
    selection: Vec<String>,
    features: Vec<String>,
    rustflags: Vec<String>,
    link_args: Vec<OsString>,
    link_inputs: Vec<PathBuf>,
    profile: Vec<String>,
    env: Vec<(OsString, OsString)>,
    rebuild_core: bool,
}

impl Firmware {
    /// A package of this workspace or of Ravelin's, for a Rust target such as [`super::AARCH64`].
    pub fn new(package: &str, target: &str) -> Self {
        Self {
            package: Some(package.to_owned()),
            target: target.to_owned(),
            ..Self::default()
        }
    }

    /// The package whose Cargo.toml is `manifest`, which may be anywhere.
    pub fn from_manifest(manifest: impl Into<PathBuf>, target: &str) -> Self {
        Self {
            manifest: Some(manifest.into()),
            target: target.to_owned(),
            ..Self::default()
        }
    }

    /// Picks a binary, in a package that has several targets.
    pub fn bin(mut self, name: &str) -> Self {
        self.selection = vec![format!("--bin={name}")];
        self
    }

    /// Picks a package's one binary, whatever its name, and not the library beside it.
    pub fn only_bin(mut self) -> Self {
        self.selection = vec!["--bins".to_owned()];
        self
    }

    /// Picks an example.
    pub fn example(mut self, name: &str) -> Self {
        self.selection = vec![format!("--example={name}")];
        self
    }

    /// Picks the library, built as a static archive for [`Self::build_file`].
    pub fn staticlib(mut self) -> Self {
        self.selection = vec!["--lib".to_owned()];
        self
    }

    /// Turns a Cargo feature on.
    pub fn feature(mut self, name: &str) -> Self {
        self.features.push(name.to_owned());
        self
    }

    /// Links with this script, and again whenever it changes. It may include its neighbours.
    pub fn linker_script(self, script: impl AsRef<Path>) -> Self {
        let script = absolute(script.as_ref());
        let directory = script.parent().unwrap_or(&script).to_owned();
        self.link_arg("-L")
            .link_arg(directory)
            .link_arg("-T")
            .link_file(script)
    }

    /// Links an EL2 hypervisor by the script of the board in `package`, which includes the core's.
    pub fn hypervisor_script(self, package: &str) -> Result<Self> {
        let core = workspace::package_dir("ravelin-el2")?;
        let firmware = self
            .link_arg("-L")
            .link_arg(&core)
            .relink_if_changed(core.join("el2.ld"));
        Ok(firmware
            .linker_script(workspace::package_dir(package)?.join("hypervisor.ld"))
            .link_arg("-Tdefmt.x"))
    }

    /// Links a loader over `ravelin-loader-runtime`.
    pub fn loader_script(self) -> Result<Self> {
        let script = workspace::package_dir("ravelin-loader-runtime")?.join("loader.ld");
        let firmware = self.linker_script(script).link_arg("-Tdefmt.x");
        Ok(firmware.position_independent())
    }

    /// Links a program that applies its own relocations.
    pub fn position_independent(self) -> Self {
        self.link_arg("--pie")
            .link_arg("-znotext")
            .link_arg("-znorelro")
            .link_arg("--pack-dyn-relocs=relr")
    }

    /// Links this object file or archive in, and again whenever it changes.
    pub fn link_file(self, file: impl AsRef<Path>) -> Self {
        let file = absolute(file.as_ref());
        self.link_arg(&file).relink_if_changed(file)
    }

    /// Links again whenever this file, such as an included linker script, changes.
    pub fn relink_if_changed(mut self, file: impl Into<PathBuf>) -> Self {
        self.link_inputs.push(file.into());
        self
    }

    /// Passes an argument to the linker, such as `-Tdefmt.x` or `--defsym=BASE=0x1000`.
    pub fn link_arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.link_args.push(argument.as_ref().to_owned());
        self
    }

    /// Passes a flag to rustc for every crate. Each set of flags compiles its dependencies anew.
    pub fn rustflag(mut self, flag: &str) -> Self {
        self.rustflags.push(flag.to_owned());
        self
    }

    /// Overrides a setting of the Cargo profile, such as `opt-level='s'`.
    pub fn profile(mut self, setting: &str) -> Self {
        self.profile.push(setting.to_owned());
        self
    }

    /// Compiles a Linux program as firmware is compiled, for a benchmark.
    pub fn fully_optimised(self) -> Self {
        self.profile("opt-level=3")
            .profile("lto='fat'")
            .profile("codegen-units=1")
    }

    /// Sets a variable for build scripts and `env!`.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Compiles `core` with our flags even where a prebuilt one is installed.
    pub fn rebuild_core(mut self) -> Self {
        self.rebuild_core = true;
        self
    }

    /// Builds the program and copies its ELF file to `destination`. Beside `NAME.elf` it writes
    /// `NAME.cargo.toml`, with which `cargo size`, `cargo nm` and `cargo objdump` build the same.
    pub fn build(&self, destination: impl AsRef<Path>) -> Result<Elf> {
        let destination = destination.as_ref();
        self.build_file(destination)?;
        if destination.extension() == Some(OsStr::new("elf")) {
            self.recipe()?
                .write(&destination.with_extension("cargo.toml"))?;
        }
        Elf::read(destination)
    }

    /// Builds the program or archive and copies it to `destination`.
    pub fn build_file(&self, destination: impl AsRef<Path>) -> Result<()> {
        let mut cargo = self.cargo("rustc")?;
        if self.selection == ["--lib"] {
            cargo.arg("--crate-type=staticlib");
        }
        cargo.args(["--message-format=json", "--"]);
        cargo.args(self.link_flags()?);

        // Held until the copy is made: a build with another configuration writes the same file.
        let _lock = files::lock(
            &self.target_dir()?.join("lock"),
            "the firmware's build directory",
        )?;
        let subject = format!("{} for {}", self.name(), self.target);
        let output = progress::output(&mut cargo, "Building", &subject)?;
        let artifact = report_messages(&output.stdout);
        progress::check(&cargo, &output).with_context(|| format!("cannot build {subject}"))?;
        let artifact =
            artifact.with_context(|| format!("{} has no program to build", self.name()))?;
        files::write_executable(destination, files::read(artifact)?)
    }

    /// Runs clippy, with warnings denied, on the package and the workspace members that it uses.
    /// With no target picked, it covers the library and every binary.
    pub fn clippy(&self) -> Result<()> {
        let subject = format!("{} for {}", self.name(), self.target);
        process::status("Linting", &subject);
        let mut cargo = self.cargo("clippy")?;
        progress::run(cargo.args(["--", "--deny=warnings"]), "Linting", &subject)
    }

    fn name(&self) -> String {
        let manifest = self
            .manifest
            .as_ref()
            .map(|path| path.display().to_string());
        self.package.clone().or(manifest).unwrap_or_default()
    }

    /// One directory for all firmware with the same flags, so that `core` is compiled once.
    fn target_dir(&self) -> Result<PathBuf> {
        let name = if self.rustflags.is_empty() || self.target.contains("-linux-") {
            "cargo".to_owned()
        } else {
            format!("cargo-{}", files::fingerprint(&self.rustflags))
        };
        Ok(workspace::output_dir()?.join(name))
    }

    fn cargo(&self, verb: &str) -> Result<Command> {
        let target = self.rust_target()?;
        let mut cargo = process::cargo();
        cargo.arg(verb).args(&self.selection);
        cargo.arg("--target-dir").arg(self.target_dir()?);
        self.select_package(&mut cargo, &target)?;
        for setting in self.profile_settings() {
            cargo.arg(format!("--config=profile.firmware.{setting}"));
        }
        let rustflags = self.all_rustflags(&target, verb)?;
        cargo.env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"));
        cargo.envs(self.env.iter().cloned());
        Ok(cargo)
    }

    fn recipe(&self) -> Result<Recipe<'_>> {
        let target = self.rust_target()?;
        let mut command = Command::new("cargo");
        // cargo-binutils has no `--bins`: it finds a package's one binary by itself.
        let selection = self.selection.iter().filter(|flag| *flag != "--bins");
        command
            .arg("size")
            .args(selection.flat_map(|flag| flag.split('=')));
        self.select_package(&mut command, &target)?;
        let mut rustflags = self.all_rustflags(&target, "build")?;
        let link_flags = self.link_flags()?;
        rustflags.extend(link_flags.iter().map(|flag| flag.display().to_string()));
        Ok(Recipe {
            command,
            rustflags,
            profile: self.profile_settings().collect(),
            env: &self.env,
        })
    }

    fn rust_target(&self) -> Result<RustTarget> {
        if self.rebuild_core {
            RustTarget::from_source(&self.target)
        } else {
            provision::rust_target(&self.target)
        }
    }

    /// Adds the package, its features, the target and the profile's name to a Cargo command.
    fn select_package(&self, cargo: &mut Command, target: &RustTarget) -> Result<()> {
        if let Some(package) = &self.package {
            cargo.args(["--package", package]);
            // Cargo builds a dependency's binaries only from that package's own workspace.
            if let Some(directory) = workspace::outside_dir(package)? {
                cargo
                    .arg("--manifest-path")
                    .arg(directory.join("Cargo.toml"));
            }
        }
        if let Some(manifest) = &self.manifest {
            cargo.arg("--manifest-path").arg(manifest);
        }
        if !self.features.is_empty() {
            cargo.args(["--features", &self.features.join(",")]);
        }
        target.apply(cargo.args(["--profile", "firmware"]));
        Ok(())
    }

    fn profile_settings(&self) -> impl Iterator<Item = &str> {
        PROFILE
            .into_iter()
            .chain(self.profile.iter().map(String::as_str))
    }

    /// The flags that only the program's own crate needs.
    fn link_flags(&self) -> Result<Vec<OsString>> {
        let mut flags = Vec::new();
        if self.target == super::AARCH64 {
            flags.push("-Clink-arg=--fix-cortex-a53-843419".into());
        }
        for argument in &self.link_args {
            flags.push([OsStr::new("-Clink-arg="), argument].join(OsStr::new("")));
        }
        // Cargo does not watch the linker's inputs, but it does watch rustc's arguments.
        let inputs: Vec<_> = self
            .link_inputs
            .iter()
            .map(files::read)
            .collect::<Result<_>>()?;
        flags.push(format!("--cfg=link_inputs=\"{}\"", files::fingerprint(inputs)).into());
        Ok(flags)
    }

    fn all_rustflags(&self, target: &RustTarget, verb: &str) -> Result<Vec<String>> {
        let cargo_home = std::env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        // The builder's paths stay out of the image, which is then the same wherever it is built.
        let (installed_source, source_name) = provision::rust_source_names()?;
        let remapped = [
            (Some(workspace::root()?.to_owned()), "."),
            (cargo_home, "/cargo"),
            (Some(installed_source), &source_name),
            (target.source().cloned(), &source_name),
        ];
        let mut flags: Vec<_> = remapped
            .into_iter()
            .filter_map(|(from, to)| Some(format!("--remap-path-prefix={}={to}", from?.display())))
            .collect();
        if self.target == crate::AARCH64 {
            // Otherwise these crates also compile code for vector registers, which this target lacks.
            flags.extend(["sha1", "sha2"].map(|name| format!("--cfg={name}_backend=\"soft\"")));
        }
        flags.extend_from_slice(&self.rustflags);
        if self.target == super::AARCH64 && verb != "clippy" {
            flags.push(format!("-Ctarget-feature=+{ERRATUM_FEATURE}"));
        }
        Ok(flags)
    }
}

fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// Shows the diagnostics among Cargo's JSON messages. Returns the file that they report last,
/// which is the one that was asked for.
fn report_messages(messages: &[u8]) -> Option<PathBuf> {
    let mut artifact = None;
    for message in serde_json::Deserializer::from_slice(messages)
        .into_iter::<Value>()
        .flatten()
    {
        match message["message"]["rendered"].as_str() {
            Some(text) if text.starts_with("warning") && text.contains(ERRATUM_FEATURE) => {}
            Some(text) => eprint!("{text}"),
            None => {
                artifact = message["filenames"][0]
                    .as_str()
                    .map(PathBuf::from)
                    .or(artifact)
            }
        }
    }
    artifact
}
