//! The records of a retry log, and what they are to a pipeline.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use corrflow_dataflows::Offset;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, hash};
use crate::base::error::{Error, Result};
use crate::engine::input::{Block, Effect, Extractor, Message, Messages, Target, UNKNOWN};
use crate::io::store::Store;
use crate::plan::{Content, Plan, Source, Stage};

const FORMAT: u32 = 1;
/// The log's name among the outputs of a folder.
pub(super) const IN_FOLDER: &str = "dlq.retry";

pub(crate) fn retry_file(out: &Path) -> PathBuf {
    out.join(format!("{IN_FOLDER}.jsonl"))
}

pub(crate) fn retry_topic(plan: &Plan, stage: Stage) -> String {
    format!("dlq.retry.{}", plan.deployment(stage))
}

/// An old change to a row must not follow the newer ones, and a canonical topic is mended where it is written.
pub(crate) fn takes_retries(source: &Source) -> bool {
    matches!(source.content, Content::Events | Content::Aliases(..) | Content::Feedback(_)) && !source.is_relayed()
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Retry {
    format: u32,
    /// The id of the `dlq` entry, in hexadecimal.
    entry: String,
    pub source: String,
    partition: u32,
    /// See [`Offset::packed`].
    offset: u64,
    /// The one scope that is to get it, as the others have had it.
    scope: Option<String>,
    key: Option<Vec<u8>>,
    /// JSON, even if the record was a CSV row.
    text: String,
    /// Whether the text holds several events, as one does that was read without `records`.
    #[serde(default)]
    pub is_batch: bool,
}

impl Retry {
    pub(super) fn new(id: u128, entry: &Entry, key: Option<Vec<u8>>, text: String) -> Self {
        let (source, scope, partition) = (entry.source.clone(), entry.scope.clone(), entry.partition);
        let (entry, offset) = (format!("{id:032x}"), entry.place().packed());
        Self { format: FORMAT, entry, source, partition, offset, scope, key, text, is_batch: false }
    }

    /// `None` is a line that a crash cut short. Its entry has not been fed.
    pub fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let is_whole = serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
        is_whole.then(|| crate::base::versioned::read("the retry log", FORMAT, bytes)).transpose()
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(Error::failed)
    }
}

/// What retry logs hold.
#[derive(Default)]
pub(super) struct Fed {
    pub entries: HashSet<u128>,
    /// The records that were fed to single scopes.
    for_one_scope: HashSet<u128>,
}

impl Fed {
    pub fn read(store: &Store, logs: &[String]) -> Result<Self> {
        let mut fed = Self::default();
        for log in logs {
            store.scan(log, |stored| {
                if let Some(Retry { entry, source, partition, offset, scope, .. }) = Retry::read(stored.value)? {
                    fed.entries.extend(u128::from_str_radix(&entry, 16).ok());
                    fed.for_one_scope.extend(scope.map(|_| record_id(&source, partition, offset)));
                }
                Ok(())
            })?;
        }
        Ok(fed)
    }

    /// Whether the entry is for all scopes, though some have had its record: a copy for one scope was quarantined.
    pub fn would_repeat(&self, entry: &Entry) -> bool {
        entry.scope.is_none()
            && self.for_one_scope.contains(&record_id(&entry.source, entry.partition, entry.place().packed()))
    }
}

fn record_id(source: &str, partition: u32, offset: u64) -> u128 {
    hash(&[&partition.to_le_bytes(), &offset.to_le_bytes(), source.as_bytes()])
}

/// Decodes retries of the extractor's source, each with the position after it in the log.
pub(crate) fn decode(plan: &Plan, extractor: &Extractor, retries: Vec<(u64, Retry)>) -> Block {
    let origins: Vec<_> =
        retries.iter().map(|(after, it)| (*after, it.partition, it.offset, it.scope.clone())).collect();
    let bytes = retries.iter().map(|(_, retry)| retry.text.len()).sum();
    let mut block = extractor.messages(Box::new(Batch { retries, bytes }));
    let decoded = &mut block.decoded;
    for record in &mut decoded.records {
        let Offset { offset: in_log, item } = Offset::of(record.offset);
        let index = origins.partition_point(|(after, ..)| after.saturating_sub(1) < in_log);
        let Some((_, partition, offset, scope)) = origins.get(index) else { continue };
        decoded.origins.push(*partition);
        record.offset = Offset { offset: *offset, item }.packed();
        if let Some(scope) = scope {
            record.effect = Effect::Again;
            let matches = &mut decoded.matches[record.matches.start as usize..record.matches.end as usize];
            let others = matches.iter_mut().filter(|found| plan.scopes[found.scope as usize].name != *scope);
            others.for_each(|found| found.target = Target::OtherClass);
        }
    }
    block
}

struct Batch {
    retries: Vec<(u64, Retry)>,
    bytes: usize,
}

impl Messages for Batch {
    fn len(&self) -> usize {
        self.retries.len()
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn get(&self, index: usize) -> Message<'_> {
        let (after, Retry { key, text, is_batch, .. }) = &self.retries[index];
        let (key, value) = (key.as_deref(), Some(text.as_bytes()));
        Message {
            offset: after.saturating_sub(1),
            item: None,
            may_be_batch: *is_batch,
            key,
            value,
            arrival: UNKNOWN,
            written: UNKNOWN,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_format_1_opens_and_no_part_of_it_does() {
        let line = include_bytes!("../../../tests/fixtures/format-1/retry.jsonl").trim_ascii_end();
        let Retry { source, partition, offset, scope, key, text, .. } = Retry::read(line).unwrap().unwrap();
        assert_eq!((source.as_str(), partition, offset, scope.as_deref()), ("cards", 3, 41, Some("declines")));
        assert_eq!((key, text.as_str()), (Some(vec![107, 254]), r#"{"who":"Zoë"}"#));
        assert!((0..line.len()).all(|cut| Retry::read(&line[..cut]).unwrap().is_none()));
    }
}
