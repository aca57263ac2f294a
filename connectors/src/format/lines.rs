//! What the formats share that have one record on each line.

use memchr::{memchr, memchr2, memrchr, memrchr2};

use super::syntax::{Frame, LongFrame, RecordSpan, Records, Syntax, excerpt};
use super::{DecodeError, Decoded, Layout};
use crate::json_text::ObjectWriter;

/// The field with a log line's free text.
pub(super) const MESSAGE: &str = "message";

/// A [`Codec::to_json`](super::Codec::to_json) for lines of text: `parse` gets the line, and writes its fields.
pub(super) fn to_json(
    record: &[u8],
    layout: &Layout,
    out: &mut Vec<u8>,
    parse: impl FnOnce(&str, &mut ObjectWriter<'_>) -> Result<(), DecodeError>,
) -> Result<bool, DecodeError> {
    let (text, is_lossy) = layout.encoding.decode_with_bom_removal(record);
    // A crash leaves zeros before the next line, and some senders end a message with one.
    let line = text.trim_start_matches(['\0', '\u{feff}']).trim_end_matches(['\0', '\r', '\n']);
    let mut object = ObjectWriter::open(out);
    parse(line, &mut object)?;
    object.close();
    Ok(is_lossy)
}

/// The bytes that end a line.
#[derive(Clone, Copy, Debug)]
pub(super) enum LineEnd {
    FeedOrReturn,
    FeedOnly,
}

impl LineEnd {
    fn first(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::FeedOrReturn => memchr2(b'\n', b'\r', bytes),
            Self::FeedOnly => memchr(b'\n', bytes),
        }
    }

    fn last(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::FeedOrReturn => memrchr2(b'\n', b'\r', bytes),
            Self::FeedOnly => memrchr(b'\n', bytes),
        }
    }
}

/// A file of lines, each of which goes through its format's decoder.
#[derive(Debug)]
pub(super) struct Lines {
    pub layout: Layout,
    pub line_end: LineEnd,
}

impl Syntax for Lines {
    fn frame(&self, bytes: &[u8], from: usize, at_end: bool) -> Option<Frame> {
        line_frame(bytes, from, at_end, |rest| self.line_end.first(rest))
    }

    fn whole_len(&self, bytes: &[u8]) -> usize {
        self.line_end.last(bytes).map_or(0, |end| end + 1)
    }

    fn is_record(&self, line: &[u8]) -> bool {
        !line.iter().all(|byte| *byte == 0 || byte.is_ascii_whitespace())
    }

    fn long_frame(&self, start: &[u8], limit: usize) -> Box<dyn LongFrame> {
        long_line(start, limit, self.line_end)
    }

    fn decode(&self, mut records: Records<'_>, each: &mut dyn FnMut(RecordSpan, Decoded<'_>)) {
        let (mut decoder, bad_bytes) = (self.layout.message_format().0.decoder(&self.layout), records.bad_bytes);
        records.for_each(self, |span, line| {
            let row = line.and_then(|line| decoder.decode(line));
            if row.is_ok_and(|row| row.cells.is_lossy) {
                bad_bytes.raise();
            }
            each(span, row);
        });
    }
}

/// The frame at `from`, which ends with one byte after its record. `record_len` finds that byte.
#[inline]
pub(super) fn line_frame(
    bytes: &[u8],
    from: usize,
    at_end: bool,
    record_len: impl FnOnce(&[u8]) -> Option<usize>,
) -> Option<Frame> {
    let rest = Some(&bytes[from..]).filter(|rest| !rest.is_empty())?;
    let end = from + record_len(rest).or(at_end.then_some(rest.len()))?;
    Some(Frame { record: from..end, next: bytes.len().min(end + 1) })
}

/// Passes over a line that begins with `start` and is longer than `limit`.
pub(super) fn long_line(start: &[u8], limit: usize, line_end: LineEnd) -> Box<dyn LongFrame> {
    Box::new(LongLine { excerpt: excerpt(start, limit).to_vec(), line_end })
}

struct LongLine {
    excerpt: Vec<u8>,
    line_end: LineEnd,
}

impl LongFrame for LongLine {
    fn find_end(&mut self, piece: &[u8]) -> Option<usize> {
        self.line_end.first(piece).map(|end| end + 1)
    }

    fn has_record(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>, Vec<u8>> {
        Err(self.excerpt)
    }
}
