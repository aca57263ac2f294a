//! Why a file as a whole cannot be read.

use std::io;
use std::path::PathBuf;

use thiserror::Error;

/// A failure to read a file. Each message names the file, the cause and what to try.
#[derive(Debug, Error)]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum FileError {
    /// The file could not be opened or read, or its compressed data is damaged.
    #[error("cannot read {path:?}: {cause}; {}", advice(cause))]
    Io {
        path: PathBuf,
        /// What the system or the decompressor said.
        cause: io::Error,
    },
    /// A CSV header lacks wanted names.
    #[error(
        "the header of {path:?} has no column {}; it has {}; {}",
        list(missing),
        list(header),
        FileError::encoding_advice(header).unwrap_or("correct the name in the pipeline or in the file")
    )]
    MissingColumns { path: PathBuf, missing: Vec<String>, header: Vec<String> },
    /// A CSV header has a wanted name more than once.
    #[error(
        "the header of {path:?} has {:?} twice, as columns {} and {}; rename the one that is not meant",
        shorten(name),
        columns[0],
        columns[1]
    )]
    RepeatedColumn {
        path: PathBuf,
        name: String,
        /// The first two columns that have it, counted from 1.
        columns: [usize; 2],
    },
    /// The file is shorter than what was already read of it.
    #[error("{path:?} has shrunk below the {position} bytes already read; restore it, or start anew with empty state")]
    Truncated {
        path: PathBuf,
        /// How far it had been read.
        position: u64,
    },
    /// The file is of a kind that cannot be read, or not in this way.
    #[error("cannot read {path:?}: {reason}")]
    Unsupported { path: PathBuf, reason: &'static str },
}

impl FileError {
    /// What to try where the names of a header could not be decoded.
    pub fn encoding_advice(header: &[String]) -> Option<&'static str> {
        let is_undecoded = header.iter().any(|name| name.contains([char::REPLACEMENT_CHARACTER, '\0']));
        is_undecoded.then_some("the file is not UTF-8, so set `encoding`, such as encoding = \"windows-1252\"")
    }
}

fn advice(cause: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match cause.kind() {
        NotFound | NotADirectory => "check the path",
        PermissionDenied => "check its permissions",
        IsADirectory => "name the files in it, such as with *.jsonl",
        // No error of the system is `Other`, and those of zstd are.
        InvalidData | InvalidInput | UnexpectedEof | Other => {
            "it looks damaged or cut short, so copy or compress it again"
        }
        _ => "check the file and its disk",
    }
}

fn list(names: &[String]) -> String {
    const MAX_NAMES: usize = 40;
    let mut shown: Vec<_> = names.iter().take(MAX_NAMES).map(|name| format!("{:?}", shorten(name))).collect();
    if names.len() > MAX_NAMES {
        shown.push(format!("and {} more", names.len() - MAX_NAMES));
    }
    if shown.is_empty() { "none".to_owned() } else { shown.join(", ") }
}

fn shorten(name: &str) -> String {
    name.char_indices().nth(60).map_or_else(|| name.to_owned(), |(end, _)| format!("{}…", &name[..end]))
}
