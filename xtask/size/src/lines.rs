//! Counts the lines of one source file: no blanks, no comments, no tests.

use std::ops::{Add, Range};

use serde::Serialize;

/// Lines of code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Lines {
    /// All of them.
    pub lines: u64,
    /// Those that the compiler does not check: in `unsafe` blocks and functions, in assembly or in C.
    pub unsafe_lines: u64,
}

impl Add for Lines {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            lines: self.lines + other.lines,
            unsafe_lines: self.unsafe_lines + other.unsafe_lines,
        }
    }
}

/// Counts C or assembly.
pub fn count_unchecked(source: &str) -> Lines {
    let lines = count(&without_comments(source, false));
    Lines {
        lines,
        unsafe_lines: lines,
    }
}

/// Counts Rust. Also returns the test modules that it declares in files of their own.
pub fn count_rust(source: &str) -> (Lines, Vec<String>) {
    // A kernel's fake machine is for tests too.
    let source = source.replace("#[cfg(feature = \"fake\")]", "#[cfg(test)]");
    let mut code = without_comments(&source, true);
    let mut test_modules = Vec::new();
    while let Some(start) = ["#[cfg(test)]", "#[cfg(all(test"]
        .iter()
        .find_map(|mark| code.find(mark))
    {
        let item = item_at(&code, start);
        if let Some((_, name)) = code[item.clone()]
            .strip_suffix(';')
            .and_then(|text| text.rsplit_once("mod "))
        {
            test_modules.push(name.to_owned());
        }
        code.replace_range(item.clone(), &blank(&code[item]));
    }
    let mut unchecked = blank(&code);
    for (start, word) in code
        .match_indices("unsafe")
        .chain(code.match_indices("global_asm!"))
    {
        let is_name = |c: char| c.is_alphanumeric() || c == '_';
        let rest = &code[start + word.len()..];
        let is_attribute = word == "unsafe" && rest.starts_with('(');
        if !code[..start].ends_with(is_name) && !rest.starts_with(is_name) && !is_attribute {
            let item = item_at(&code, start);
            unchecked.replace_range(item.clone(), &code[item]);
        }
    }
    (
        Lines {
            lines: count(&code),
            unsafe_lines: count(&unchecked),
        },
        test_modules,
    )
}

fn count(code: &str) -> u64 {
    code.lines().filter(|line| !line.trim().is_empty()).count() as u64
}

/// Spaces in place of all but the line ends.
fn blank(code: &str) -> String {
    code.chars()
        .map(|c| if c == '\n' { c } else { ' ' })
        .collect()
}

/// From `start` to the semicolon or the closing brace that ends what begins there.
fn item_at(code: &str, start: usize) -> Range<usize> {
    let mut depth = 0;
    for (offset, byte) in code.bytes().enumerate().skip(start) {
        match (byte, depth) {
            (b'(' | b'[' | b'{', _) => depth += 1,
            (b')' | b']' | b'}', 0) => return start..offset,
            (b'}', 1) | (b';', 0) => return start..offset + 1,
            (b')' | b']' | b'}', _) => depth -= 1,
            _ => {}
        }
    }
    start..code.len()
}

/// ASCII with the same lines, where comments are spaces and literals hold nothing like code.
fn without_comments(source: &str, is_rust: bool) -> String {
    let mut code = String::new();
    let mut rest = source;
    while let Some(first) = rest.chars().next() {
        let length = if let Some(length) = comment_length(rest, is_rust) {
            code += &blank(&rest[..length]);
            length
        } else if let Some(length) = literal_length(rest) {
            code.extend(
                rest[..length]
                    .chars()
                    .map(|c| if c.is_ascii_whitespace() { c } else { '"' }),
            );
            length
        } else {
            code.push(if first.is_ascii() { first } else { '_' });
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    code
}

fn comment_length(text: &str, nests: bool) -> Option<usize> {
    if text.starts_with("//") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    let mut rest = text.strip_prefix("/*")?.as_bytes();
    let mut depth = 1;
    while depth > 0 {
        (depth, rest) = match rest {
            [b'*', b'/', rest @ ..] => (depth - 1, rest),
            [b'/', b'*', rest @ ..] if nests => (depth + 1, rest),
            [_, rest @ ..] => (depth, rest),
            [] => break,
        };
    }
    Some(text.len() - rest.len())
}

fn literal_length(text: &str) -> Option<usize> {
    if let Some(fenced) = text.strip_prefix('r') {
        let fence = &fenced[..fenced.len() - fenced.trim_start_matches('#').len()];
        let body = fenced[fence.len()..].strip_prefix('"')?;
        return Some(text.len() - body.split_once(&format!("\"{fence}"))?.1.len());
    }
    let mut characters = text.char_indices();
    let (_, quote) = characters.next().filter(|(_, c)| matches!(c, '"' | '\''))?;
    let is_lifetime =
        quote == '\'' && !text.starts_with("'\\") && text.chars().nth(2) != Some('\'');
    while let Some((offset, c)) = characters.next().filter(|_| !is_lifetime) {
        if c == '\\' {
            characters.next();
        } else if c == quote {
            return Some(offset + 1);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(source: &str) -> (u64, u64) {
        let (counted, _) = count_rust(source);
        (counted.lines, counted.unsafe_lines)
    }

    #[test]
    fn comments_and_blanks_are_not_counted_but_their_lookalikes_are() {
        assert_eq!(
            lines("//! é\n\n/* a /* b */\n c */\nfn f() {} // d\n"),
            (1, 0)
        );
        assert_eq!(
            lines("let a = \"/*\\\"\";\nlet b = '\"';\nlet c = r#\"\"//\"#;\n// e\nf::<'a>();"),
            (4, 0)
        );
    }

    #[test]
    fn tests_are_left_out_wherever_they_are() {
        let source = "fn a() {}\n#[cfg(test)]\nmod t {\n fn b() { \"}\"; }\n}\n#[cfg(test)]\nmod model;\nfn c() {}\n";
        assert_eq!(lines(source), (2, 0));
        assert_eq!(count_rust(source).1, ["model"]);
    }

    #[test]
    fn whole_of_an_unsafe_block_or_function_is_unsafe() {
        assert_eq!(
            lines("fn a() {\n unsafe {\n  // why\n  b();\n }\n c();\n}"),
            (6, 3)
        );
        assert_eq!(
            lines("unsafe fn a(b: [u8; 2]) {\n c();\n}\nglobal_asm!(\n \"nop\"\n);\nfn d() {}"),
            (7, 6)
        );
        assert_eq!(
            lines("#![forbid(unsafe_code)]\n#[unsafe(no_mangle)]\nfn a() { \"unsafe {\"; }"),
            (3, 0)
        );
    }

    #[test]
    fn all_of_c_is_unsafe() {
        assert_eq!(
            count_unchecked("/* /* */\nint a;\n\n// b\n"),
            Lines {
                lines: 1,
                unsafe_lines: 1
            }
        );
    }
}
