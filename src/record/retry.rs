//! The retry log: the records that `corrflow dlq replay` feeds to a live run again.

use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::dlq::Origin;
use crate::base::error::Result;
use crate::plan::{Content, Plan, Source, Stage};

const FORMAT: u32 = 1;
/// The log's name among the outputs of a folder.
pub(crate) const RETRY_LOG: &str = "dlq.retry";

pub(crate) fn retry_file(out: &Path) -> PathBuf {
    out.join(format!("{RETRY_LOG}.jsonl"))
}

pub(crate) fn retry_topic(plan: &Plan, stage: Stage) -> String {
    format!("dlq.retry.{}", plan.deployment(stage))
}

/// Changes to rows are not fed again, because an old one must not follow newer ones. Nor are canonical events, which
/// are mended in the deployment that writes them.
pub(crate) fn takes_retries(source: &Source) -> bool {
    matches!(source.content, Content::Events | Content::Aliases(..) | Content::Feedback(_)) && !source.is_relayed()
}

/// A record of the retry log.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Retry {
    format: u32,
    /// The id of the `dlq` entry, in hexadecimal.
    pub entry: String,
    pub source: String,
    pub partition: u32,
    /// See [`Offset::packed`](corrflow_dataflows::Offset::packed).
    pub offset: u64,
    /// If only one scope set the record aside, that scope. The others must not get it twice.
    pub scope: Option<String>,
    pub key: Option<Vec<u8>>,
    /// JSON, even if the record was a CSV row.
    pub text: String,
    /// Whether the text holds several events, as one does that was read without `records`.
    #[serde(default)]
    pub is_batch: bool,
}

impl Retry {
    pub fn new(entry: u128, origin: &Origin, scope: Option<String>, key: Option<Vec<u8>>, text: String) -> Self {
        let (source, partition, offset) = (origin.source.clone(), origin.partition, origin.place().packed());
        let entry = format!("{entry:032x}");
        Self { format: FORMAT, entry, source, partition, offset, scope, key, text, is_batch: false }
    }

    /// Returns `None` for a line that a crash cut short. Its `dlq` entry then counts as not fed.
    pub fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let is_whole = serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
        is_whole.then(|| crate::base::versioned::read("the retry log", FORMAT, bytes)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_format_1_opens_and_no_part_of_it_does() {
        let line = include_bytes!("../../tests/fixtures/format-1/retry.jsonl").trim_ascii_end();
        let Retry { source, partition, offset, scope, key, text, .. } = Retry::read(line).unwrap().unwrap();
        assert_eq!((source.as_str(), partition, offset, scope.as_deref()), ("cards", 3, 41, Some("declines")));
        assert_eq!((key, text.as_str()), (Some(vec![107, 254]), r#"{"who":"Zoë"}"#));
        assert!((0..line.len()).all(|cut| Retry::read(&line[..cut]).unwrap().is_none()));
    }
}
