//! Formats: how the bytes of a record become a [`Row`].
//!
//! To add a format, implement [`Codec`] in a file of this folder and list it in [`Format::ALL`]. Pipelines can then
//! name it, for files, standard input and Kafka alike. `text.rs` is the shortest example.

mod builder;
mod cri;
mod csv;
mod debezium;
mod error;
mod json;
mod layout;
mod lines;
mod message;
mod pattern;
mod syntax;
mod syslog;
mod text;
mod transform;
mod windows;

use std::fmt;
use std::path::Path;

pub use builder::{FieldWriter, RowBuilder};
pub(crate) use csv::Table;
pub use debezium::RecordKey;
pub(crate) use error::DecodeError;
pub use error::Malformed;
pub(crate) use json::{JsonFile, wrapping_field};
pub use layout::Layout;
use lines::{LineEnd, Lines};
pub use message::MessageDecoder;
pub use pattern::Pattern;
pub use syntax::RecordSpan;
pub(crate) use syntax::{CutRecord, LongFrame, Note, Records, Section, Syntax, excerpt};
pub(crate) use transform::PostProcessor;
use transform::Transform;

use crate::row::Row;
use crate::stream::{FileError, ReadBuffer, has_compressed_name};

/// A way of writing records, which a source names with `format`.
#[derive(Clone, Copy)]
pub struct Format(pub(crate) &'static dyn Codec);

impl Format {
    /// Every format, in the order in which messages and the reference list them.
    pub const ALL: &[Self] =
        &[Self::JSON, Self::CSV, Self::DEBEZIUM, Self::SYSLOG, Self::CRI, Self::TEXT, Self::WINDOWS, Self::EVTX];

    /// One JSON object a record.
    pub const JSON: Self = Self(&json::Json);
    /// Separated values below a header.
    pub const CSV: Self = Self(&csv::Csv);
    /// One Debezium change a record, as JSON.
    pub const DEBEZIUM: Self = Self(&debezium::Debezium);
    /// One line of syslog a record.
    pub const SYSLOG: Self = Self(&syslog::Syslog);
    /// A container's log, as Kubernetes keeps it.
    pub const CRI: Self = Self(&cri::Cri);
    /// One line a record, cut by [`Layout::pattern`].
    pub const TEXT: Self = Self(&text::Text);
    /// One Windows event a record, as the JSON that tools make of it.
    pub const WINDOWS: Self = Self(&windows::Windows { is_binary: false });
    /// A Windows event log file.
    pub const EVTX: Self = Self(&windows::Windows { is_binary: true });

    /// The format with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| format.name() == name)
    }

    /// CSV for `.csv` and `.tsv`, EVTX for `.evtx`, and JSON for all else. Letter case, a rotation's number or date,
    /// and `.gz` or `.zst` are ignored.
    pub fn of_path(path: &Path) -> Self {
        let name = if has_compressed_name(path) { path.file_stem() } else { path.file_name() };
        let name = name.unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || ".-_".contains(it));
        match name.rsplit_once('.') {
            Some((_, "csv" | "tsv")) => Self::CSV,
            Some((_, "evtx")) => Self::EVTX,
            _ => Self::JSON,
        }
    }

    /// JSON or CSV, for input that has no name and starts with `head`.
    pub(crate) fn of_content(head: &[u8]) -> Self {
        if json::is_json(head) { Self::JSON } else { Self::CSV }
    }

    /// The value of `format` in a pipeline.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// One sentence for the reference.
    pub fn description(self) -> &'static str {
        self.0.description()
    }

    /// Whether each record is a JSON object.
    pub fn is_json(self) -> bool {
        matches!(self.0.record_kind(), RecordKind::Object | RecordKind::Change)
    }

    /// Whether each record is a line of a log.
    pub fn is_log(self) -> bool {
        self.0.record_kind() == RecordKind::Line
    }

    /// Whether a record can be read only with its file's header. A topic cannot have such a format.
    pub fn has_header(self) -> bool {
        self.0.record_kind() == RecordKind::Row
    }

    /// Whether records are changes to a database's rows. See [`Row::change`].
    pub fn has_changes(self) -> bool {
        self.0.record_kind() == RecordKind::Change
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Format {}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a format implements. The defaults suit a log that has one record on each line.
///
/// [`Codec::decoder`] and [`Codec::open`] get a layout without the derived fields, which are computed afterwards.
pub(crate) trait Codec: Sync {
    /// The value of `format` in a pipeline.
    fn name(&self) -> &'static str;

    /// One sentence for the reference.
    fn description(&self) -> &'static str;

    /// Appends a record as a JSON object with all its fields, which is the form that canonical topics and retries
    /// keep. Returns whether bytes were replaced because they are not valid in the layout's encoding.
    fn to_json(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) -> Result<bool, DecodeError>;

    /// A decoder for a batch of records. The default scans what [`Codec::to_json`] writes, so paths and `nulls` work
    /// as they do in JSON. A format can be faster by filling in the wanted fields itself.
    fn decoder(&self, layout: &Layout) -> Box<dyn Decoder> {
        json::decoder(layout, json::Names::of(layout))
    }

    /// Reads as much of a file's start as it takes to tell how its records are cut, and consumes any header.
    /// `None` if the file is too short for that so far. `earlier_header` is that of the log's previous file.
    fn open(&self, _input: &mut ReadBuffer, layout: &Layout, _earlier_header: Option<&str>) -> Opened {
        Ok(Some(Box::new(Lines { layout: layout.clone(), line_end: LineEnd::FeedOrReturn })))
    }

    /// The step from the decoded fields to the layout's row, if they differ. The default computes derived fields.
    fn transform(&self, layout: &Layout) -> Option<Box<dyn Transform>> {
        transform::derived_fields(layout)
    }

    /// The fields that records can have, if the format settles that. A pipeline that names another is refused.
    fn fields<'a>(&self, _layout: &'a Layout) -> Option<Vec<&'a str>> {
        None
    }

    /// For a log whose writer splits long lines: a function that tells which part of which stream a line is.
    fn line_parts(&self) -> Option<ReadLinePart> {
        None
    }

    fn record_kind(&self) -> RecordKind {
        RecordKind::Line
    }
}

/// Decodes records one at a time. A row borrows from the decoder, so that no record needs an allocation.
pub(crate) trait Decoder {
    fn decode<'a>(&'a mut self, record: &'a [u8]) -> Decoded<'a>;
}

pub(crate) type Decoded<'a> = Result<Row<'a>, DecodeError>;
pub(crate) type Opened = Result<Option<Box<dyn Syntax>>, FileError>;
pub(crate) type ReadLinePart = fn(&[u8]) -> Option<LinePart>;

/// What one record of a format is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RecordKind {
    Line,
    Object,
    /// A JSON object that describes a change to a database's row.
    Change,
    Row,
}

/// A line that may be only a part of what a program wrote.
#[derive(Clone, Copy)]
pub(crate) struct LinePart {
    /// 0 for standard output, and 1 for standard error.
    pub stream: usize,
    /// Whether the stream's next line continues this one.
    pub is_partial: bool,
}
