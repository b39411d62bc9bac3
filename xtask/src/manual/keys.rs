//! board-toml.md has exactly the keys that each board's schema accepts.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;

use super::{cells, quoted, read};

/// A table with a key that no schema has, so that the error lists the right ones.
const PROBE: &str = "{ nonsense = 0 }";

#[derive(Default)]
struct Schema {
    keys: BTreeSet<String>,
    choices: BTreeSet<String>,
}

impl Schema {
    /// Finds what `T` accepts at the `@` of `context`, whose dotted key is `path`.
    fn explore<T: DeserializeOwned>(&mut self, context: &str, path: &str, mut is_key: bool) {
        for (shape, name) in [("@", ""), ("[@]", ""), ("{ name = @ }", "NAME.")] {
            let context = context.replace('@', shape);
            let result = toml::from_str::<BTreeMap<String, T>>(&context.replace('@', PROBE));
            let Err(error) = result else { continue };
            let Some((kind, expected)) = error.message().split_once(" `nonsense`, expected") else {
                continue;
            };
            let is_table = kind == "unknown field";
            for word in quoted(expected) {
                if !is_table {
                    self.choices.insert(word.to_owned());
                }
                let inner = context.replace('@', &format!("{{ {word} = @ }}"));
                self.explore::<T>(&inner, &format!("{path}{name}{word}."), is_table);
            }
            is_key &= !is_table;
            break;
        }
        if is_key {
            self.keys.insert(path.trim_end_matches('.').to_owned());
        }
    }
}

/// Fails unless the board's sections have a row for each key of `T`, and name each of its choices.
pub fn assert_documented<T: DeserializeOwned>(board: &str) {
    let page = read("docs/reference/board-toml.md");
    let is_its = |section: &&str| quoted(section.lines().next().unwrap()).any(|it| it == board);
    let (mut text, mut documented) = (String::new(), BTreeSet::new());
    for section in page.split("\n## ").filter(is_its) {
        let mut tables = vec![String::new()];
        for line in section.lines() {
            if line.starts_with("### ") {
                let prefix = |table: &str| format!("{}.", table.trim_matches(['[', ']']));
                tables = quoted(line).map(prefix).collect();
            }
            for key in cells(line).into_iter().take(1).flat_map(quoted) {
                documented.extend(tables.iter().map(|table| format!("{table}{key}")));
            }
        }
        text += section;
    }
    let mut schema = Schema::default();
    schema.explore::<T>("file = @", "", false);
    let differences: Vec<_> = schema.keys.symmetric_difference(&documented).collect();
    assert!(
        differences.is_empty(),
        "only one of board-toml.md and {board}'s schema has {differences:?}"
    );
    for choice in schema.choices {
        assert!(
            text.contains(&format!("\"{choice}\"")) || text.contains(&format!("{{ {choice} =")),
            "board-toml.md lacks {board}'s choice `{choice}`"
        );
    }
}
