//! Reads TOML configuration, with errors that point at the line.
//!
//! A schema is a `serde` type with `deny_unknown_fields`. Wrap a field in [`Spanned`] to report
//! a wrong value later through [`Source::error`].

mod letter_case;
mod schema;

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, bail};
pub use ravelin_tool_host::Size;
use ravelin_tool_host::{excerpt, files};
use serde::de::DeserializeOwned;
pub use toml::Spanned;

const LARGEST_FILE: u64 = 1 << 20;

/// A configuration file's name and text.
#[derive(Clone, Debug)]
pub struct Source {
    path: PathBuf,
    text: String,
}

/// Reads the file at `path` as a `T`.
pub fn load<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<(T, Source)> {
    let source = Source::read(path)?;
    Ok((source.parse()?, source))
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and makes every line end in a line feed. Also
/// returns whether any bytes were malformed: those become U+FFFD.
pub fn decode(bytes: &[u8]) -> (String, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (text.replace("\r\n", "\n").replace('\r', "\n"), is_malformed)
}

impl Source {
    /// Reads a file in UTF-8, or in UTF-16 with a byte-order mark, with any line ending.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = files::read_at_most(path, LARGEST_FILE)?;
        Self::new(path, &bytes)
    }

    /// Like [`Self::read`], for contents already in memory.
    pub fn new(path: impl Into<PathBuf>, bytes: &[u8]) -> Result<Self> {
        let path = path.into();
        let (text, is_malformed) = decode(bytes);
        let is_not_text = |c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER;
        if let Some((valid, _)) = text.split_once(is_not_text) {
            bail!(
                "{}:{}: this is not UTF-8, or UTF-16 with a byte-order mark: save it as UTF-8",
                path.display(),
                valid.matches('\n').count() + 1
            );
        }
        Ok(Self { path, text })
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's text, with plain line feeds.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A path that the file names, taken relative to the file's own directory.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// The Cargo.toml that the file names, by its own path or by its directory's.
    pub fn manifest(&self, named: &Spanned<PathBuf>) -> Result<PathBuf> {
        let mut path = self.resolve(named.get_ref());
        if path.is_dir() {
            path.push("Cargo.toml");
        }
        if !path.is_file() {
            let message = format!(
                "there is no {}: name your crate's Cargo.toml",
                path.display()
            );
            return Err(self.error(named.span(), message));
        }
        Ok(path)
    }

    /// Words for a kernel's command line, if the file gives any.
    pub fn command_line(&self, given: Option<&Spanned<String>>) -> Result<String> {
        match given {
            Some(text) if text.get_ref().contains(char::is_control) => Err(self.error(
                text.span(),
                "a command line is one line, with no control characters",
            )),
            text => Ok(text.cloned().map(Spanned::into_inner).unwrap_or_default()),
        }
    }

    /// Reads the text as a `T`. The schema's keys and choices are accepted in any letter case;
    /// the user's own names and paths are kept as written.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&letter_case::fold::<T>(&self.text)).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let message = error
                .message()
                .trim_end()
                .replace("unknown field", "unknown key")
                .replace("unknown variant", "unknown choice");
            let hint = lookalike_hint(&self.text, span.start)
                .or_else(|| syntax_hint(&self.text, &span, &message).map(str::to_owned));
            self.error(span, message + &hint.unwrap_or_default())
        })
    }

    /// An error that shows the line holding `span`, such as [`Spanned::span`] gives.
    pub fn error(&self, span: Range<usize>, message: impl Display) -> Error {
        let (before, after) = self
            .text
            .split_at(self.text.floor_char_boundary(span.start));
        let number = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.split('\n').next().unwrap_or_default();
        let column = before.chars().count();
        let width = after[..after.floor_char_boundary(span.len())]
            .chars()
            .count()
            .max(1);
        let line = format!("{before}{after}").replace(char::is_control, " ");
        let (line, shown_column) = excerpt::around(&line, column);
        let width = width.min(line.chars().count().saturating_sub(shown_column).max(1));
        let message = excerpt::shorten_quoted(&message.to_string());
        let margin = " ".repeat(number.to_string().len());
        anyhow!(
            "{message}\n{margin}--> {}:{number}:{}\n{margin} |\n{number} | {line}\n{margin} | {}{}",
            self.path.display(),
            column + 1,
            " ".repeat(shown_column),
            "^".repeat(width),
        )
    }
}

/// Names a character on the line at `offset` that text pasted from a document has in place of ASCII.
fn lookalike_hint(text: &str, offset: usize) -> Option<String> {
    let start = text[..text.floor_char_boundary(offset)]
        .rfind('\n')
        .map_or(0, |end| end + 1);
    let code = text[start..].split(['\n', '#']).next()?;
    let found = code.chars().find(
        |c| matches!(c, '\u{A0}' | '\u{2000}'..='\u{202F}' | '\u{3000}' | '\u{FEFF}'..='\u{FF5E}'),
    )?;
    Some(format!(
        "; the line holds U+{:04X}, which only looks like ASCII: retype it",
        u32::from(found)
    ))
}

/// The fix for a code fence that was pasted with the text, or for a number or a switch in quotes.
fn syntax_hint(text: &str, span: &Range<usize>, message: &str) -> Option<&'static str> {
    let line = text.get(..span.end)?.rsplit('\n').next()?;
    let value = text.get(span.clone())?.trim_matches(['"', '\'']);
    let is_bare = matches!(
        value.parse(),
        Ok(toml::Value::Integer(_) | toml::Value::Float(_) | toml::Value::Boolean(_))
    );
    if line.trim_start().starts_with("```") {
        Some("; this is Markdown's code fence: remove the line")
    } else if is_bare && message.starts_with("invalid type: string") {
        Some("; write it without quotes")
    } else {
        None
    }
}

#[cfg(test)]
mod tests;
