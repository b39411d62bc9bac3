//! The command line. Take flags and options first, then words, then call `finish`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;

use crate::failure::Failure;

pub struct Arguments {
    /// What precedes `--`.
    mixed: Vec<OsString>,
    /// What follows it, and so is never an option.
    literal: Vec<OsString>,
}

impl Arguments {
    pub fn new(mut all: impl Iterator<Item = OsString>) -> Self {
        Self {
            mixed: all.by_ref().take_while(|text| text != "--").collect(),
            literal: all.collect(),
        }
    }

    pub fn flag(&mut self, name: &str) -> bool {
        let before = self.mixed.len();
        self.mixed.retain(|text| text != name);
        self.mixed.len() < before
    }

    /// The value in `--name VALUE` or `--name=VALUE`, byte for byte.
    pub fn option(&mut self, name: &str) -> Option<OsString> {
        let is_named = |text: &OsString| text.to_string_lossy().split('=').next() == Some(name);
        let index = self.mixed.iter().position(is_named)?;
        let option = self.mixed.remove(index);
        Some(match option.as_bytes().get(name.len() + 1..) {
            Some(value) => OsStr::from_bytes(value).to_owned(),
            None if index < self.mixed.len() => self.mixed.remove(index),
            None => OsString::new(),
        })
    }

    /// The number in `--name NUMBER` or `--name=NUMBER`.
    pub fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, Failure> {
        let parse = |value: OsString| {
            let value = value.to_string_lossy();
            let failure = |_| Failure::usage(format!("{name} needs a whole number, not `{value}`"));
            value.parse().map_err(failure)
        };
        self.option(name).map(parse).transpose()
    }

    /// The next argument that is not an option, byte for byte, as a path needs.
    pub fn operand(&mut self) -> Option<OsString> {
        let is_operand =
            |text: &OsString| text == "-" || !text.as_encoded_bytes().starts_with(b"-");
        match self.mixed.iter().position(is_operand) {
            Some(index) => Some(self.mixed.remove(index)),
            None => (!self.literal.is_empty()).then(|| self.literal.remove(0)),
        }
    }

    /// The next argument that is not an option, as text.
    pub fn word(&mut self) -> Option<String> {
        self.operand().map(|text| text.display().to_string())
    }

    pub fn finish(self) -> Result<(), Failure> {
        match self.mixed.iter().chain(&self.literal).next() {
            Some(text) => Err(Failure::usage(format!("unexpected `{}`", text.display()))),
            None => Ok(()),
        }
    }
}
