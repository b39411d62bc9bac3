//! The assembler's line syntax: comments, separators, strings and numbered labels.

use std::collections::HashMap;

/// Stands before the `bx` that GCC names, under `-dp`, as the jump of a computed `goto`.
pub const GOTO: &str = "@ goto";

pub fn is_symbol_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.' | '$')
}

/// Splits `name: rest`.
pub fn split_label(text: &str) -> Option<(&str, &str)> {
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"')? + 2,
        None => text.find(|character| !is_symbol_character(character))?,
    };
    let rest = text[end..].strip_prefix(':')?;
    (end > 0).then(|| (&text[..end], rest.trim_start()))
}

/// One label, directive or instruction each. Of the comments, only GCC's marks for a function's
/// header (`@ args`) and for inline assembly (`@ 12 "file.c" 1`) are kept, and [`GOTO`].
pub fn statements(text: &str) -> Vec<String> {
    let mut all = Vec::new();
    let mut in_comment = false;
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if line.starts_with("@ args =") || line.starts_with("@ ") && line.ends_with("\" 1") {
            all.push(line.to_owned());
        } else if in_comment || !line.starts_with('#') {
            let is_goto = line.starts_with("bx") && line.ends_with("*thumb2_indirect_jump");
            all.extend(is_goto.then(|| GOTO.to_owned()));
            for statement in split_line(line, &mut in_comment) {
                let mut rest = statement.trim();
                while let Some((label, after)) = split_label(rest) {
                    all.push(format!("{label}:"));
                    rest = after;
                }
                all.extend((!rest.is_empty()).then(|| rest.to_owned()));
            }
        }
    }
    name_numbered_labels(&mut all);
    all
}

fn split_line(line: &str, in_comment: &mut bool) -> Vec<String> {
    let (mut parts, mut part) = (Vec::new(), String::new());
    let mut in_string = false;
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, characters.peek()) {
            ('*', Some('/')) if *in_comment => *in_comment = characters.next().is_none(),
            _ if *in_comment => {}
            ('\\', _) if in_string => part.extend([character].into_iter().chain(characters.next())),
            ('"', _) => {
                in_string = !in_string;
                part.push(character);
            }
            _ if in_string => part.push(character),
            ('/', Some('*')) => *in_comment = characters.next().is_some(),
            ('@', _) | ('/', Some('/')) => break,
            (';', _) => parts.push(std::mem::take(&mut part)),
            _ => part.push(character),
        }
    }
    parts.push(part);
    parts
}

/// Gives `1:` a name of its own, and rewrites `1b` and `1f` to match.
fn name_numbered_labels(statements: &mut [String]) {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_definition = |text: &str| text.strip_suffix(':').is_some_and(is_number);
    if !statements.iter().any(|statement| is_definition(statement)) {
        return;
    }
    let mut seen: HashMap<String, usize> = HashMap::new();
    for statement in statements.iter_mut().filter(|each| !each.contains('"')) {
        if is_definition(statement) {
            let number = statement.trim_end_matches(':');
            let count = seen.entry(number.into()).or_default();
            *count += 1;
            *statement = format!(".Lnumbered{number}_{count}:");
            continue;
        }
        let words = statement.split_inclusive(|character| !is_symbol_character(character));
        let renamed = words.map(|piece| {
            let word = piece.trim_end_matches(|character| !is_symbol_character(character));
            match word
                .strip_suffix(['b', 'f'])
                .filter(|number| is_number(number))
            {
                Some(number) => {
                    let count = seen.get(number).unwrap_or(&0) + usize::from(word.ends_with('f'));
                    format!(".Lnumbered{number}_{count}{}", &piece[word.len()..])
                }
                None => piece.to_owned(),
            }
        });
        *statement = renamed.collect();
    }
}
