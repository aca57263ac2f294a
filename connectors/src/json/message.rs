//! Messages, such as Kafka's, that hold one JSON record or a batch of them.

use std::ops::Range;

use super::{Decoder, Framing, LineBreaks, Names};
use crate::malformed::Flaw;
use crate::refine::{Refinery, Workspace};
use crate::{Layout, Malformed, Row, Transcriber};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Decodes records one at a time: JSON on any number of lines, or the lines of a log.
#[derive(Debug)]
pub struct MessageDecoder {
    names: Names,
    decoder: Decoder,
    framing: Framing,
    max_record_bytes: usize,
    refining: Option<(Refinery, Workspace)>,
    transcribing: Option<Transcribing>,
}

#[derive(Debug)]
struct Transcribing {
    transcriber: Transcriber,
    object: Vec<u8>,
    exact_slots: Vec<usize>,
    has_replaced: bool,
}

impl MessageDecoder {
    /// A decoder for the layout's fields. Where its `format` is CSV, messages are JSON.
    pub fn new(layout: &Layout) -> Self {
        let refinery = Refinery::of(layout);
        let names = refinery.as_ref().map_or_else(|| Names::new(&layout.fields), Refinery::names);
        let names = names.with_nulls(&layout.nulls);
        let decoder = Decoder::new(&names, LineBreaks::AreSpace);
        let space = refinery.as_ref().map(Refinery::workspace);
        let framing = layout.records.as_deref().map_or(Framing::Document, |field| Framing::Wrapped(field.into()));
        let transcribing = Transcriber::of(layout).map(|transcriber| Transcribing {
            transcriber,
            object: Vec::new(),
            exact_slots: layout.exact_slots(),
            has_replaced: false,
        });
        let max_record_bytes = layout.max_record_bytes;
        Self { names, decoder, framing, max_record_bytes, refining: refinery.zip(space), transcribing }
    }

    /// Whether any line so far had bytes that are not of its encoding.
    pub(crate) fn has_replaced_bytes(&self) -> bool {
        self.transcribing.as_ref().is_some_and(|it| it.has_replaced)
    }

    /// Calls `each` with the record's row, or with why it has none. To Debezium, no bytes are a tombstone.
    pub fn decode<R>(&mut self, bytes: &[u8], each: impl FnOnce(Result<&Row<'_>, Malformed>) -> R) -> R {
        let mut exact_slots = None;
        let mut row = if bytes.len() > self.max_record_bytes {
            Err(Flaw::TooLong { limit: self.max_record_bytes })
        } else if let Some(Transcribing { transcriber, object, exact_slots: slots, has_replaced }) =
            &mut self.transcribing
        {
            object.clear();
            transcriber.write(bytes, object).and_then(|is_replaced| {
                (exact_slots, *has_replaced) = (is_replaced.then_some(slots), *has_replaced || is_replaced);
                self.decoder.decode(&self.names, object)
            })
        } else {
            self.decoder.decode(&self.names, bytes)
        };
        if let Some((refinery, space)) = &mut self.refining {
            row = refinery.refine(bytes, row, space);
        }
        if let Some(slots) = exact_slots {
            row = row.and_then(|row| Flaw::if_replaced(bytes, row, slots.iter().copied()));
        }
        each(row.as_ref().map_err(|&flaw| flaw.into()))
    }

    /// Where the records are in a message that is a batch: an array of objects, objects one after the other, or an
    /// object with the layout's `records`. `None` if the message is one record, sound or not.
    pub fn split(&self, message: &[u8]) -> Option<Vec<Range<usize>>> {
        if self.transcribing.as_ref().is_some_and(|it| !it.transcriber.keeps_json_framing()) {
            return None;
        }
        let body = message.strip_prefix(BYTE_ORDER_MARK).unwrap_or(message);
        let (parts, skipped): (Vec<_>, _) = (self.framing.records(body).collect(), message.len() - body.len());
        let is_object = |part: &Range<usize>| body[part.start] == b'{';
        let is_whole = |part: &Range<usize>| is_object(part) && body[part.end - 1] == b'}';
        let first = body.len() - body.trim_ascii_start().len();
        let is_batch = match &parts[..] {
            [] => matches!(body.trim_ascii(), [b'[', .., b']'] | [b'{', .., b'}']),
            [only] if *only == (first..body.trim_ascii_end().len()) => false,
            // No object inside a damaged one may pass for an event.
            [head, ..] if head.start == first => is_whole(head) && parts.iter().all(is_object),
            _ => parts.iter().any(is_object),
        };
        is_batch.then(|| parts.into_iter().map(|part| part.start + skipped..part.end + skipped).collect())
    }
}
