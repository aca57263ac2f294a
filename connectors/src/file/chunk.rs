//! A run of whole records, which any thread can decode.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::UTF_8;

use super::syntax::{Frame, Shape, Syntax};
use crate::csv::Table;
use crate::json::{Decoder, Framing, LineBreaks, Names, mended_json};
use crate::malformed::Flaw;
use crate::refine::Refinery;
use crate::{Layout, Malformed, MessageDecoder, Row, Transcriber};

/// How much of a record over the size limit is kept to show.
const EXCERPT_BYTES: usize = 4096;

/// Where a record lies in its [`Chunk`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordSpan {
    start: usize,
    end: usize,
    next: usize,
}

/// A record that was put together from lines of a container's log.
#[derive(Debug)]
pub(super) struct JoinedRecord {
    pub range: Range<usize>,
    /// The position of its last line, and the one after the record.
    pub last_line: u64,
    pub after: u64,
    pub is_too_long: bool,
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
    /// Unless it is empty, the bytes are not as in the file, and these are the records in them.
    joined: Vec<JoinedRecord>,
}

impl Chunk {
    pub(super) fn new(syntax: Arc<Syntax>, bytes: Vec<u8>, position: u64) -> Self {
        Self { syntax, bytes, base: position, is_excerpt: false, frame_start: None, joined: Vec::new() }
    }

    /// `None` if there are no records.
    pub(super) fn joined(syntax: Arc<Syntax>, bytes: Vec<u8>, joined: Vec<JoinedRecord>) -> Option<Self> {
        let base = joined.first()?.after;
        Some(Self { joined, ..Self::new(syntax, bytes, base) })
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
        if let Shape::Lines(layout) = &self.syntax.shape {
            return self.decode_lines(layout, &mut each);
        } else if self.is_excerpt {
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
            Shape::Lines(_) => {}
        }
    }

    fn decode_lines(&self, layout: &Layout, each: &mut impl FnMut(RecordSpan, Result<&Row<'_>, Malformed>)) {
        let mut decoder = MessageDecoder::new(layout);
        self.lines(|span, is_too_long| match is_too_long {
            true => each(span, Err(self.too_long().into())),
            false => decoder.decode(self.raw(span), |row| each(span, row)),
        });
        if decoder.has_replaced_bytes() {
            self.syntax.bad_bytes.raise();
        }
    }

    /// Calls `each` for every record of a log, and says whether it is over the size limit.
    pub(super) fn lines(&self, mut each: impl FnMut(RecordSpan, bool)) {
        if self.is_excerpt {
            return each(RecordSpan { start: 0, end: self.len(), next: self.len() }, true);
        }
        for JoinedRecord { range, after, is_too_long, .. } in &self.joined {
            each(RecordSpan { start: range.start, end: range.end, next: (after - self.base) as usize }, *is_too_long);
        }
        let mut start = 0;
        while let Some((span, line)) = self.next_record(start).filter(|_| self.joined.is_empty()) {
            start = span.next;
            if !line.is_ok_and(|line| line.iter().all(|byte| *byte == 0 || byte.is_ascii_whitespace())) {
                each(span, line.is_err());
            }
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
                // The decoder sees to bytes that are not UTF-8.
                let text = (self.syntax.encoding != UTF_8).then(|| self.decoded(span));
                each(span, record.and_then(|raw| decoder.decode(names, text.as_deref().map_or(raw, str::as_bytes))));
            }
        }
    }

    fn decode_csv(&self, table: &Table, each: &mut impl FnMut(RecordSpan, Decoded<'_>)) {
        let (mut cells, text) = (table.new_cells(), self.text());
        let mut start = 0;
        while let Some((span, record)) = self.next_record(start) {
            start = span.next;
            if record.is_ok_and(|record| !table.is_record(record)) {
                continue;
            }
            match (record, text.get(span.start..span.end)) {
                (Err(flaw), _) => each(span, Err(flaw)),
                (Ok(_), Some(text)) => each(span, table.decode(text, &mut cells)),
                (Ok(raw), None) => {
                    let text = self.decoded(span);
                    let is_replaced = self.syntax.encoding == UTF_8 && matches!(text, Cow::Owned(_));
                    let row = table.decode(&text, &mut cells);
                    each(
                        span,
                        match row {
                            Ok(row) if is_replaced => Flaw::if_replaced(raw, row, 0..row.slots.len()),
                            row => row,
                        },
                    );
                }
            }
        }
    }

    /// The record as text, with U+FFFD for what is not of its encoding.
    pub fn decoded(&self, span: RecordSpan) -> Cow<'_, str> {
        self.syntax.encoding.decode_without_bom_handling(self.raw(span)).0
    }

    /// The chunk as far as it needs no decoding. One check of it all is faster than one for each record.
    fn text(&self) -> &str {
        if self.syntax.encoding != UTF_8 {
            return "";
        }
        simdutf8::basic::from_utf8(&self.bytes).unwrap_or_else(|_| {
            self.syntax.bad_bytes.raise();
            self.bytes.utf8_chunks().next().map_or("", |text| text.valid())
        })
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
    /// It need not be UTF-8: it may be malformed, or in the layout's encoding.
    ///
    /// # Panics
    /// May panic if the span is from another chunk.
    pub fn raw(&self, span: RecordSpan) -> &[u8] {
        &self.bytes[span.start..span.end]
    }

    /// Appends a record that is not malformed as a JSON object with all its fields, wanted or not.
    pub fn write_object(&self, span: RecordSpan, out: &mut Vec<u8>) {
        match &self.syntax.shape {
            Shape::Csv(table) => table.write_object(&self.decoded(span), out),
            Shape::Lines(layout) => Transcriber::of(layout).iter().for_each(|it| it.write_object(self.raw(span), out)),
            Shape::Json(..) if self.syntax.encoding != UTF_8 => {
                out.extend(mended_json(self.decoded(span).as_bytes()).trim().bytes());
            }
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

    /// The position and the text by which a file can be seen to hold a record that is not malformed: the record's
    /// own, or those of its last line if it was joined.
    pub fn landmark(&self, span: RecordSpan) -> (u64, &[u8]) {
        let raw = self.raw(span);
        match self.joined.binary_search_by_key(&self.position_after(span), |record| record.after) {
            Ok(at) => (self.joined[at].last_line, raw.rsplit(|&byte| byte == b'\n').next().unwrap_or(raw)),
            Err(_) => (self.position_of(span), raw),
        }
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
