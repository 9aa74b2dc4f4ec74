//! Saving a report, and opening one with an error that says what else the file is.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Report, SCHEMA_VERSION, Timeline};

const ELF_MAGIC: &[u8] = b"\x7fELF";
/// About two million call sites.
const MOST_BYTES: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it is a program, not a report; `sim run --json REPORT ELF` makes one")]
    Program,
    #[error("it is larger than {} GiB", MOST_BYTES >> 30)]
    TooLarge,
    #[error("it is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("it is cut off: the JSON stops in the middle, after {0} bytes")]
    CutOff(usize),
    #[error("it is JSON, but not a report of sim's")]
    OtherJson,
    #[error("it has schema {0}, and this sim reads schema {SCHEMA_VERSION}; a newer sim made it")]
    Newer(u64),
    #[error("the report is damaged: {0}")]
    Damaged(String),
}

/// UTF-8, unless a byte-order mark says UTF-16, as PowerShell's do.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(decode(&std::fs::read(path)?).into_owned())
}

/// On one line.
pub fn write_json(value: &impl Serialize, writer: impl Write) -> io::Result<()> {
    let mut writer = io::BufWriter::with_capacity(64 << 10, writer);
    serde_json::to_writer(&mut writer, value)?;
    writeln!(writer)?;
    writer.flush()
}

/// Says why a text is not a report of this schema. `error` is from reading it as one.
fn diagnose(text: &str, error: Option<serde_json::Error>) -> ReadError {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u64,
    }

    let fields = match serde_json::from_str::<HashMap<String, IgnoredAny>>(text) {
        Ok(fields) => fields,
        Err(_) if text.trim().is_empty() => return ReadError::Empty,
        Err(error) if error.is_eof() => return ReadError::CutOff(text.len()),
        Err(_) => {
            return serde_json::from_str::<IgnoredAny>(text).map_or_else(ReadError::NotJson, |_| ReadError::OtherJson);
        }
    };
    let is_ours = fields.contains_key("schema_version")
        && ["run", "totals", "call_sites"].iter().any(|&key| fields.contains_key(key));
    match serde_json::from_str(text) {
        Ok(Versioned { schema_version }) if schema_version > SCHEMA_VERSION.into() => ReadError::Newer(schema_version),
        _ => error.filter(|_| is_ours).map_or(ReadError::OtherJson, |error| ReadError::Damaged(error.to_string())),
    }
}

impl Report {
    pub fn open(path: &Path) -> Result<Report, ReadError> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        let size = file.metadata()?.len();
        (&file).take(ELF_MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes == ELF_MAGIC {
            return Err(ReadError::Program);
        }
        if size <= MOST_BYTES {
            bytes.reserve(size as usize);
            file.take(MOST_BYTES).read_to_end(&mut bytes)?;
        }
        if size.max(bytes.len() as u64) > MOST_BYTES { Err(ReadError::TooLarge) } else { Report::from_json(&bytes) }
    }

    pub fn from_json(bytes: &[u8]) -> Result<Report, ReadError> {
        let text = decode(bytes);
        match serde_json::from_str::<Report>(&text) {
            Ok(report) if report.schema_version == SCHEMA_VERSION => match report.inconsistent_part() {
                Some(part) => Err(ReadError::Damaged(format!("`{part}` does not fit the rest"))),
                None => Ok(report),
            },
            other => Err(diagnose(&text, other.err())),
        }
    }

    pub fn write_json(&self, writer: impl Write) -> io::Result<()> {
        write_json(self, writer)
    }

    /// Everything else trusts the positions in a report.
    fn inconsistent_part(&self) -> Option<&'static str> {
        let is_site = |site: Option<usize>| site.is_none_or(|site| site < self.call_sites.len());
        let is_tree = self.call_tree.iter().enumerate().all(|(node, context)| {
            is_site(context.site)
                && context.parent < Some(node)
                && context.rejoins.iter().all(|&callee| callee < self.call_tree.len())
        });
        let mut instructions = self.listings.iter().flat_map(|listing| &listing.instructions);
        let parts = [
            ("call_tree", is_tree),
            ("listings", instructions.all(|instruction| is_site(instruction.site))),
            ("timeline", self.timeline.iter().all(Timeline::is_consistent)),
        ];
        parts.into_iter().find(|&(_, fits)| !fits).map(|(part, _)| part)
    }
}
