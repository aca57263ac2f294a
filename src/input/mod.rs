//! From bytes to records: decoding, and the queue of decoded records that each partition keeps.

mod backlog;
mod block;
mod canonical;
mod extract;

pub(crate) use backlog::{Backlog, Cursor, Run};
pub(crate) use block::{Block, Message, Messages, Reason, Record, Relayed, UNKNOWN};
pub(crate) use canonical::CANONICAL_FORMAT;
pub(crate) use extract::Extractor;
