//! A table that can be written for a terminal or as Markdown.

use std::fmt::{self, Display, Write};

use unicode_width::UnicodeWidthStr;

use super::{cell, printable};

/// However many figures stand beside it, a column of names keeps this much.
const NARROWEST_NAME: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    /// Our own words.
    Label,
    /// Text from the user's files.
    Name,
    Figure,
}

pub struct Table {
    pub columns: Vec<(Column, String)>,
    pub rows: Vec<Vec<String>>,
}

/// Markdown that shows any text as it is, in a table too. As code it is also safe from links and mentions.
pub fn code(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " .,:;+-/()%".contains(c);
    match printable(text).replace(" -> ", " → ") {
        text if text.trim().is_empty() => String::new(),
        text if !text.contains(['`', '|', '<', '\\']) => format!("`{text}`"),
        text => {
            let escaped = text.chars().map(|c| if is_plain(c) { c.into() } else { format!("&#{};", u32::from(c)) });
            format!("<code>{}</code>", escaped.collect::<String>())
        }
    }
}

/// The same for a sentence: only what is in backticks, and any word that is more than letters, becomes code.
pub fn prose(text: &str) -> String {
    let word = |word: &str| {
        let (bare, end) = word.split_at(word.trim_end_matches([',', ':', ';']).len());
        if bare.chars().all(char::is_alphanumeric) { word.to_owned() } else { code(bare) + end }
    };
    let parts = text.split('`').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split(' ').map(word).collect(),
        _ => vec![code(part)],
    });
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ").replace("` ,", "`,")
}

impl Table {
    /// A column of `first`, and then columns of figures.
    pub fn new(first: Column, titles: impl IntoIterator<Item = impl Into<String>>) -> Table {
        let kinds = std::iter::once(first).chain(std::iter::repeat(Column::Figure));
        Table { columns: kinds.zip(titles.into_iter().map(Into::into)).collect(), rows: Vec::new() }
    }

    pub fn with_rows<R: Into<Vec<String>>>(self, rows: impl IntoIterator<Item = R>) -> Table {
        Table { rows: rows.into_iter().map(Into::into).collect(), ..self }
    }

    /// The titles and then the rows, indented. The first column is cut, or padded, to make them `width` wide.
    pub fn lines(&self, width: usize) -> Vec<String> {
        let titles: Vec<String> = self.columns.iter().map(|(_, title)| title.clone()).collect();
        let rows = || std::iter::once(&titles).chain(&self.rows);
        let widest = |column: usize| rows().map(|row| printable(&row[column]).width()).max().unwrap_or(0);
        let widths: Vec<usize> = (1..self.columns.len()).map(widest).collect();
        let first = width.saturating_sub(widths.iter().map(|width| width + 2).sum()).max(NARROWEST_NAME);
        let lines = rows().enumerate().map(|(index, row)| {
            let mut line = cell(&format!("{}{}", if index == 0 { "" } else { "  " }, row[0]), first);
            for ((text, (kind, _)), &width) in row.iter().zip(&self.columns).skip(1).zip(&widths) {
                let text = printable(text);
                let padding = " ".repeat(width - text.width());
                line += &match kind {
                    Column::Figure => format!("  {padding}{text}"),
                    _ => format!("  {text}{padding}"),
                };
            }
            line.trim_end().to_owned()
        });
        lines.collect()
    }

    /// After an empty line. A table without rows is left out.
    pub fn text(&self, width: usize) -> impl Display {
        fmt::from_fn(
            move |f| if self.rows.is_empty() { Ok(()) } else { writeln!(f, "\n{}", self.lines(width).join("\n")) },
        )
    }

    /// The same. Titles and figures must be our own words.
    pub fn markdown(&self) -> impl Display {
        fmt::from_fn(move |f| {
            if self.rows.is_empty() {
                return Ok(());
            }
            f.write_char('\n')?;
            let mut line = |cells: Vec<String>| writeln!(f, "| {} |", cells.join(" | "));
            line(self.columns.iter().map(|(_, title)| title.clone()).collect())?;
            line(
                self.columns
                    .iter()
                    .map(|&(kind, _)| if kind == Column::Figure { "--:" } else { "---" }.into())
                    .collect(),
            )?;
            self.rows.iter().try_for_each(|row| {
                let cells = row.iter().zip(&self.columns);
                line(
                    cells
                        .map(
                            |(text, (kind, _))| {
                                if *kind == Column::Name { code(text) } else { text.replace("  ", "&emsp;") }
                            },
                        )
                        .collect(),
                )
            })
        })
    }
}
