//! The reader's part in CSV: finding a file's header, and changing over where another follows.

use std::sync::Arc;

use encoding_rs::UTF_8;

use super::FileError;
use super::reader::{FileReader, HEAD_BYTES};
use super::syntax::{Shape, Syntax};
use crate::Layout;
use crate::csv::{Header, Table};

impl FileReader {
    /// `None` if the file has no header, or none as yet.
    pub(super) fn read_header(&mut self) -> Result<Option<Table>, FileError> {
        let mut wanted = HEAD_BYTES;
        let (header, may_grow) = loop {
            let is_full = self.source.fill(&mut self.pending, wanted)?;
            let header = Header::find(&self.pending, &self.layout, !is_full && !self.grows());
            let is_found = header.as_ref().is_some_and(|header| !header.looks_like_title());
            if !is_full || wanted > self.layout.max_record_bytes || is_found {
                break (header, !is_full && self.grows());
            }
            wanted *= 2;
        };
        if let Some(text) = self.earlier_header.as_deref().map(str::as_bytes)
            && let Some(earlier) = Header::find(text, &Layout { encoding: UTF_8, ..self.layout.clone() }, true)
            && earlier.is_complete()
            && earlier.is_continued_by(&self.pending, &self.layout, self.pending.len() < wanted && !self.grows())
        {
            self.refuse_repeated(&earlier)?;
            return Ok(Some(Table::new(&earlier, &self.layout, text, &self.pending)));
        }
        match header {
            Some(header) if header.is_complete() => {
                self.refuse_repeated(&header)?;
                self.header = self.follow.then(|| header.text(&self.pending, &self.layout));
                let (above, rows) = self.pending.split_at(header.end);
                let table = Table::new(&header, &self.layout, above, rows);
                self.discard(header.end);
                Ok(Some(table))
            }
            Some(header) if may_grow && header.looks_like_title() => Ok(None),
            Some(header) => Err(FileError::MissingColumns {
                path: self.source.path(),
                missing: header.missing(&self.layout.fields),
                header: header.names,
            }),
            None if may_grow || (self.pending.len() < wanted && !self.pending.contains(&b'"')) => Ok(None),
            None => {
                Err(self.source.unsupported("its header does not end; look for an unclosed quote or missing line ends"))
            }
        }
    }

    fn refuse_repeated(&self, header: &Header) -> Result<(), FileError> {
        let Some((name, columns)) = header.repeated(&self.layout.fields) else { return Ok(()) };
        Err(FileError::RepeatedColumn { path: self.source.path(), name, columns })
    }

    /// How many of `len` pending bytes, which are whole rows, lie above any further header. If they start with one, it
    /// is read, and there are none.
    pub(super) fn rows_above_header(&mut self, syntax: &Syntax, len: usize) -> Result<usize, FileError> {
        let Shape::Csv(table) = &syntax.shape else { return Ok(len) };
        let header = match table.further_header(&self.pending[..len], &self.layout) {
            None => return Ok(len),
            Some((0, header)) => header,
            Some((start, _)) => return Ok(start),
        };
        self.source.fill(&mut self.pending, header.end + HEAD_BYTES)?;
        let rows = &self.pending[header.end..self.pending.len().min(header.end + HEAD_BYTES)];
        let shape = Shape::Csv(table.next(&header, self.position, &self.layout, rows).into());
        self.syntax = Some(Arc::new(syntax.with_shape(shape)));
        self.discard(header.end);
        Ok(0)
    }
}
