//! Keeps what an error quotes of its input to about a line, however long the input's lines are.

/// The most characters of one quoted value, or of one line of a file.
pub const LINE: usize = 100;

/// `text`, without its middle if it has more than `limit` characters.
pub fn shorten(text: &str, limit: usize) -> String {
    let count = text.chars().count();
    if count <= limit {
        return text.to_owned();
    }
    let (start, end) = (
        text.chars().take(limit / 2),
        text.chars().skip(count - limit / 2 + 1),
    );
    start.chain(['…']).chain(end).collect()
}

/// One line of a message, with each value in quotes or backquotes shortened, and with no control
/// character left for a terminal to act on.
pub fn shorten_quoted(line: &str) -> String {
    /// For what no quote marks, such as a path. It leaves room for the longest advice.
    const LONGEST_MESSAGE: usize = 6 * LINE;
    let mut line = line.replace(|c: char| c.is_control() && c != '\t', " ");
    for quote in ["`", "\""] {
        let parts = line.split(quote).enumerate();
        let parts = parts
            .map(|(index, part)| shorten(part, if index % 2 == 1 { LINE } else { usize::MAX }));
        line = Vec::from_iter(parts).join(quote);
    }
    let words = line.split(' ').map(|word| shorten(word, 3 * LINE));
    shorten(&Vec::from_iter(words).join(" "), LONGEST_MESSAGE)
}

/// The part of `line` around `column`, and where that column is in it.
pub fn around(line: &str, column: usize) -> (String, usize) {
    let count = line.chars().count();
    let first = column
        .saturating_sub(LINE / 2)
        .min(count.saturating_sub(LINE));
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    let shown = String::from_iter(line.chars().skip(first).take(LINE));
    (
        [mark(first > 0), &shown, mark(first + LINE < count)].concat(),
        column - first + usize::from(first > 0),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_value_loses_its_middle_and_the_advice_stays() {
        let message = format!("unknown key `{}`, expected `a` or `b`", "é \n".repeat(9000));
        let shown = shorten_quoted(&message);
        assert!(shown.starts_with("unknown key `é") && shown.ends_with("`, expected `a` or `b`"));
        assert_eq!(shown.chars().count(), 35 + LINE);
        assert_eq!(shorten_quoted("a `b` \"c\"\x1b"), "a `b` \"c\" ");
    }

    #[test]
    fn column_points_at_the_same_character_in_the_excerpt() {
        for (before, after) in [(0, 0), (3, 5), (0, 500), (500, 0), (500, 500), (70, 20)] {
            let line = format!("{}x{}", "é".repeat(before), "é".repeat(after));
            let (shown, column) = around(&line, before);
            assert_eq!(shown.chars().nth(column), Some('x'));
            assert!(shown.chars().count() <= LINE + 2);
        }
    }
}
