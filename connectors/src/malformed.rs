//! Why a record could not be decoded.

use thiserror::Error;

use crate::Row;

/// A record that cannot be decoded. It displays as what is wrong, where in the record, and what to try.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error(transparent)]
pub struct Malformed(#[from] Flaw);

/// `at` is a byte's index in the record. Messages count from 1, as editors do.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum Flaw {
    #[error(
        "not a JSON object: it does not start with `{{`; write one object a line, or set `format` to \
         \"csv\", \"syslog\", \"cri\" or \"text\""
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
    #[error(
        "not a syslog line: it starts with neither a <priority> nor a time such as `Mar  2 10:00:00`; for other lines, \
         set format = \"text\" and a `pattern`"
    )]
    NotSyslog,
    #[error("not a container log line: it does not start with a time, stdout or stderr, and F or P; check `format`")]
    NotCri,
    #[error("the line does not match `pattern`; if such lines are wanted, make the parts that they lack optional")]
    NoMatch,
    #[error(
        "not a Debezium change: it has no `op` of c, u, d, r, t or m; for rows without their envelope, set format = \
         \"json\""
    )]
    NotAChange,
    #[error("the change has no object as `after`; for MongoDB, flatten it with ExtractNewDocumentState and read JSON")]
    NoChangedRow,
    #[error("a decimal is too large or not the base64 that its schema says; set decimal.handling.mode to string")]
    BadDecimal,
}

impl Malformed {
    /// Whether it has bytes that are not UTF-8 where that matters.
    pub fn is_undecodable(&self) -> bool {
        matches!(self.0, Flaw::NotUtf8 { .. })
    }
}

impl Flaw {
    /// Refuses the row of a record whose bad bytes were replaced, if that shows in one of these slots.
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

impl From<std::str::Utf8Error> for Flaw {
    fn from(error: std::str::Utf8Error) -> Self {
        Self::NotUtf8 { at: error.valid_up_to() }
    }
}
