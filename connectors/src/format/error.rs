//! Why a record could not be decoded.

use thiserror::Error;

use super::Format;
use crate::row::Row;

/// A record that cannot be decoded. It displays as what is wrong, where in the record, and what to try.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error(transparent)]
pub struct Malformed(#[from] DecodeError);

/// It is `Copy`, so that the decoding loop has nothing to drop. `at` is an index in the record, and messages count
/// from 1, as editors do.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum DecodeError {
    #[error(
        "not a JSON object: it does not start with `{{`; write one object a line, or set `format` to {}",
        other_formats()
    )]
    NotAnObject,
    #[error("not valid JSON: expected {expected} at byte {}; mend the record or the program that wrote it", at + 1)]
    Syntax { expected: &'static str, at: usize },
    #[error("not valid JSON: it breaks off after {at} bytes; look for a cut line or a line break inside the record")]
    CutShort { at: usize },
    #[error("nested more than {limit} levels deep at byte {}; flatten the record", at + 1)]
    TooDeep { limit: usize, at: usize },
    #[error("not UTF-8 text at byte {}; set the source's `encoding`, such as encoding = \"windows-1252\"", at + 1)]
    NotUtf8 { at: usize },
    #[error("longer than {limit} bytes, so only its start is kept; look for lost line ends, or raise max_record_size")]
    TooLong { limit: usize },
    #[error("the row has {cells} cells and the header {columns}; put quotes around cells that hold {separator:?}")]
    TooManyCells { cells: usize, columns: usize, separator: char },
    #[error("the quote at byte {} is not closed; close it, and write a quote inside a cell as \"\"", at + 1)]
    UnclosedQuote { at: usize },
    #[error("a quote joins {lines} lines that look like rows of their own; if it is a stray quote, remove it")]
    RowsInQuotes { lines: usize },
    #[error("the row's header at byte {} lacks a column that is used; name its columns like the first's", position + 1)]
    HeaderLacksColumn { position: u64 },
    #[error("the row's header at byte {} has a column that is used twice; rename one", position + 1)]
    HeaderRepeatsColumn { position: u64 },
    /// Any other reason, as a message that says what is wrong and then, after a semicolon, what to try.
    #[error("{0}")]
    Invalid(&'static str),
}

/// The names of the formats that are not JSON, as a list in words.
fn other_formats() -> String {
    let others = Format::ALL.iter().filter(|format| !format.is_json());
    let mut names: Vec<_> = others.map(|format| format!("{:?}", format.name())).collect();
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}

impl Malformed {
    /// Whether the cause is bytes that are not UTF-8.
    pub fn is_undecodable(&self) -> bool {
        matches!(self.0, DecodeError::NotUtf8 { .. })
    }
}

impl DecodeError {
    /// Refuses the row of a record whose invalid bytes were replaced, if a replacement is in one of these slots.
    pub fn if_replaced<'a>(raw: &[u8], row: Row<'a>, mut slots: impl Iterator<Item = usize>) -> Result<Row<'a>, Self> {
        let mut json = Vec::new();
        let is_replaced = slots.any(|slot| {
            json.clear();
            row.write_json(slot, &mut json);
            memchr::memmem::find(&json, "\u{fffd}".as_bytes()).is_some()
        });
        str::from_utf8(raw).err().filter(|_| is_replaced).map_or(Ok(row), |error| Err(error.into()))
    }
}

impl From<std::str::Utf8Error> for DecodeError {
    fn from(error: std::str::Utf8Error) -> Self {
        Self::NotUtf8 { at: error.valid_up_to() }
    }
}
