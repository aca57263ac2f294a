//! Files of records, read in chunks that other threads decode.

mod chunk;
mod error;
mod overrun;
mod reader;
mod rewrite;
mod source;
mod syntax;
mod utf16;
mod zstd;

pub use chunk::{Chunk, RecordSpan};
pub use error::FileError;
pub use reader::FileReader;
