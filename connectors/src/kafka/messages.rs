//! Consecutive records, copied out of librdkafka's buffers so that any thread can decode them.

use std::ops::Range;

/// Consecutive committed records of one partition, in two allocations.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    data: Vec<u8>,
    spans: Vec<MessageSpan>,
}

/// One record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    /// Its offset. Transaction markers and aborted records leave gaps.
    pub offset: u64,
    /// Its key, if it has one.
    pub key: Option<&'a [u8]>,
    /// Its value. A tombstone has none.
    pub value: Option<&'a [u8]>,
    /// Its timestamp in milliseconds since the epoch, if that is the broker's (`LogAppendTime`).
    pub appended_at_ms: Option<i64>,
    /// Its timestamp, whether the broker's or the producer's. Compaction and retention go by this one.
    pub timestamp_ms: Option<i64>,
}

#[derive(Clone, Debug)]
struct MessageSpan {
    offset: u64,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
    timestamp_ms: Option<i64>,
    is_brokers_timestamp: bool,
}

impl Messages {
    /// The number of records.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there is no record.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The size of all keys and values.
    pub fn bytes(&self) -> usize {
        self.data.len()
    }

    /// The record at `index`.
    ///
    /// # Panics
    ///
    /// Like a slice, if `index` is not below [`len`](Self::len).
    pub fn get(&self, index: usize) -> Message<'_> {
        self.view(&self.spans[index])
    }

    /// The records, by rising offset.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Message<'_>> + ExactSizeIterator {
        self.spans.iter().map(|span| self.view(span))
    }

    pub(super) fn push(&mut self, message: Message<'_>) {
        let mut copy = |bytes: &[u8]| {
            self.data.extend_from_slice(bytes);
            self.data.len() - bytes.len()..self.data.len()
        };
        let (key, value) = (message.key.map(&mut copy), message.value.map(&mut copy));
        let (Message { offset, timestamp_ms, .. }, is_brokers_timestamp) = (message, message.appended_at_ms.is_some());
        self.spans.push(MessageSpan { offset, key, value, timestamp_ms, is_brokers_timestamp });
    }

    pub(super) fn keep_before(&mut self, offset: u64) {
        self.spans.truncate(self.spans.partition_point(|span| span.offset < offset));
    }

    fn view(&self, span: &MessageSpan) -> Message<'_> {
        let slice = |range: &Option<Range<usize>>| range.clone().map(|range| &self.data[range]);
        Message {
            offset: span.offset,
            key: slice(&span.key),
            value: slice(&span.value),
            appended_at_ms: span.timestamp_ms.filter(|_| span.is_brokers_timestamp),
            timestamp_ms: span.timestamp_ms,
        }
    }
}
