//! Consecutive whole records of one file, which any thread can decode.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use crate::format::{
    CutRecord, Decoded, JsonFile, Layout, Malformed, Note, PostProcessor, RecordSpan, Records, Syntax, Table,
};
use crate::row::Row;

/// What the chunks of a file need in order to be decoded.
#[derive(Debug)]
pub(super) struct FileSchema {
    pub syntax: Box<dyn Syntax>,
    /// With the file's own format, and the encoding of its bytes as they are read.
    pub layout: Arc<Layout>,
    pub bad_bytes: Arc<Note>,
}

/// Whole records of one file. There may be none, if all its lines are blank.
#[derive(Debug)]
pub struct Chunk {
    schema: Arc<FileSchema>,
    bytes: Vec<u8>,
    /// The position in the file that spans count from.
    base: u64,
    /// The records in `bytes`, if those are not frames as they stand in the file.
    cut: Option<Vec<CutRecord>>,
}

impl Chunk {
    /// A chunk of the whole frames that stand at `position` in the file.
    pub(super) fn of_frames(schema: Arc<FileSchema>, bytes: Vec<u8>, position: u64) -> Self {
        Self { schema, bytes, base: position, cut: None }
    }

    /// An empty chunk, for records that the reader has cut out and will [`push`](Self::push).
    pub(super) fn for_cut_records(schema: Arc<FileSchema>, capacity: usize) -> Self {
        Self { schema, bytes: Vec::with_capacity(capacity), base: 0, cut: Some(Vec::new()) }
    }

    /// Adds the record at `position`, after which reading goes on at `after`.
    pub(super) fn push(&mut self, record: &[u8], position: u64, after: u64, is_too_long: bool) {
        let (start, cut) = (self.bytes.len(), self.cut.get_or_insert_default());
        if cut.is_empty() {
            self.base = after;
        }
        self.bytes.extend_from_slice(record);
        let span = RecordSpan { start, end: self.bytes.len(), next: (after - self.base) as usize };
        cut.push(CutRecord { span, position, is_too_long });
    }

    pub(super) fn has_cut_records(&self) -> bool {
        self.cut.as_ref().is_some_and(|cut| !cut.is_empty())
    }

    /// Calls `each` for every record, in order. Blank lines and empty rows are not records.
    pub fn decode(&self, mut each: impl FnMut(RecordSpan, Result<&Row<'_>, Malformed>)) {
        let mut each = |span, row: Decoded<'_>| each(span, row.as_ref().map_err(|&error| error.into()));
        match PostProcessor::of(&self.schema.layout) {
            None => self.decode_fields(&mut each),
            Some(mut post) => self.decode_fields(&mut |span, row| each(span, post.apply(self.raw(span), row))),
        }
    }

    /// Decoding is half the work of a simple pipeline. So the two commonest formats are compiled for each caller, which
    /// spares them a dynamic call for every record.
    fn decode_fields(&self, each: &mut impl FnMut(RecordSpan, Decoded<'_>)) {
        let (records, syntax) = (self.records(), &*self.schema.syntax);
        if let Some(json) = (syntax as &dyn Any).downcast_ref::<JsonFile>() {
            json.decode_each(records, each);
        } else if let Some(table) = (syntax as &dyn Any).downcast_ref::<Table>() {
            table.decode_each(records, each);
        } else {
            syntax.decode(records, each);
        }
    }

    /// Calls `each` for every record without decoding it, and tells it whether the record is over the size limit.
    pub(super) fn for_each_span(&self, mut each: impl FnMut(RecordSpan, bool)) {
        self.records().for_each(&*self.schema.syntax, |span, record| each(span, record.is_err()));
    }

    fn records(&self) -> Records<'_> {
        let FileSchema { layout, bad_bytes, .. } = &*self.schema;
        Records { bytes: &self.bytes, at: 0, cut: self.cut.as_deref(), layout, bad_bytes }
    }

    /// The record as it was written, without its line end. Of one over the size limit, only the first 4 KiB are kept.
    ///
    /// It need not be UTF-8: it may be malformed, or in the layout's encoding.
    ///
    /// # Panics
    /// May panic if the span is from another chunk.
    pub fn raw(&self, span: RecordSpan) -> &[u8] {
        &self.bytes[span.start..span.end]
    }

    /// The record as text, with U+FFFD for bytes that are not valid in its encoding.
    pub fn decoded(&self, span: RecordSpan) -> Cow<'_, str> {
        self.schema.layout.decode_text(self.raw(span))
    }

    /// Appends a well-formed record as a JSON object with all its fields, wanted or not.
    pub fn write_object(&self, span: RecordSpan, out: &mut Vec<u8>) {
        self.schema.syntax.write_object(self.raw(span), &self.schema.layout, out);
    }

    /// The position to [seek](super::FileReader::seek) to in order to read this record again.
    pub fn position_of(&self, span: RecordSpan) -> u64 {
        match &self.cut {
            Some(cut) => cut[cut.partition_point(|record| record.span.next < span.next)].position,
            None => self.base + self.schema.syntax.restart_point(&self.bytes, span.start) as u64,
        }
    }

    /// The position to [seek](super::FileReader::seek) to in order to go on with the record after this one.
    pub fn position_after(&self, span: RecordSpan) -> u64 {
        self.base + span.next as u64
    }

    /// A position, and the text that the file has there, by which one can check later that it still holds this
    /// well-formed record. For a record that was merged from several lines, they are those of its last line.
    pub fn landmark(&self, span: RecordSpan) -> (u64, &[u8]) {
        let (raw, is_merged) = (self.raw(span), self.schema.layout.message_format().0.line_parts().is_some());
        let last_line = raw.rsplit(|&byte| byte == b'\n').next().filter(|_| is_merged);
        (self.position_of(span), last_line.unwrap_or(raw))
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
