//! Where one file's records start and end.
//!
//! A record's extent depends only on the bytes from its start on. That is why chunks may be cut, and reading may
//! resume, between any two records.

use std::ops::Range;

use memchr::{memchr2, memrchr2};

use crate::csv::Table;
use crate::json::{Names, ValueEnd, is_between_values};
use crate::refine::Refinery;

/// What the reader learned from a file's start, shared with all its chunks.
#[derive(Debug)]
pub(super) struct Syntax {
    pub shape: Shape,
    pub max_record_bytes: usize,
    pub refinery: Option<Refinery>,
}

#[derive(Debug)]
pub(super) enum Shape {
    JsonLines(Names),
    JsonDocument(Names),
    Csv(Table),
}

/// A record or a blank line. CRLF is a line end and then a blank line.
pub(super) struct Frame {
    pub record: Range<usize>,
    /// Where the search for the next one starts.
    pub next: usize,
}

impl Syntax {
    /// The first frame from `from` on, if it is whole. With `at_end`, no bytes follow these.
    pub fn frame(&self, bytes: &[u8], from: usize, at_end: bool) -> Option<Frame> {
        let start = self.skip_gap(bytes, from);
        let rest = Some(&bytes[start..]).filter(|rest| !rest.is_empty())?;
        let (len, line_end) = match &self.shape {
            Shape::JsonLines(_) => (memchr2(b'\n', b'\r', rest), 1),
            Shape::JsonDocument(_) => (ValueEnd::default().find(rest), 0),
            Shape::Csv(table) => (table.dialect.row_len(rest, self.max_record_bytes, at_end), 1),
        };
        let end = start + len.or(at_end.then_some(rest.len()))?;
        Some(Frame { record: start..end, next: bytes.len().min(end + line_end) })
    }

    /// How many of `bytes` are whole frames, whatever follows them.
    pub fn whole_len(&self, bytes: &[u8]) -> usize {
        let mut len = match &self.shape {
            Shape::JsonLines(_) => return memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1),
            Shape::JsonDocument(_) => 0,
            Shape::Csv(table) => table.dialect.late_row_start(bytes),
        };
        while let Some(frame) = self.frame(bytes, len, false) {
            len = frame.next;
        }
        self.skip_gap(bytes, len)
    }

    fn skip_gap(&self, bytes: &[u8], from: usize) -> usize {
        match self.shape {
            Shape::JsonDocument(_) => from + bytes[from..].iter().take_while(|&&byte| is_between_values(byte)).count(),
            _ => from,
        }
    }

    pub fn end_search(&self) -> EndSearch {
        match self.shape {
            Shape::JsonDocument(_) => EndSearch::Value(ValueEnd::default()),
            _ => EndSearch::Line,
        }
    }
}

/// The search for the end of a record that is too long to hold.
pub(super) enum EndSearch {
    Line,
    Value(ValueEnd),
}

impl EndSearch {
    /// How many bytes of this piece lie before the next frame, if the record ends in it.
    pub fn find(&mut self, piece: &[u8]) -> Option<usize> {
        match self {
            Self::Line => memchr2(b'\n', b'\r', piece).map(|end| end + 1),
            Self::Value(value) => value.find(piece),
        }
    }
}
