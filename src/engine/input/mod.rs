//! From decoded rows to the records that ticks take.
//!
//! An [`Extractor`] turns a chunk or a batch of messages into a [`Block`], on any thread. That is where role conditions
//! are evaluated, so most of a record is never looked at again. The [`TimeResolver`] then settles the times that depend
//! on earlier records, and the block waits in its partition's [`Backlog`] until ticks take [`Slice`]s of it.

mod alternatives;
mod backlog;
mod batches;
mod block;
mod builder;
mod changes;
mod checked_row;
mod extract;
mod file_history;
mod indexed;
mod keys;
mod matching;
mod outlier;
mod remarks;
mod retries;
mod spellings;
mod subjects;
mod table;
mod time_resolver;

pub(crate) use backlog::{Backlog, Cursor, Slice, record_hash};
pub(crate) use block::{Block, Decoded, Effect, Match, Message, Messages, Raw, Record, Relayed, Target, UNKNOWN};
pub(crate) use extract::Extractor;
pub(crate) use file_history::{
    Bookmark, FileChange, FileHistory, FileIdentity, FirstHashes, FollowStart, SkipReason, TrackedFile,
};
pub(crate) use keys::is_too_many;
pub(crate) use outlier::{NEIGHBOURS, OutlierDecision, OutlierRule};
pub(crate) use remarks::Remark;
pub(crate) use retries::decode_retries;
pub(crate) use spellings::Spellings;
pub(crate) use subjects::each_subject;
pub(crate) use table::{FileDigest, TableState};
pub(crate) use time_resolver::TimeResolver;
