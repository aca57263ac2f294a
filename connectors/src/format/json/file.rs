//! A file of JSON records.

use std::sync::Arc;

use encoding_rs::UTF_8;

use super::decoder::ObjectDecoder;
use super::detect::{is_caption, is_document};
use super::framing::{FrameSearch, Framing};
use super::names::Names;
use super::scanner::LineBreaks;
use crate::format::syntax::{Frame, LongFrame, RecordSpan, Records, Syntax, excerpt};
use crate::format::{Decoded, Decoder, Layout, Opened};
use crate::json_text::mended_json;
use crate::stream::{FileError, HEAD_BYTES, ReadBuffer};

/// Tells from a file's start whether it has one record on each line. The decoder will pick out `names`.
pub(crate) fn open(input: &mut ReadBuffer, layout: &Layout, names: Names) -> Opened {
    let (names, framing) = (names.with_nulls(&layout.nulls).into(), framing_of(input, layout)?);
    Ok(Some(Box::new(JsonFile { names, framing, converted: None })))
}

/// The same for a file whose records the layout's format converts first.
pub(crate) fn open_converted(input: &mut ReadBuffer, layout: &Layout) -> Opened {
    let (names, framing) = (Names::of(layout).with_nulls(&layout.nulls).into(), framing_of(input, layout)?);
    Ok(Some(Box::new(JsonFile { names, framing, converted: Some(layout.clone()) })))
}

fn framing_of(input: &mut ReadBuffer, layout: &Layout) -> Result<Framing, FileError> {
    input.fill(HEAD_BYTES)?;
    // A followed file is never taken for a document, since that would depend on how much of it was there at first.
    let has_lines = layout.records.is_none() && (input.stream.is_followed || !is_document(&input.pending));
    Ok(if has_lines { Framing::Lines } else { Framing::of_documents(layout.records.as_deref()) })
}

#[derive(Debug)]
pub(crate) struct JsonFile {
    names: Arc<Names>,
    framing: Framing,
    /// The layout whose format converts the records, if they are not scanned as they stand.
    converted: Option<Layout>,
}

impl JsonFile {
    /// [`Syntax::decode`], compiled for the caller's `each`.
    pub fn decode_each(&self, mut records: Records<'_>, each: &mut impl FnMut(RecordSpan, Decoded<'_>)) {
        if let Some(layout) = &self.converted {
            let mut decoder = ObjectDecoder::with_line_breaks(self.names.clone(), LineBreaks::AreSpace);
            let mut object = Vec::new();
            return records.for_each(self, |span, record| match record {
                Ok(record) => each(span, decoder.convert(record, layout, &mut object)),
                Err(error) => each(span, Err(error)),
            });
        }
        let (line_breaks, lines) = match self.framing {
            Framing::Lines => (LineBreaks::EndRecords, records.valid_text()),
            _ => (LineBreaks::AreSpace, ""),
        };
        let (mut decoder, layout) = (ObjectDecoder::with_line_breaks(self.names.clone(), line_breaks), records.layout);
        loop {
            // The scanner finds the end of a well-formed line by itself, which saves a pass. All else is framed first.
            let mut start = records.at;
            while let Some(rest) = lines.get(start..)
                && let Some(len) = decoder.scan(rest)
                && let [line_end @ (b'\n' | b'\r'), after @ ..] = &rest.as_bytes()[len..]
                && len <= layout.max_record_bytes
            {
                each(RecordSpan { start, end: start + len, next: start + len + 1 }, Ok(decoder.row(rest)));
                start += len + 1 + usize::from(*line_end == b'\r' && after.first() == Some(&b'\n'));
            }
            records.at = start;
            let Some((span, record)) = records.next(self) else { return };
            if !record.is_ok_and(|record| !self.is_record(record)) {
                // UTF-8 is left as it is, because the decoder must see where its bad bytes are.
                let text = record.ok().filter(|_| layout.encoding != UTF_8).map(|record| layout.decode_text(record));
                each(span, record.and_then(|record| decoder.decode(text.as_deref().map_or(record, str::as_bytes))));
            }
        }
    }
}

impl Syntax for JsonFile {
    fn frame(&self, bytes: &[u8], from: usize, at_end: bool) -> Option<Frame> {
        self.framing.frame(bytes, from, at_end)
    }

    fn whole_len(&self, bytes: &[u8]) -> usize {
        let last_line_end = matches!(self.framing, Framing::Lines).then(|| memchr::memrchr2(b'\n', b'\r', bytes));
        last_line_end.flatten().map_or_else(|| self.end_of_frames(bytes, 0), |end| end + 1)
    }

    fn is_record(&self, text: &[u8]) -> bool {
        text.starts_with(b"{")
            || !(is_caption(text) || str::from_utf8(text).is_ok_and(|text| text.trim_start().is_empty()))
    }

    fn long_frame(&self, _: &[u8], limit: usize) -> Box<dyn LongFrame> {
        Box::new(LongJsonFrame { search: self.framing.search(), kept: Vec::new(), kept_from: 0, limit, seen: 0 })
    }

    fn decode(&self, records: Records<'_>, mut each: &mut dyn FnMut(RecordSpan, Decoded<'_>)) {
        self.decode_each(records, &mut each);
    }

    fn write_object(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) {
        if layout.encoding == UTF_8 || self.converted.is_some() {
            return layout.write_object(record, out);
        }
        out.extend(mended_json(layout.decode_text(record).as_bytes()).trim().bytes());
    }

    fn is_gap(&self, bytes: &[u8]) -> bool {
        let mut search = self.framing.search();
        search.find(bytes).is_none() && search.record().is_none()
    }

    fn restart_point(&self, bytes: &[u8], start: usize) -> usize {
        let Framing::Wrapped(_) = self.framing else { return start };
        // Without the punctuation before it, an item could be taken for a wrapper.
        let frames = std::iter::successors(Some(0), |from| Some(self.frame(bytes, *from, true)?.next));
        frames.take_while(|from| *from <= start).last().unwrap_or(0)
    }

    fn notes(&self, last_byte: Option<u8>) -> Vec<String> {
        const CUT_SHORT: &str = "it ends after a comma, inside its array, so it may have been cut short";
        let is_cut_short = last_byte == Some(b',') && !matches!(self.framing, Framing::Lines);
        is_cut_short.then(|| CUT_SHORT.to_owned()).into_iter().collect()
    }
}

/// A long frame may still have a short record, as after padding or after the other fields of a wrapper.
struct LongJsonFrame {
    search: FrameSearch,
    /// The start of what may be the record, up to one byte over the limit.
    kept: Vec<u8>,
    /// Where in the frame `kept` starts.
    kept_from: usize,
    limit: usize,
    seen: usize,
}

impl LongFrame for LongJsonFrame {
    fn find_end(&mut self, piece: &[u8]) -> Option<usize> {
        let end = self.search.find(piece);
        let (piece, start) = (&piece[..end.unwrap_or(piece.len())], self.search.earliest_start());
        if std::mem::replace(&mut self.kept_from, start) != start {
            self.kept.clear();
        }
        let room = self.limit.saturating_add(1) - self.kept.len();
        self.kept.extend(piece.iter().skip(start.saturating_sub(self.seen)).take(room));
        self.seen += piece.len();
        end
    }

    fn has_record(&self) -> bool {
        self.search.record().is_some()
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<u8>, Vec<u8>> {
        self.kept.truncate(self.search.record().map_or(0, |record| record.len()));
        if self.kept.len() > self.limit { Err(excerpt(&self.kept, self.limit).to_vec()) } else { Ok(self.kept) }
    }
}
