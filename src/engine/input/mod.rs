//! From decoded rows to the records that ticks take.
//!
//! An [`Extractor`] turns a chunk or a batch of messages into a [`Block`], on any thread. That is where role conditions
//! are evaluated, so most of a record is never looked at again. The [`TimeResolver`] then settles the times that depend
//! on earlier records, and the block waits in its partition's [`Backlog`] until ticks take [`Slice`]s of it.

mod backlog;
mod batches;
mod block;
mod builder;
mod canonical;
mod changes;
mod checked_row;
mod extract;
mod file_history;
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

#[cfg(test)]
mod tests {
    use super::canonical::{Envelope, open};

    #[test]
    fn canonical_records_of_format_1_open() {
        let fixture = include_str!("../../../tests/fixtures/format-1/canonical.jsonl");
        let records: Vec<_> = fixture.lines().map(|line| open(line.as_bytes()).unwrap()).collect();
        let [Envelope::Event(head, data), Envelope::Watermark { time, idle: false, settled: None }] = &records[..]
        else {
            panic!()
        };
        assert_eq!((head.partition, head.offset, head.id.as_deref()), (3, 41, Some("p-1")));
        assert_eq!((head.class.as_str(), head.entity.as_deref()), ("customer", Some("c-17")));
        assert_eq!(
            (head.time, head.arrival - head.time, head.time - time),
            (1_772_445_597_500_000, 5_500_000, 5_000_000)
        );
        assert_eq!(*data, br#"{"amount":620,"note":",\"data\":"}"#);
    }

    #[test]
    fn a_watermark_that_is_not_settled_opens() {
        let record = open(include_bytes!("../../../tests/fixtures/format-2/canonical.jsonl")).unwrap();
        let Envelope::Watermark { time, idle: true, settled: Some(settled) } = record else { panic!() };
        assert_eq!((time, time - settled.watermark, settled.idle), (1_772_445_600_000_000, 60_000_000, false));
    }
}
