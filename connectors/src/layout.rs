//! What a source's records look like, and which of their fields are wanted.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::{DerivedField, Pattern, TimeParser};

/// The usual value of [`Layout::max_record_bytes`]: 1 MiB.
pub const DEFAULT_MAX_RECORD_BYTES: usize = 1 << 20;

/// How records are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One JSON object a record.
    Json,
    /// Separated values below a header.
    Csv,
    /// One Debezium change a record, as JSON. See [`Row::change`](crate::Row::change).
    Debezium,
    /// One line of syslog a record.
    Syslog,
    /// A container's log, as Kubernetes keeps it.
    Cri,
    /// One line a record, cut by [`Layout::pattern`].
    Text,
    /// For each file, what [`Format::of_path`] says. Messages are JSON.
    ByExtension,
}

impl Format {
    /// Whether records are lines of a log, with no header and no JSON around their fields.
    pub fn is_lines(self) -> bool {
        matches!(self, Self::Syslog | Self::Cri | Self::Text)
    }

    /// CSV for `.csv` and `.tsv`, in any letter case and also before a rotation's number or date and before `.gz` or
    /// `.zst`; JSON for all else.
    pub fn of_path(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let name = [".gz", ".zst", ".zstd"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name);
        let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || ".-_".contains(it));
        if name.ends_with(".csv") || name.ends_with(".tsv") { Self::Csv } else { Self::Json }
    }
}

/// What to read from each record.
#[derive(Clone, Debug)]
pub struct Layout {
    /// How records are written.
    pub format: Format,
    /// What text without a byte-order mark is in.
    pub encoding: &'static Encoding,
    /// For [`Format::Text`]. Without one, a line is the field `message`.
    pub pattern: Option<Pattern>,
    /// The wanted fields. A field's *slot* is its index here.
    pub fields: Vec<String>,
    /// CSV cells and JSON strings that mean null.
    pub nulls: Vec<String>,
    /// The field in which a JSON document holds its array of records.
    pub records: Option<String>,
    /// A longer record is malformed, and is never held in memory whole.
    pub max_record_bytes: usize,
    /// The slots that are computed, in the order of computing.
    pub derived: Vec<DerivedField>,
    /// The slot of the event's time, and its format. Where a Debezium snapshot row has 0 there, it reads `ts_ms`.
    pub time: Option<(usize, TimeParser)>,
    /// Whether [`Row::old`](crate::Row::old) is wanted.
    pub old_rows: bool,
}

impl Layout {
    /// A layout with these fields, and the usual values for all else.
    pub fn new(format: Format, fields: Vec<String>) -> Self {
        let (pattern, nulls, records, derived, time) = Default::default();
        let (encoding, max_record_bytes) = (UTF_8, DEFAULT_MAX_RECORD_BYTES);
        Self { format, encoding, pattern, fields, nulls, records, max_record_bytes, derived, time, old_rows: false }
    }

    /// For its records once they have been written as JSON objects, as for a canonical topic or a retry.
    #[must_use]
    pub fn of_objects(&self) -> Self {
        let layout = Self { encoding: UTF_8, ..self.clone() };
        // The limit has been applied to the line, and its object is longer.
        if self.format.is_lines() {
            Self { format: Format::Json, max_record_bytes: usize::MAX, ..layout }
        } else {
            layout
        }
    }

    /// The names by which a record is told from its wrapper: those in the slots of its `time`, unless that is derived
    /// or there is none, and then all that are read.
    pub fn telling_fields(&self, time: &[usize]) -> Vec<String> {
        let is_read = |slot: &usize| self.derived.iter().all(|field| field.slot != *slot);
        let has_time = !time.is_empty() && time.iter().all(is_read);
        let slots = (0..self.fields.len()).filter(|slot| if has_time { time.contains(slot) } else { is_read(slot) });
        slots.filter(|_| self.format != Format::Debezium).map(|slot| self.fields[slot].clone()).collect()
    }
}
