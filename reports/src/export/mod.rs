//! A report in the formats of other tools. In each, the text that came from the user's files stays text.

mod callgrind;
mod csv;
mod folded;
mod html;
mod markdown;
mod perfetto;

use crate::Report;

/// The JSON Schema of a report.
pub fn json_schema() -> String {
    format!("{:#}\n", schemars::schema_for!(Report).as_value())
}
