//! Why a record could not be decoded.

use thiserror::Error;

/// A record that cannot be decoded. It displays as what is wrong, where in the record, and what to try.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error(transparent)]
pub struct Malformed(#[from] Flaw);

/// `at` is a byte's index in the record. Messages count from 1, as editors do.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum Flaw {
    #[error(
        "not a JSON object: it does not start with `{{`; write one object a line, or set format = \"csv\" for a table"
    )]
    NotAnObject,
    #[error("not valid JSON: expected {expected} at byte {}; mend the record or the program that wrote it", at + 1)]
    Syntax { expected: &'static str, at: usize },
    #[error("not valid JSON: it breaks off after {at} bytes; look for a cut line or a line break inside the record")]
    CutShort { at: usize },
    #[error("nested more than {limit} levels deep at byte {}; flatten the record", at + 1)]
    TooDeep { limit: usize, at: usize },
    #[error("not UTF-8 text at byte {}; if the file has another encoding, save it as UTF-8", at + 1)]
    NotUtf8 { at: usize },
    #[error("longer than {limit} bytes, so only its start is kept; look for lost line ends, or raise max_record_size")]
    TooLong { limit: usize },
    #[error("the row has {cells} cells and the header {columns}; put quotes around cells that hold {separator:?}")]
    TooManyCells { cells: usize, columns: usize, separator: char },
    #[error("the quote at byte {} is not closed; close it, and write a quote inside a cell as \"\"", at + 1)]
    UnclosedQuote { at: usize },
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

impl From<std::str::Utf8Error> for Flaw {
    fn from(error: std::str::Utf8Error) -> Self {
        Self::NotUtf8 { at: error.valid_up_to() }
    }
}
