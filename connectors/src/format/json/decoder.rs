//! Decodes one JSON object into a row: scans it, and then follows the paths that the scanner could not.

use std::sync::Arc;

use super::names::Names;
use super::scanner::{LineBreaks, Scanner};
use super::{path, sparse};
use crate::format::{DecodeError, Decoded, Decoder, Layout};
use crate::json_text::replace_bad_bytes;
use crate::row::Row;

pub(crate) struct ObjectDecoder {
    names: Arc<Names>,
    scanner: Scanner,
    /// The last record that had bad bytes, with those replaced.
    mended: String,
    /// Space for [`sparse::complete`].
    routes: Vec<usize>,
}

impl Decoder for ObjectDecoder {
    /// `bytes` must hold one object and nothing else.
    fn decode<'a>(&'a mut self, bytes: &'a [u8]) -> Decoded<'a> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let record = simdutf8::basic::from_utf8(bytes).or_else(|_| str::from_utf8(bytes)).map_err(DecodeError::from);
        match record.and_then(|record| self.scan_whole(record).map(|()| record)) {
            Ok(record) => Ok(self.row(record)),
            Err(_) if self.mend(bytes) => Ok(self.row(&self.mended)),
            Err(error) => Err(error),
        }
    }
}

impl ObjectDecoder {
    /// A decoder of objects that may span lines.
    pub fn new(names: Names) -> Self {
        Self::with_line_breaks(names.into(), LineBreaks::AreSpace)
    }

    pub(super) fn with_line_breaks(names: Arc<Names>, line_breaks: LineBreaks) -> Self {
        Self { scanner: Scanner::new(&names, line_breaks), names, mended: String::new(), routes: Vec::new() }
    }

    /// Decodes what the layout's format makes of a record, which is written to `object`.
    pub(super) fn convert<'a>(&'a mut self, record: &[u8], layout: &Layout, object: &'a mut Vec<u8>) -> Decoded<'a> {
        object.clear();
        self.scanner.cells.is_lossy = layout.message_format().0.to_json(record, layout, object)?;
        self.decode(object)
    }

    /// Scans the object that `text` starts with, and returns where it and the space after it end.
    #[inline(always)]
    pub(super) fn scan(&mut self, text: &str) -> Option<usize> {
        if self.names.is_sparse() {
            return self.scan_sparse(text);
        }
        let end = self.scanner.scan(&self.names, text)?;
        if self.names.has_paths_or_nulls | self.scanner.has_array {
            self.scanner.has_array = false;
            path::complete(&self.names, text, &mut self.scanner.cells);
        }
        Some(end)
    }

    #[inline(never)]
    fn scan_sparse(&mut self, text: &str) -> Option<usize> {
        let end = self.scanner.scan_sparse(&self.names, text)?;
        sparse::complete(&self.names, text, &mut self.scanner.cells, &mut self.scanner.filled, &mut self.routes);
        Some(end)
    }

    /// The row of the `text` that was just scanned.
    #[inline]
    pub(super) fn row<'a>(&'a self, text: &'a str) -> Row<'a> {
        Row { record: text, cells: &self.scanner.cells, slots: &self.names.slots }
    }

    #[inline]
    fn scan_whole(&mut self, record: &str) -> Result<(), DecodeError> {
        match self.scan(record) {
            Some(end) if end == record.len() => Ok(()),
            Some(at) => Err(DecodeError::Syntax { expected: "the end of the record", at }),
            None => Err(self.scanner.error),
        }
    }

    /// Scans a record again with its bad bytes replaced. It fails if one is in a wanted value, because two different
    /// keys could then become the same.
    #[cold]
    fn mend(&mut self, bytes: &[u8]) -> bool {
        // A record may hold U+FFFD by itself, but not this noncharacter.
        const MARK: char = '\u{fdd0}';
        let marked = replace_bad_bytes(bytes, MARK);
        if !marked.contains(MARK) || self.scan_whole(&marked).is_err() {
            return false;
        }
        let (row, slots) = (self.row(&marked), 0..self.names.slots.len());
        let items = slots.clone().flat_map(|slot| row.items(slot)).flatten().map(|item| item.text);
        if slots.flat_map(|slot| row.text(slot)).chain(items).any(|text| text.contains(MARK)) {
            return false;
        }
        let mended = replace_bad_bytes(bytes, char::REPLACEMENT_CHARACTER);
        let is_valid = self.scan_whole(&mended).is_ok();
        self.mended = mended;
        is_valid
    }
}
