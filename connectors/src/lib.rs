//! The edges of corrflow: files, formats and storage. Nothing here correlates.
//!
//! A [`FileReader`] cuts a file into [`Chunk`]s of whole records, which is cheap. Any thread can then decode a chunk
//! into [`Row`]s, which hold only the fields that the [`Layout`] names.
//! `docs/reference/formats.md` states the rules.

mod csv;
mod debezium;
mod derived;
mod file;
mod json;
#[cfg(feature = "kafka")]
pub mod kafka;
mod layout;
mod list;
mod malformed;
mod notes;
pub mod private;
mod refine;
mod row;
#[cfg(feature = "state")]
pub mod state;
mod text;
mod words;

pub use corrflow_times::{Parsed, TimeParser, Yearless, write_time, zone_named};
pub use debezium::{Change, Origin, RecordKey};
pub use derived::{Computed, DerivedField, Formula};
pub use encoding_rs::Encoding;
pub use file::{Chunk, FileError, FileReader, RecordSpan};
pub use json::{MessageDecoder, mended_json, whole_number, write_json_string};
pub use layout::{DEFAULT_MAX_RECORD_BYTES, Format, Layout};
pub use list::{Item, ListWriter};
pub use malformed::Malformed;
pub use row::Row;
pub use text::{Pattern, Transcriber};
