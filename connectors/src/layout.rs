//! What a source's records look like, and which of their fields are wanted.

use std::path::Path;

/// The usual value of [`Layout::max_record_bytes`]: 1 MiB.
pub const DEFAULT_MAX_RECORD_BYTES: usize = 1 << 20;

/// How records are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One JSON object a record.
    Json,
    /// Separated values below a header.
    Csv,
    /// For each file, what [`Format::of_path`] says. Messages are JSON.
    ByExtension,
}

impl Format {
    /// CSV for `.csv` and `.tsv`, in any letter case and also before `.gz` or `.zst`; JSON for all else.
    pub fn of_path(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let name = [".gz", ".zst", ".zstd"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name);
        if name.ends_with(".csv") || name.ends_with(".tsv") { Self::Csv } else { Self::Json }
    }
}

/// What to read from each record.
#[derive(Clone, Debug)]
pub struct Layout {
    /// How records are written.
    pub format: Format,
    /// The wanted fields. A field's *slot* is its index here.
    pub fields: Vec<String>,
    /// CSV cells that mean null.
    pub nulls: Vec<String>,
    /// A longer record is malformed, and is never held in memory whole.
    pub max_record_bytes: usize,
}
