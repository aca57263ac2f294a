//! A run of records, copied out of librdkafka's buffers so that any thread can decode them.

use std::ops::Range;

/// Consecutive committed records of one partition, in two allocations.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    data: Vec<u8>,
    entries: Vec<Entry>,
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
}

#[derive(Clone, Debug)]
struct Entry {
    offset: u64,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
    appended_at_ms: Option<i64>,
}

impl Messages {
    /// The number of records.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is no record.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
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
        self.view(&self.entries[index])
    }

    /// The records, by rising offset.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Message<'_>> + ExactSizeIterator {
        self.entries.iter().map(|entry| self.view(entry))
    }

    pub(super) fn push(&mut self, message: Message<'_>) {
        let mut copy = |bytes: &[u8]| {
            self.data.extend_from_slice(bytes);
            self.data.len() - bytes.len()..self.data.len()
        };
        let (key, value) = (message.key.map(&mut copy), message.value.map(&mut copy));
        self.entries.push(Entry { offset: message.offset, key, value, appended_at_ms: message.appended_at_ms });
    }

    fn view(&self, entry: &Entry) -> Message<'_> {
        let slice = |range: &Option<Range<usize>>| range.clone().map(|range| &self.data[range]);
        Message {
            offset: entry.offset,
            key: slice(&entry.key),
            value: slice(&entry.value),
            appended_at_ms: entry.appended_at_ms,
        }
    }
}
