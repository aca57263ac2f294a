//! Where one file's records start and end.
//!
//! A record's extent depends only on the bytes from its start on. That is why chunks may be cut, and reading may
//! resume, between any two records.

use std::ops::Range;
use std::sync::Arc;

use encoding_rs::Encoding;
use memchr::{memchr, memchr2, memrchr, memrchr2};

use super::overrun::Overrun;
use crate::csv::Table;
use crate::json::{Framing, Names};
use crate::notes::Note;
use crate::refine::Refinery;
use crate::{Format, Layout};

/// What the reader learned from a file's start, shared with all its chunks.
#[derive(Debug)]
pub(super) struct Syntax {
    pub shape: Shape,
    pub max_record_bytes: usize,
    pub refinery: Option<Arc<Refinery>>,
    /// UTF-8, or one of a byte a character.
    pub encoding: &'static Encoding,
    pub bad_bytes: Arc<Note>,
}

#[derive(Debug)]
pub(super) enum Shape {
    Json(Names, Framing),
    Csv(Box<Table>),
    /// Each chunk makes a decoder of this.
    Lines(Box<Layout>),
}

/// A record or a blank line. CRLF is a line end and then a blank line.
pub(super) struct Frame {
    pub record: Range<usize>,
    /// Where the search for the next one starts.
    pub next: usize,
}

impl Syntax {
    pub fn new(shape: Shape, layout: &Layout, refinery: Option<Arc<Refinery>>) -> Self {
        let bad_bytes = Arc::new(Note::new(
            "it has bytes that are not UTF-8; if all of it is in another encoding, set `encoding`, such as \
             encoding = \"windows-1252\"",
        ));
        Self { shape, max_record_bytes: layout.max_record_bytes, refinery, encoding: layout.encoding, bad_bytes }
    }

    pub fn with_shape(&self, shape: Shape) -> Self {
        Self { shape, refinery: self.refinery.clone(), bad_bytes: Arc::clone(&self.bad_bytes), ..*self }
    }

    /// A container's carriage returns, as in a progress bar, are in its log as they are.
    fn ends_only_at_line_feeds(&self) -> bool {
        matches!(&self.shape, Shape::Lines(layout) if layout.format == Format::Cri)
    }

    /// The first frame from `from` on, if it is whole. With `at_end`, no bytes follow these.
    pub fn frame(&self, bytes: &[u8], from: usize, at_end: bool) -> Option<Frame> {
        let rest = Some(&bytes[from..]).filter(|rest| !rest.is_empty())?;
        let len = match &self.shape {
            Shape::Json(_, framing) => {
                return framing.frame(bytes, from, at_end).map(|(record, next)| Frame { record, next });
            }
            Shape::Csv(table) => table.dialect.row_len(rest, self.max_record_bytes, at_end),
            Shape::Lines(_) if self.ends_only_at_line_feeds() => memchr(b'\n', rest),
            Shape::Lines(_) => memchr2(b'\n', b'\r', rest),
        };
        let end = from + len.or(at_end.then_some(rest.len()))?;
        Some(Frame { record: from..end, next: bytes.len().min(end + 1) })
    }

    /// How many of `bytes` are whole frames, whatever follows them.
    pub fn whole_len(&self, bytes: &[u8]) -> usize {
        let mut len = match &self.shape {
            Shape::Lines(_) if self.ends_only_at_line_feeds() => return memrchr(b'\n', bytes).map_or(0, |end| end + 1),
            Shape::Json(_, Framing::Lines) | Shape::Lines(_) => match memrchr2(b'\n', b'\r', bytes) {
                Some(end) => return end + 1,
                None => 0,
            },
            Shape::Json(..) => 0,
            Shape::Csv(table) => table.dialect.late_row_start(bytes),
        };
        while let Some(frame) = self.frame(bytes, len, false) {
            len = frame.next;
        }
        len
    }

    /// Whether `bytes`, which start a frame, are only what lies between records, such as the end of a wrapper.
    pub fn is_gap(&self, bytes: &[u8]) -> bool {
        let Shape::Json(_, framing) = &self.shape else { return bytes.is_empty() };
        let mut search = framing.search();
        search.find(bytes).is_none() && search.record().is_none()
    }

    pub fn end_search(&self) -> EndSearch {
        match &self.shape {
            Shape::Json(_, framing) => EndSearch::Json(Overrun::new(framing.search(), self.max_record_bytes).into()),
            _ if self.ends_only_at_line_feeds() => EndSearch::LineFeed,
            _ => EndSearch::Line,
        }
    }
}

/// The search for the end of a record that is too long to hold.
pub(super) enum EndSearch {
    Line,
    LineFeed,
    Json(Box<Overrun>),
}

impl EndSearch {
    /// How many bytes of this piece lie before the next frame, if the record ends in it.
    pub fn find(&mut self, piece: &[u8]) -> Option<usize> {
        match self {
            Self::Line => memchr2(b'\n', b'\r', piece).map(|end| end + 1),
            Self::LineFeed => memchr(b'\n', piece).map(|end| end + 1),
            Self::Json(frame) => frame.find(piece),
        }
    }
}
