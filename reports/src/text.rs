//! Text and numbers for a terminal.

mod labels;

pub use labels::{category_name, event_name, place};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Names and paths come from the user's files, so control characters in them must not reach the terminal.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if c.is_control() || reorders(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Printable text of at most `columns`, cut at its end if need be.
pub fn fit(text: &str, columns: usize) -> String {
    let text = printable(text);
    if text.width() <= columns {
        return text;
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// [`fit`], padded to exactly `columns`.
pub fn cell(text: &str, columns: usize) -> String {
    let text = fit(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(text.width())))
}

pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(printable("a\x1b[2Jb\n"), "a\\u{1b}[2Jb\\n");
    }

    #[test]
    fn cells_count_columns_not_characters() {
        assert_eq!(cell("步骤步骤", 6), "步骤… ");
        assert_eq!(cell("步骤", 6), "步骤  ");
    }

    #[test]
    fn thousands_are_grouped() {
        assert_eq!([999, 1000, 12_003_004].map(grouped), ["999", "1,000", "12,003,004"]);
    }
}
