//! Text and numbers for a terminal.

mod digest;
mod labels;
mod table;

pub use labels::{Family, category_name, event_name, key, lengths_text, place, short, terse, uncloned};
pub use table::{Column, Table, code, prose};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The width of text that is not drawn for one terminal.
pub const COLUMNS: usize = 80;

/// Names and paths come from the user's files, so control characters in them must not reach the terminal.
pub fn printable(text: &str) -> String {
    let is_hazard = |c: char| {
        // Line separators and changes of direction, and two characters that XML forbids.
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut printable = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_hazard(c) { printable.extend(c.escape_default()) } else { printable.push(c) });
    printable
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

pub fn signed(number: i128) -> String {
    let sign = ["-", "", "+"][(number.signum() + 1) as usize];
    format!("{sign}{}", grouped(number.unsigned_abs().try_into().unwrap_or(u64::MAX)))
}

/// Such as `12.3M`, in at most six columns.
pub fn brief(number: u64) -> String {
    let thousands = number.checked_ilog10().unwrap_or(0) / 3;
    match ["k", "M", "G", "T", "P", "E"].get((thousands as usize).wrapping_sub(1)).filter(|_| number >= 10_000) {
        Some(unit) => format!("{:.1}{unit}", (number / 1000u64.pow(thousands - 1) / 100) as f64 / 10.0),
        None => number.to_string(),
    }
}

/// How much `after` differs from `before`, as a percentage.
pub fn change(before: u64, after: u64) -> String {
    match (before, after) {
        _ if before == after => "=".to_owned(),
        (0, _) => "new".to_owned(),
        _ if after / before >= 10 => format!("{}x", grouped(after / before)),
        _ => format!("{:+.1}%", 100.0 * (after as f64 / before as f64 - 1.0)),
    }
}

/// Such as `1 call` and `2 calls`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// Source text and disassembly may be laid out with tabs.
pub fn untabbed(text: &str) -> String {
    printable(&text.replace('\t', "    "))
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
    fn brief_numbers_never_round_up_to_a_seventh_column() {
        assert_eq!([9_999, 12_345, 999_999, 1_250_000].map(brief), ["9999", "12.3k", "999.9k", "1.2M"]);
    }

    #[test]
    fn changes_are_relative_to_the_first_figure() {
        let changes = [(200, 150), (200, 201), (5, 5), (0, 3), (2, 64)].map(|(before, after)| change(before, after));
        assert_eq!(changes, ["-25.0%", "+0.5%", "=", "new", "32x"]);
    }

    #[test]
    fn long_names_lose_their_template_arguments() {
        assert_eq!(terse("gemm<float, 4>"), "gemm<float, 4>");
        assert_eq!(terse("std::map<std::pair<int, int>, std::string>::operator<<"), "std::map<…>::operator<<");
        assert_eq!(
            terse("<alloc::vec::Vec<T, A> as core::ops::Drop>::drop"),
            "<alloc::vec::Vec<…> as core::ops::Drop>::drop"
        );
    }

    #[test]
    fn thousands_are_grouped() {
        assert_eq!([999, 1000, 12_003_004].map(grouped), ["999", "1,000", "12,003,004"]);
    }
}
