//! Lets `cargo size`, `cargo nm` and `cargo objdump` (cargo-binutils) inspect firmware.
//!
//! They run `cargo build` themselves, which knows neither the tool's profile nor its linker
//! arguments. A Cargo configuration file holds those, and its first lines give the command.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use ravelin_tool_host::files;
use toml::Value;

/// All that Cargo needs to build one program as the tool did.
pub struct Recipe<'a> {
    /// `cargo size`, with the arguments that select the program and its target.
    pub command: Command,
    /// The flags of every crate, then those that link the program.
    pub rustflags: Vec<String>,
    /// Settings of the profile `firmware`, as `KEY=VALUE`.
    pub profile: Vec<&'a str>,
    /// Variables for build scripts and `env!`.
    pub env: &'a [(OsString, OsString)],
}

impl Recipe<'_> {
    /// Writes the configuration file.
    pub fn write(mut self, path: &Path) -> Result<()> {
        self.command.arg("--config").arg(std::path::absolute(path)?);
        let mut text = format!(
            "# With cargo-binutils, run this in the workspace. `nm` and `objdump` take the same flags.\n\
             # {}\n\nbuild.rustflags = {}\n",
            shell_line(&self.command)?.replace('\n', "\n# "),
            Value::from(self.rustflags),
        );
        let string = |text: &OsStr| Value::from(&*text.to_string_lossy());
        for (name, value) in self.env {
            text += &format!("env.{} = {}\n", string(name), string(value));
        }
        // Where a setting is repeated the last one counts, as on Cargo's command line.
        let settings = self.profile.iter().filter_map(|it| it.split_once('='));
        for (key, value) in std::collections::BTreeMap::from_iter(settings) {
            text += &format!("profile.firmware.{key} = {value}\n");
        }
        files::write(path, text)
    }
}

/// `command` with its variables, as a user would type it.
fn shell_line(command: &Command) -> Result<String> {
    let quote = |word: &OsStr| shlex::try_quote(&word.to_string_lossy()).map(String::from);
    let mut words = Vec::new();
    for (name, value) in command.get_envs() {
        let value = quote(value.unwrap_or_default())?;
        words.push(format!("{}={value}", name.display()));
    }
    for word in [command.get_program()]
        .into_iter()
        .chain(command.get_args())
    {
        words.push(quote(word)?);
    }
    Ok(words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_is_a_cargo_configuration_that_names_its_command() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a b.cargo.toml");
        let mut command = Command::new("cargo");
        command.arg("size").env("SOURCE", "/c d");
        let recipe = Recipe {
            command,
            rustflags: vec!["--cfg=a=\"b\"".into()],
            profile: vec!["lto='fat'", "build-override.debug=false", "lto='off'"],
            env: &[("PROBE".into(), "x".into())],
        };
        recipe.write(&path).unwrap();

        let text = std::fs::read_to_string(&path).unwrap();
        let line = format!("# SOURCE='/c d' cargo size --config '{}'\n", path.display());
        assert!(text.contains(&line), "{text}");
        let expected = toml::toml! {
            build.rustflags = ["--cfg=a=\"b\""]
            env.PROBE = "x"
            [profile.firmware]
            lto = "off"
            build-override.debug = false
        };
        assert_eq!(text.parse::<toml::Table>().unwrap(), expected);
    }
}
