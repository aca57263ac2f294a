//! How the records of one file are cut and decoded.
//!
//! A *frame* is a record, or none, together with the separators around it. Where a frame ends depends only on the bytes
//! from its start on. That is why a chunk may be cut, and reading may resume, between any two frames.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use encoding_rs::UTF_8;

use super::{DecodeError, Decoded, Layout};
use crate::stream::{FileError, ReadBuffer};

/// How much is kept of a record that is over the size limit, to show to the user.
const EXCERPT_BYTES: usize = 4096;

/// What a format has learned from a file's start. The reader and all chunks of the file share it.
pub(crate) trait Syntax: Any + Debug + Send + Sync {
    /// The frame at `from`, if it is whole. `at_end` says that no bytes follow these.
    fn frame(&self, bytes: &[u8], from: usize, at_end: bool) -> Option<Frame>;

    /// How many of `bytes` are whole frames, whatever follows them. One thread does this for the whole file, so it
    /// should look only at their end.
    fn whole_len(&self, bytes: &[u8]) -> usize;

    /// Whether a frame's text is a record, and not a blank line or the like.
    fn is_record(&self, text: &[u8]) -> bool;

    /// Starts to pass over a frame that is too long to hold. `start` is its beginning, and is longer than `limit`.
    fn long_frame(&self, start: &[u8], limit: usize) -> Box<dyn LongFrame>;

    /// Calls `each` for every record of a chunk, in order.
    fn decode(&self, records: Records<'_>, each: &mut dyn FnMut(RecordSpan, Decoded<'_>));

    /// Appends a well-formed record as a JSON object with all its fields.
    fn write_object(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) {
        layout.write_object(record, out);
    }

    /// Whether `bytes`, which start a frame that has not ended, hold no part of a record yet.
    fn is_gap(&self, bytes: &[u8]) -> bool {
        bytes.is_empty()
    }

    /// Where in a chunk's `bytes` reading must start in order to find the record that is at `start` again.
    fn restart_point(&self, _bytes: &[u8], start: usize) -> usize {
        start
    }

    /// Checks that this syntax holds for the first `len` bytes of `input`, which are whole frames.
    fn section(&self, _input: &mut ReadBuffer, len: usize, _layout: &Layout) -> Result<Section, FileError> {
        Ok(Section::Continues(len))
    }

    /// The text of a followed file's own header.
    fn header(&self) -> Option<&str> {
        None
    }

    /// What was assumed in order to read the file. Once it has ended, `last_byte` is its last that is not white space.
    fn notes(&self, _last_byte: Option<u8>) -> Vec<String> {
        Vec::new()
    }

    /// The end of the last whole frame in `bytes`, given that one starts at `from`.
    fn end_of_frames(&self, bytes: &[u8], mut from: usize) -> usize {
        while let Some(frame) = self.frame(bytes, from, false) {
            from = frame.next;
        }
        from
    }
}

pub(crate) struct Frame {
    /// Empty if the frame has no record. CRLF is a line end followed by such a frame.
    pub record: Range<usize>,
    /// Where the next frame starts.
    pub next: usize,
}

/// A file changes its syntax where another header follows, as in exports that were concatenated.
pub(crate) enum Section {
    /// The syntax holds for so many bytes.
    Continues(usize),
    /// A header has been consumed, and this syntax holds below it.
    Starts(Box<dyn Syntax>),
}

/// The search for the end of a frame that is too long to hold. It is fed the frame in pieces, from its start.
pub(crate) trait LongFrame: Send {
    /// How many bytes of this piece belong to the frame, if the frame ends in it.
    fn find_end(&mut self, piece: &[u8]) -> Option<usize>;

    /// Whether any part of a record has been seen.
    fn has_record(&self) -> bool;

    /// The frame's record or, if that is over the size limit, its [`excerpt`] as the error.
    fn finish(self: Box<Self>) -> Result<Vec<u8>, Vec<u8>>;
}

/// The part to keep of a record that is longer than `limit`. It ends between two characters.
pub(crate) fn excerpt(record: &[u8], limit: usize) -> &[u8] {
    let len = limit.min(EXCERPT_BYTES);
    let starts_character = |&at: &usize| record[at] & 0xc0 != 0x80;
    &record[..(len.saturating_sub(3)..=len).rfind(starts_character).unwrap_or(len)]
}

/// Where a record lies in its [`Chunk`](crate::Chunk).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordSpan {
    pub(crate) start: usize,
    pub(crate) end: usize,
    /// The position after the record, counted from the chunk's base.
    pub(crate) next: usize,
}

/// A record that the reader has cut out already, because it was merged from several lines or had a long frame.
#[derive(Debug)]
pub(crate) struct CutRecord {
    pub span: RecordSpan,
    /// The position in the file of its frame, or of the last of its lines.
    pub position: u64,
    /// Whether the span holds only an [`excerpt`].
    pub is_too_long: bool,
}

/// A cursor over the records of one chunk.
pub(crate) struct Records<'a> {
    pub bytes: &'a [u8],
    /// Where the next frame starts.
    pub at: usize,
    /// The records that remain, if `bytes` are not frames as they stand in the file.
    pub cut: Option<&'a [CutRecord]>,
    pub layout: &'a Layout,
    /// To be raised if the file has bytes that are not valid in its encoding.
    pub bad_bytes: &'a Note,
}

impl<'a> Records<'a> {
    /// The next frame's text, which need not be a record.
    pub fn next(&mut self, syntax: &(impl Syntax + ?Sized)) -> Option<(RecordSpan, Result<&'a [u8], DecodeError>)> {
        let (bytes, limit) = (self.bytes, self.layout.max_record_bytes);
        let (span, is_too_long) = if let Some(cut) = &mut self.cut {
            let record = cut.split_off_first()?;
            self.at = record.span.end;
            (record.span, record.is_too_long)
        } else {
            let Frame { record: Range { start, end }, next } = syntax.frame(bytes, self.at, true)?;
            let is_too_long = end - start > limit;
            let end = if is_too_long { start + excerpt(&bytes[start..end], limit).len() } else { end };
            self.at = next;
            (RecordSpan { start, end, next }, is_too_long)
        };
        Some((span, if is_too_long { Err(DecodeError::TooLong { limit }) } else { Ok(&bytes[span.start..span.end]) }))
    }

    /// Calls `each` for every record that remains.
    #[inline]
    pub fn for_each(
        &mut self,
        syntax: &(impl Syntax + ?Sized),
        mut each: impl FnMut(RecordSpan, Result<&'a [u8], DecodeError>),
    ) {
        while let Some((span, record)) = self.next(syntax) {
            if !record.is_ok_and(|text| !syntax.is_record(text)) {
                each(span, record);
            }
        }
    }

    /// The chunk, up to its first byte that is not UTF-8. One check of it all is faster than one for each record.
    pub fn valid_text(&self) -> &'a str {
        if self.layout.encoding != UTF_8 || matches!(self.cut, Some([CutRecord { is_too_long: true, .. }])) {
            return "";
        }
        simdutf8::basic::from_utf8(self.bytes).unwrap_or_else(|_| {
            self.bad_bytes.raise();
            self.bytes.utf8_chunks().next().map_or("", |text| text.valid())
        })
    }
}

/// Something that was assumed in order to read a file. Any decoding thread may raise it, and the user is told later.
#[derive(Debug)]
pub(crate) struct Note {
    text: String,
    is_raised: AtomicBool,
}

impl Note {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_raised: AtomicBool::new(false) }
    }

    pub fn raise(&self) {
        // Reading first keeps the cache line shared between threads.
        if !self.is_raised.load(Ordering::Relaxed) {
            self.is_raised.store(true, Ordering::Relaxed);
        }
    }

    pub fn if_raised(&self) -> Option<String> {
        self.is_raised.load(Ordering::Relaxed).then(|| self.text.clone())
    }
}
