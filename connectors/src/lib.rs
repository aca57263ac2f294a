//! The edges of corrflow: files, formats, Kafka and storage. Nothing here correlates.
//!
//! A [`FileReader`] cuts a file into [`Chunk`]s of whole records, which is cheap. Any thread can then decode a chunk
//! into [`Row`]s, which hold only the fields that the [`Layout`] names. A [`MessageDecoder`] gives the same rows for
//! records that arrive one by one, as from Kafka. `docs/reference/formats.md` states the rules.
//!
//! # Modules
//!
//! Each may import only those above it.
//!
//! 1. `simd`: searches for bytes.
//! 2. `json_text`: reads and writes JSON strings and numbers.
//! 3. `row`: a decoded record, whatever its format.
//! 4. `stream`: a file's bytes, decompressed and buffered.
//! 5. `format`: the trait that a format implements, the list of formats, and each of them.
//! 6. `file`: cuts a stream into chunks, as its format directs.
//! 7. `kafka`: reads topics, and writes to them in transactions.
//! 8. `private`: creates files that only their owner can read.
//! 9. `state`: checkpoints in RocksDB, on disk and in S3.

mod file;
mod format;
mod json_text;
#[cfg(feature = "kafka")]
pub mod kafka;
pub mod private;
mod row;
mod simd;
pub mod state;
mod stream;

pub use corrflow_times::{Parsed, TimeParser, Yearless, write_time, zone_named};
pub use encoding_rs::Encoding;
pub use file::{Chunk, FileReader};
pub use format::{FieldWriter, Format, Layout, Malformed, MessageDecoder, Pattern, RecordKey, RecordSpan, RowBuilder};
pub use json_text::{mended_json, whole_number, write_json_string};
pub use row::{Change, Computed, DerivedField, Formula, Item, ListWriter, Origin, Row};
pub use stream::{FileError, has_compressed_name};
