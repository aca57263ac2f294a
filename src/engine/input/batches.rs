//! Presents Kafka messages that each hold several events as if each event were a message.
//!
//! The events of a message share its offset, and a cursor can stand only between messages. So a tick takes all of a
//! message's events or none.

use std::ops::Range;

use corrflow_connectors::MessageDecoder;
use corrflow_dataflows::Offset;

use super::block::{Message, Messages};

pub(super) struct Unbatched {
    messages: Box<dyn Messages>,
    parts: Vec<Part>,
}

struct Part {
    message: usize,
    /// Its index in the batch, and its place in the value.
    item: Option<(u16, Range<usize>)>,
}

/// Where the events of a record are, if it is a batch.
pub(super) fn split(decoder: &MessageDecoder, message: &Message<'_>) -> Option<Vec<Range<usize>>> {
    decoder.split(message.value.filter(|_| message.may_be_batch)?)
}

/// Whether each of a batch's events can have an offset of its own.
fn fits(message: &Message<'_>, events: usize) -> bool {
    events <= Offset::MAX_ITEMS && message.offset <= Offset::MAX_OF_BATCH
}

impl Unbatched {
    pub fn new(messages: Box<dyn Messages>, decoder: &MessageDecoder) -> Self {
        let mut parts = Vec::new();
        for (index, message) in (0..messages.len()).map(|index| (index, messages.get(index))) {
            match split(decoder, &message).filter(|items| fits(&message, items.len())) {
                Some(items) => {
                    parts.extend((0..=u16::MAX).zip(items).map(|item| Part { message: index, item: Some(item) }));
                }
                None => parts.push(Part { message: index, item: None }),
            }
        }
        Self { messages, parts }
    }
}

impl Messages for Unbatched {
    fn len(&self) -> usize {
        self.parts.len()
    }

    fn bytes(&self) -> usize {
        self.messages.bytes()
    }

    fn get(&self, index: usize) -> Message<'_> {
        let Part { message, item } = &self.parts[index];
        let message = self.messages.get(*message);
        let Some((item, range)) = item else { return message };
        let value = message.value.map(|value| &value[range.clone()]);
        Message { item: Some(*item), value, may_be_batch: false, ..message }
    }
}
