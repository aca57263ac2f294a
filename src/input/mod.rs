//! From bytes to records: decoding, and the queue of decoded records that each partition keeps.

mod backlog;
mod block;
mod extract;

pub(crate) use backlog::{Backlog, Cursor, Run};
pub(crate) use block::{Block, Reason, Record, UNKNOWN};
pub(crate) use extract::Extractor;
