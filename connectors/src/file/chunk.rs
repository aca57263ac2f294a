//! A run of whole records, which any thread can decode.

use std::ops::Range;
use std::sync::Arc;

use super::syntax::{Frame, Shape, Syntax};
use crate::csv::Table;
use crate::json::{Decoder, Framing, LineBreaks, Names, mended_json};
use crate::malformed::Flaw;
use crate::refine::Refinery;
use crate::{Malformed, Row};

/// How much of a record over the size limit is kept to show.
const EXCERPT_BYTES: usize = 4096;

/// Where a record lies in its [`Chunk`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordSpan {
    start: usize,
    end: usize,
    next: usize,
}

/// Whole records of one file. There may be none, if all its lines are blank.
#[derive(Debug)]
pub struct Chunk {
    syntax: Arc<Syntax>,
    bytes: Vec<u8>,
    /// What to add to an index to get a position in the file.
    base: u64,
    /// The bytes are only the start of one record, which is over the size limit.
    is_excerpt: bool,
    /// The bytes are just one JSON record, or none, of a frame that starts at this position and was too long to hold.
    frame_start: Option<u64>,
}

impl Chunk {
    pub(super) fn new(syntax: Arc<Syntax>, bytes: Vec<u8>, position: u64) -> Self {
        Self { syntax, bytes, base: position, is_excerpt: false, frame_start: None }
    }

    pub(super) fn oversized(syntax: Arc<Syntax>, excerpt: Vec<u8>, position_after: u64) -> Self {
        let base = position_after - excerpt.len() as u64;
        Self { is_excerpt: true, ..Self::new(syntax, excerpt, base) }
    }

    /// `record` is all that is kept of the frame at `frame`.
    pub(super) fn of_long_frame(syntax: Arc<Syntax>, mut record: Vec<u8>, frame: Range<u64>) -> Self {
        let is_excerpt = record.len() > syntax.max_record_bytes;
        if is_excerpt {
            record = Self::excerpt(&record, syntax.max_record_bytes).to_vec();
        }
        Self { is_excerpt, frame_start: Some(frame.start), ..Self::oversized(syntax, record, frame.end) }
    }

    /// What to keep of a record that is over `limit`.
    pub(super) fn excerpt(record: &[u8], limit: usize) -> &[u8] {
        let len = limit.min(EXCERPT_BYTES);
        let starts_character = |&at: &usize| record[at] & 0xc0 != 0x80;
        &record[..(len.saturating_sub(3)..=len).rfind(starts_character).unwrap_or(len)]
    }

    /// Calls `each` for every record, in order. Blank lines and empty rows are not records.
    pub fn decode(&self, mut each: impl FnMut(RecordSpan, Result<&Row<'_>, Malformed>)) {
        if self.is_excerpt {
            return each(RecordSpan { start: 0, end: self.len(), next: self.len() }, Err(self.too_long().into()));
        }
        let mut each = |span, row: Result<Row<'_>, Flaw>| each(span, row.as_ref().map_err(|&flaw| flaw.into()));
        match &self.syntax.refinery {
            None => self.decode_shape(&mut each),
            Some(refinery) => self.decode_refined(refinery, &mut each),
        }
    }

    fn decode_refined(&self, refinery: &Refinery, each: &mut dyn FnMut(RecordSpan, Decoded<'_>)) {
        let mut space = refinery.workspace();
        self.decode_shape(&mut |span, row| each(span, refinery.refine(self.raw(span), row, &mut space)));
    }

    fn decode_shape(&self, each: &mut impl FnMut(RecordSpan, Decoded<'_>)) {
        match &self.syntax.shape {
            Shape::Json(names, Framing::Lines) => self.decode_json(names, LineBreaks::EndRecords, each),
            Shape::Json(names, _) => self.decode_json(names, LineBreaks::AreSpace, each),
            Shape::Csv(table) => self.decode_csv(table, each),
        }
    }

    fn decode_json(&self, names: &Names, line_breaks: LineBreaks, each: &mut impl FnMut(RecordSpan, Decoded<'_>)) {
        let mut decoder = Decoder::new(names, line_breaks);
        let lines = if line_breaks == LineBreaks::EndRecords { self.text() } else { "" };
        let mut start = 0;
        loop {
            // The scanner finds the end of a sound line itself, which saves a pass. All else is framed first.
            while let Some(rest) = lines.get(start..)
                && let Some(len) = decoder.scan(names, rest)
                && let [line_end @ (b'\n' | b'\r'), after @ ..] = &rest.as_bytes()[len..]
                && len <= self.syntax.max_record_bytes
            {
                each(RecordSpan { start, end: start + len, next: start + len + 1 }, Ok(decoder.row(names, rest)));
                start += len + 1 + usize::from(*line_end == b'\r' && after.first() == Some(&b'\n'));
            }
            let Some((span, record)) = self.next_record(start) else { return };
            start = span.next;
            if !record.is_ok_and(is_blank) {
                each(span, record.and_then(|record| decoder.decode(names, record)));
            }
        }
    }

    fn decode_csv(&self, table: &Table, each: &mut impl FnMut(RecordSpan, Decoded<'_>)) {
        let (mut cells, text) = (table.new_cells(), self.text());
        let mut start = 0;
        while let Some((span, record)) = self.next_record(start) {
            start = span.next;
            if record.is_ok_and(|record| table.dialect.is_empty_row(record)) {
                continue;
            }
            let checked = text.get(span.start..span.end);
            match record.and_then(|record| checked.map_or_else(|| table.text(record), |text| Ok(text.into()))) {
                Ok(record) => each(span, table.decode(&record, &mut cells)),
                Err(flaw) => each(span, Err(flaw)),
            }
        }
    }

    /// The chunk up to its first byte that is not UTF-8. One check of it all is faster than one for each record.
    fn text(&self) -> &str {
        simdutf8::basic::from_utf8(&self.bytes)
            .unwrap_or_else(|_| self.bytes.utf8_chunks().next().map_or("", |text| text.valid()))
    }

    fn next_record(&self, from: usize) -> Option<(RecordSpan, Result<&[u8], Flaw>)> {
        let Frame { record, next } = match self.frame_start {
            Some(_) => (from < self.len()).then(|| Frame { record: 0..self.len(), next: self.len() })?,
            None => self.syntax.frame(&self.bytes, from, true)?,
        };
        let (start, bytes, limit) = (record.start, &self.bytes[record], self.syntax.max_record_bytes);
        let (kept, record) =
            if bytes.len() > limit { (Self::excerpt(bytes, limit), Err(self.too_long())) } else { (bytes, Ok(bytes)) };
        Some((RecordSpan { start, end: start + kept.len(), next }, record))
    }

    fn too_long(&self) -> Flaw {
        Flaw::TooLong { limit: self.syntax.max_record_bytes }
    }

    /// The record as written, without its line end. Of one over the size limit, only the first 4 KiB.
    ///
    /// It need not be UTF-8: it may be malformed, or a CSV row in Windows-1252.
    ///
    /// # Panics
    /// May panic if the span is from another chunk.
    pub fn raw(&self, span: RecordSpan) -> &[u8] {
        &self.bytes[span.start..span.end]
    }

    /// Appends a record that is not malformed as a JSON object with all its fields, wanted or not.
    pub fn write_object(&self, span: RecordSpan, out: &mut Vec<u8>) {
        match &self.syntax.shape {
            Shape::Csv(table) => table.write_object(&table.text(self.raw(span)).unwrap_or_default(), out),
            Shape::Json(..) => out.extend(mended_json(self.raw(span)).trim_start_matches('\u{feff}').trim().bytes()),
        }
    }

    /// What to give [`FileReader::seek`](super::FileReader::seek) to read a record that is not malformed again.
    pub fn position_of(&self, span: RecordSpan) -> u64 {
        let mut start = span.start;
        // Without the punctuation before it, an item could be taken for a wrapper.
        if let Shape::Json(_, Framing::Wrapped(_)) = self.syntax.shape {
            let starts = std::iter::successors(Some(0), |from| Some(self.next_record(*from)?.0.next));
            start = starts.take_while(|from| *from <= span.start).last().unwrap_or(0);
        }
        self.frame_start.unwrap_or(self.base + start as u64)
    }

    /// What to give [`FileReader::seek`](super::FileReader::seek) to go on with the record after this one.
    pub fn position_after(&self, span: RecordSpan) -> u64 {
        self.base + span.next as u64
    }

    /// How many bytes it holds.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether it holds no bytes.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
}

type Decoded<'a> = Result<Row<'a>, Flaw>;

fn is_blank(line: &[u8]) -> bool {
    !line.starts_with(b"{") && str::from_utf8(line).is_ok_and(|line| line.trim_start().is_empty())
}
