//! CSV and its relatives: tables with any common separator, and the logs of Zeek and of web servers.
//!
//! A file's header is read once, into a [`Table`], and each row then gives the cells of the wanted columns.

mod cells;
mod decimal;
mod dialect;
mod header;
mod next_header;
mod notes;
mod table;

use encoding_rs::UTF_8;
use header::Header;
pub(crate) use table::Table;

use super::{Codec, DecodeError, Layout, Opened, RecordKind};
use crate::stream::{FileError, HEAD_BYTES, ReadBuffer};

pub(super) struct Csv;

impl Codec for Csv {
    fn name(&self) -> &'static str {
        "csv"
    }

    fn description(&self) -> &'static str {
        "Rows below a header, with commas, semicolons, tabs or bars between their cells. Only for files."
    }

    /// A row has no names without its file's header, so it is the [`Table`] that converts it.
    fn to_json(&self, _: &[u8], _: &Layout, _: &mut Vec<u8>) -> Result<bool, DecodeError> {
        Err(DecodeError::Invalid("a CSV row cannot be read without its header"))
    }

    fn open(&self, input: &mut ReadBuffer, layout: &Layout, earlier_header: Option<&str>) -> Opened {
        // Read on while only titles have been found.
        let mut wanted = HEAD_BYTES;
        let (header, may_grow) = loop {
            let is_full = input.fill(wanted)?;
            let header = Header::find(&input.pending, layout, !is_full && !input.grows());
            let is_found = header.as_ref().is_some_and(|header| !header.looks_like_title());
            if !is_full || wanted > layout.max_record_bytes || is_found {
                break (header, !is_full && input.grows());
            }
            wanted *= 2;
        };
        let (head, path) = (&input.pending, input.stream.path());
        let refuse_repeated = |header: &Header| match header.repeated(&layout.fields) {
            Some((name, columns)) => Err(FileError::RepeatedColumn { path: path.clone(), name, columns }),
            None => Ok(()),
        };
        // After a rotation, some programs go on writing rows with no new header.
        if let Some(text) = earlier_header.map(str::as_bytes)
            && let Some(earlier) = Header::find(text, &Layout { encoding: UTF_8, ..layout.clone() }, true)
            && earlier.is_complete()
            && earlier.is_continued_by(head, layout, head.len() < wanted && !input.grows())
        {
            refuse_repeated(&earlier)?;
            return Ok(Some(Box::new(Table::new(&earlier, layout, text, head))));
        }
        match header {
            Some(header) if header.is_complete() => {
                refuse_repeated(&header)?;
                let (above, rows) = head.split_at(header.end);
                let mut table = Table::new(&header, layout, above, rows);
                table.own_header = input.stream.is_followed.then(|| header.text(head, layout));
                input.discard(header.end);
                Ok(Some(Box::new(table)))
            }
            Some(header) if may_grow && header.looks_like_title() => Ok(None),
            Some(header) => {
                Err(FileError::MissingColumns { path, missing: header.missing(&layout.fields), header: header.names })
            }
            None if may_grow || (head.len() < wanted && !head.contains(&b'"')) => Ok(None),
            None => Err(input
                .stream
                .unsupported("its header does not end; look for an unclosed quote or missing line ends")),
        }
    }

    fn record_kind(&self) -> RecordKind {
        RecordKind::Row
    }
}
