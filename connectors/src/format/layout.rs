//! How a source's records are written, and which of their fields are wanted.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use corrflow_times::TimeParser;
use encoding_rs::{Encoding, UTF_8};

use super::Format;
use super::pattern::Pattern;
use crate::row::DerivedField;

const DEFAULT_MAX_RECORD_BYTES: usize = 1 << 20;

/// What to read from each record.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Without one, each file goes by [its name](Format::of_path), and messages are JSON.
    pub format: Option<Format>,
    /// The encoding of text that has no byte-order mark.
    pub encoding: &'static Encoding,
    /// For [`Format::TEXT`]. Without one, a line is the field `message`.
    pub pattern: Option<Pattern>,
    /// The wanted fields. A field's *slot* is its index here.
    pub fields: Vec<String>,
    /// For some names in `fields`, the paths at which they are looked for instead. The first that a record has counts.
    /// A CSV header need not have any of them.
    pub paths: Arc<HashMap<String, Vec<String>>>,
    /// CSV cells and JSON strings that mean null.
    pub nulls: Vec<String>,
    /// The field in which a JSON document holds its array of records.
    pub records: Option<String>,
    /// A longer record is malformed, and is never held in memory whole.
    pub max_record_bytes: usize,
    /// The slots that are computed, in the order of computing.
    pub derived: Vec<DerivedField>,
    /// The slot of the event's time, and its parser. A Debezium snapshot row that has 0 there gets its `ts_ms`.
    pub time: Option<(usize, TimeParser)>,
    /// Whether [`Row::old`](crate::Row::old) is wanted.
    pub old_rows: bool,
    /// Whether a file ends, with a [note](crate::FileReader::DAMAGE_NOTE), where its compressed data is damaged.
    /// Otherwise that is an error.
    pub ends_at_damage: bool,
}

impl Layout {
    /// A layout with these fields, and the usual values for all else.
    pub fn new(format: impl Into<Option<Format>>, fields: Vec<String>) -> Self {
        let (pattern, paths, nulls, records, derived, time) = Default::default();
        let (format, encoding, max_record_bytes) = (format.into(), UTF_8, DEFAULT_MAX_RECORD_BYTES);
        Self {
            format,
            encoding,
            pattern,
            fields,
            paths,
            nulls,
            records,
            max_record_bytes,
            derived,
            time,
            old_rows: false,
            ends_at_damage: false,
        }
    }

    /// The paths at which a field is looked for, in order.
    pub(crate) fn paths_of<'a>(&'a self, field: &'a String) -> &'a [String] {
        self.paths.get(field).map_or(std::slice::from_ref(field), Vec::as_slice)
    }

    /// The format of one of the source's files.
    pub fn format_of(&self, file: &Path) -> Format {
        self.format.unwrap_or_else(|| Format::of_path(file))
    }

    /// The format of a record that stands alone. A CSV row cannot, so it travels as a JSON object.
    pub(crate) fn message_format(&self) -> Format {
        self.format.filter(|format| !format.has_header()).unwrap_or(Format::JSON)
    }

    /// Whether its format [is a log](Format::is_log).
    pub fn is_log(&self) -> bool {
        self.format.is_some_and(Format::is_log)
    }

    /// Whether its format [has changes](Format::has_changes).
    pub fn has_changes(&self) -> bool {
        self.format.is_some_and(Format::has_changes)
    }

    /// Whether its messages are JSON in UTF-8, and so can be scanned as they are.
    pub fn is_plain_json(&self) -> bool {
        self.message_format().is_json() && self.encoding == UTF_8
    }

    /// The layout of its records once they have been written as JSON objects, as for a canonical topic or a retry.
    #[must_use]
    pub fn of_objects(&self) -> Self {
        let layout = Self { encoding: UTF_8, ..self.clone() };
        if self.message_format().is_json() {
            return layout;
        }
        // The limit was applied to the original record, and its object may be longer.
        Self { format: Some(Format::JSON), max_record_bytes: usize::MAX, ..layout }
    }

    /// The fields that its records can have, if the format settles that. A path may go on below each.
    pub fn possible_fields(&self) -> Option<Vec<String>> {
        Some(self.format?.0.fields(self)?.into_iter().map(str::to_owned).collect())
    }

    /// The fields by which a record is told from an object that wraps records: those in the slots of its `time`.
    /// If the time is derived, or there is none, they are all the fields that are read.
    pub fn telling_fields(&self, time: &[usize]) -> Vec<String> {
        let has_time = !time.is_empty() && time.iter().all(|slot| self.is_read(*slot));
        let slots = self.read_slots().filter(|slot| !self.has_changes() && (!has_time || time.contains(slot)));
        slots.flat_map(|slot| self.paths_of(&self.fields[slot])).cloned().collect()
    }

    /// The slots that are read from the record, and not derived.
    pub(crate) fn read_slots(&self) -> impl Iterator<Item = usize> {
        (0..self.fields.len()).filter(|slot| self.is_read(*slot))
    }

    fn is_read(&self, slot: usize) -> bool {
        self.derived.iter().all(|field| field.slot != slot)
    }

    /// The layout that a format's decoder gets.
    pub(crate) fn without_derived(&self) -> Self {
        let fields = self.read_slots().map(|slot| self.fields[slot].clone()).collect();
        Self { fields, derived: Vec::new(), ..self.clone() }
    }

    /// Appends a message as a JSON object, which is empty if the message is malformed.
    pub fn write_object(&self, record: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        if self.message_format().0.to_json(record, self, out).is_err() {
            out.truncate(start);
            out.extend_from_slice(b"{}");
        }
    }

    /// Bytes as text, with U+FFFD for those that are not valid in the encoding.
    pub(crate) fn decode_text<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        self.encoding.decode_without_bom_handling(bytes).0
    }
}
