//! JSON records: validated in full, with only the wanted fields picked out.

mod document;
mod keys;
mod names;
mod scanner;
mod text;

pub(crate) use document::{ValueEnd, is_between_values, is_document};
pub(crate) use names::Names;
pub(crate) use scanner::{Decoder, LineBreaks};
pub(crate) use text::write_compact;
pub use text::write_json_string;

use crate::malformed::Flaw;
use crate::{Layout, Malformed, Row};

/// Decodes messages that each hold one JSON record, on any number of lines.
#[derive(Debug)]
pub struct MessageDecoder {
    names: Names,
    decoder: Decoder,
    max_record_bytes: usize,
}

impl MessageDecoder {
    /// A decoder for the layout's fields. Messages are JSON whatever its `format` says.
    pub fn new(layout: &Layout) -> Self {
        let names = Names::new(&layout.fields);
        let decoder = Decoder::new(&names, LineBreaks::AreSpace);
        Self { names, decoder, max_record_bytes: layout.max_record_bytes }
    }

    /// Calls `each` with the message's row, or with why it has none.
    pub fn decode<R>(&mut self, bytes: &[u8], each: impl FnOnce(Result<&Row<'_>, Malformed>) -> R) -> R {
        let row = if bytes.len() > self.max_record_bytes {
            Err(Flaw::TooLong { limit: self.max_record_bytes })
        } else {
            self.decoder.decode(&self.names, bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
        };
        each(row.as_ref().map_err(|&flaw| flaw.into()))
    }
}
