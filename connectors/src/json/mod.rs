//! JSON records: validated in full, with only the wanted fields picked out.

mod document;
mod keys;
mod names;
mod scanner;
mod text;

pub(crate) use document::{ValueEnd, is_between_values, is_document, is_json};
pub(crate) use names::Names;
pub(crate) use scanner::{Decoder, LineBreaks};
pub(crate) use text::write_compact;
pub use text::write_json_string;

use crate::malformed::Flaw;
use crate::refine::{Refinery, Workspace};
use crate::{Layout, Malformed, Row};

/// Decodes messages that each hold one JSON record, on any number of lines.
#[derive(Debug)]
pub struct MessageDecoder {
    names: Names,
    decoder: Decoder,
    max_record_bytes: usize,
    refining: Option<(Refinery, Workspace)>,
}

impl MessageDecoder {
    /// A decoder for the layout's fields. Messages are JSON unless its `format` is Debezium.
    pub fn new(layout: &Layout) -> Self {
        let refinery = Refinery::of(layout);
        let names = refinery.as_ref().map_or_else(|| Names::new(&layout.fields), Refinery::names);
        let decoder = Decoder::new(&names, LineBreaks::AreSpace);
        let space = refinery.as_ref().map(Refinery::workspace);
        Self { names, decoder, max_record_bytes: layout.max_record_bytes, refining: refinery.zip(space) }
    }

    /// Calls `each` with the message's row, or with why it has none. To Debezium, no bytes are a tombstone.
    pub fn decode<R>(&mut self, bytes: &[u8], each: impl FnOnce(Result<&Row<'_>, Malformed>) -> R) -> R {
        let mut row = if bytes.len() > self.max_record_bytes {
            Err(Flaw::TooLong { limit: self.max_record_bytes })
        } else {
            self.decoder.decode(&self.names, bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
        };
        if let Some((refinery, space)) = &mut self.refining {
            row = refinery.refine(bytes, row, space);
        }
        each(row.as_ref().map_err(|&flaw| flaw.into()))
    }
}
