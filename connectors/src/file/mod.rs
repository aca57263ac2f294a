//! Files of records, which are read in chunks that other threads decode.

mod chunk;
mod merge;
mod reader;

pub use chunk::Chunk;
pub use reader::FileReader;
