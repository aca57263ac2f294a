//! JSON. Each record is validated in full, and only its wanted fields are picked out.
//!
//! `framing` finds where records start and end without validating them, and `decoder` reads one record.

mod decoder;
mod detect;
mod extent;
mod file;
mod framing;
mod keys;
mod line;
mod names;
mod path;
mod scanner;
mod sparse;
mod wrapper;

pub(super) use decoder::ObjectDecoder;
pub(super) use detect::is_json;
pub(crate) use detect::wrapping_field;
use encoding_rs::UTF_8;
pub(crate) use file::JsonFile;
pub(super) use file::{open, open_converted};
pub(super) use framing::Framing;
pub(super) use names::Names;
pub(super) use path::{content, parts, values_in_array};
pub(super) use scanner::is_container;

use super::{Codec, DecodeError, Decoded, Decoder, Layout, Opened, RecordKind};
use crate::json_text::mended_json;
use crate::stream::ReadBuffer;

pub(super) struct Json;

impl Codec for Json {
    fn name(&self) -> &'static str {
        "json"
    }

    fn description(&self) -> &'static str {
        "One JSON object a record: on lines of their own, in an array, or printed over several lines."
    }

    fn to_json(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) -> Result<bool, DecodeError> {
        let (text, is_lossy) = match layout.encoding {
            encoding if encoding == UTF_8 => (mended_json(record), false),
            encoding => encoding.decode_with_bom_removal(record),
        };
        let text = if layout.encoding == UTF_8 { text.trim_start_matches('\u{feff}') } else { &text };
        out.extend_from_slice(text.trim().as_bytes());
        Ok(is_lossy)
    }

    fn open(&self, input: &mut ReadBuffer, layout: &Layout, _: Option<&str>) -> Opened {
        open(input, layout, Names::of(layout))
    }

    fn record_kind(&self) -> RecordKind {
        RecordKind::Object
    }
}

/// A decoder that picks `names` out of the layout's records. Those that are not JSON in UTF-8 are converted first.
pub(super) fn decoder(layout: &Layout, names: Names) -> Box<dyn Decoder> {
    match layout.is_plain_json() {
        true => Box::new(ObjectDecoder::new(names.with_nulls(&layout.nulls))),
        false => converting_decoder(layout, names),
    }
}

/// A decoder that picks `names` out of what [`Codec::to_json`] makes of each record.
pub(super) fn converting_decoder(layout: &Layout, names: Names) -> Box<dyn Decoder> {
    let decoder = ObjectDecoder::new(names.with_nulls(&layout.nulls));
    Box::new(Converting { layout: layout.clone(), object: Vec::new(), decoder })
}

struct Converting {
    layout: Layout,
    /// The last record as JSON.
    object: Vec<u8>,
    decoder: ObjectDecoder,
}

impl Decoder for Converting {
    fn decode<'a>(&'a mut self, record: &'a [u8]) -> Decoded<'a> {
        self.decoder.convert(record, &self.layout, &mut self.object)
    }
}
