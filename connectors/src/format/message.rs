//! Decodes records that arrive one by one, such as Kafka's messages.

use std::ops::Range;

use super::transform::PostProcessor;
use super::{DecodeError, Decoder, Format, Layout, Malformed, json};
use crate::row::Row;

/// Decodes the messages of one source.
pub struct MessageDecoder {
    decoder: Dispatch,
    post_processor: Option<PostProcessor>,
    /// `None` if a message cannot hold several records.
    batches: Option<json::Framing>,
    max_record_bytes: usize,
}

/// Most messages are plain JSON, so that is decoded without a dynamic call.
enum Dispatch {
    Json(Box<json::ObjectDecoder>),
    Other(Box<dyn Decoder>),
}

impl MessageDecoder {
    /// A decoder for the layout's fields. If its format is CSV, messages are JSON.
    pub fn new(layout: &Layout) -> Self {
        let (format, read) = (layout.message_format(), layout.without_derived());
        let decoder = if format == Format::JSON && layout.is_plain_json() {
            let names = json::Names::of(&read).with_nulls(&read.nulls);
            Dispatch::Json(json::ObjectDecoder::new(names).into())
        } else {
            Dispatch::Other(format.0.decoder(&read))
        };
        // In other encodings, a byte that looks like a bracket or a quote may be part of another character.
        let has_batches = layout.is_plain_json() || format.is_json() && layout.encoding.is_single_byte();
        Self {
            decoder,
            post_processor: PostProcessor::of(layout),
            batches: has_batches.then(|| json::Framing::of_documents(layout.records.as_deref())),
            max_record_bytes: layout.max_record_bytes,
        }
    }

    /// Calls `each` with the message's row, or with the reason why it has none.
    pub fn decode<R>(&mut self, message: &[u8], each: impl FnOnce(Result<&Row<'_>, Malformed>) -> R) -> R {
        let mut row = match &mut self.decoder {
            _ if message.len() > self.max_record_bytes => Err(DecodeError::TooLong { limit: self.max_record_bytes }),
            Dispatch::Json(decoder) => decoder.decode(message),
            Dispatch::Other(decoder) => decoder.decode(message),
        };
        if let Some(post_processor) = &mut self.post_processor {
            row = post_processor.apply(message, row);
        }
        each(row.as_ref().map_err(|&error| error.into()))
    }

    /// Where the records are in a message that is a batch: an array of objects, objects one after the other, or an
    /// object with the layout's `records`. `None` if the message is one record, whether well-formed or not.
    pub fn split(&self, message: &[u8]) -> Option<Vec<Range<usize>>> {
        self.batches.as_ref()?.split(message)
    }
}
