//! Text in aligned columns.

/// A table with a line of headings. Columns of numbers are aligned to the right.
pub fn render<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let lines: Vec<_> = [headings.map(str::to_owned)]
        .into_iter()
        .chain(rows)
        .collect();
    let mut text = vec![String::new(); lines.len()];
    for column in 0..N {
        let cells = || lines.iter().map(|line| line[column].as_str());
        let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
        let numeric = cells()
            .skip(1)
            .all(|cell| cell.is_empty() || cell.parse::<f64>().is_ok());
        for (line, cell) in text.iter_mut().zip(cells()) {
            *line += &if numeric {
                format!("{cell:>width$}  ")
            } else {
                format!("{cell:width$}  ")
            };
        }
    }
    text.iter()
        .map(|line| line.trim_end().to_owned() + "\n")
        .collect()
}
