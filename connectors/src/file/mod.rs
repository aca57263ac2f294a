//! Files of records, read in chunks that other threads decode.

mod chunk;
mod error;
mod joiner;
mod overrun;
mod reader;
mod rewrite;
mod seek;
mod source;
mod syntax;
mod tables;

pub use chunk::{Chunk, RecordSpan};
pub use error::FileError;
pub use reader::FileReader;
