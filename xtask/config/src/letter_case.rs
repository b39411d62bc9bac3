//! Puts a schema's keys and choices in lower case, in one pass over the text.

use serde::de::DeserializeOwned;
use toml_parser::parser::{Event, EventKind, RecursionGuard, parse_document};

use crate::schema::{Expected, expected};

/// The parser recurses. `toml` refuses a document that is nested more deeply than this.
const DEEPEST_NESTING: u32 = 80;

/// `text` with the words that belong to `T`, or to TOML itself, in lower case. Every byte keeps its
/// offset, so that an error in the result points at the right place in `text`.
pub fn fold<T: DeserializeOwned>(text: &str) -> String {
    let source = toml_parser::Source::new(text);
    let mut events: Vec<Event> = Vec::new();
    let mut receiver = RecursionGuard::new(&mut events, DEEPEST_NESTING);
    // Whoever parses the result reports its syntax errors.
    parse_document(&source.lex().into_vec(), &mut receiver, &mut ());

    let mut folded = text.to_owned();
    // The keys that lead to the current word, and how many of them lead to each open table.
    let (mut path, mut tables) = (Vec::new(), Vec::new());
    let mut is_after_dot = false;
    for event in events {
        let Some(word) = folded.get_mut(event.span().start()..event.span().end()) else {
            continue;
        };
        match event.kind() {
            EventKind::StdTableOpen | EventKind::ArrayTableOpen => tables.clear(),
            EventKind::StdTableClose | EventKind::ArrayTableClose | EventKind::InlineTableOpen => {
                tables.push(path.len());
            }
            EventKind::InlineTableClose => path.truncate(tables.pop().unwrap_or(0)),
            EventKind::KeySep => is_after_dot = true,
            EventKind::SimpleKey => {
                if !std::mem::take(&mut is_after_dot) {
                    path.truncate(tables.last().copied().unwrap_or(0));
                }
                if expected::<T>(&path) != Expected::Other {
                    word.make_ascii_lowercase();
                }
                let mut key = String::new();
                toml_parser::Raw::new_unchecked(word, event.encoding(), event.span())
                    .decode_key(&mut key, &mut ());
                path.push(key);
            }
            EventKind::Scalar if is_literal(word) || expected::<T>(&path) == Expected::Enum => {
                word.make_ascii_lowercase();
            }
            _ => {}
        }
    }
    folded
}

/// Whether `word` is a boolean or a hexadecimal number, in any case.
fn is_literal(word: &str) -> bool {
    word.eq_ignore_ascii_case("true")
        || word.eq_ignore_ascii_case("false")
        || word.starts_with("0X")
}
