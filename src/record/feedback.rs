//! Feedback: a consumer says that it acted on a version of an insight, or how that version turned out.

use corrflow_connectors::Row;
use corrflow_dataflows::runtime::SHARDS;
use serde::{Deserialize, Serialize};

const MAX_CONSUMER_BYTES: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Feedback {
    /// The insight's id.
    pub insight: String,
    pub version: u64,
    pub consumer: String,
    #[serde(rename = "report")]
    pub kind: FeedbackKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FeedbackKind {
    /// The consumer has acted on the version, and is to be told if it is superseded in substance or retracted
    Acted,
    /// The version proved right
    Right,
    /// The version proved wrong
    Wrong,
}

impl Feedback {
    /// Reads a row that has the slots of [`FEEDBACK_FIELDS`](crate::plan::FEEDBACK_FIELDS). An error is the message for
    /// `dlq.ingest`.
    pub fn read(row: &Row<'_>) -> Result<Self, String> {
        let kind = match row.text(3) {
            Some("acted") => FeedbackKind::Acted,
            Some("right") => FeedbackKind::Right,
            Some("wrong") => FeedbackKind::Wrong,
            _ => return Err("`report` must be \"acted\", \"right\" or \"wrong\"".to_owned()),
        };
        let [insight, consumer] = [0, 2].map(|slot| row.text(slot).unwrap_or_default().to_owned());
        let version = row.text(1).and_then(|number| number.parse().ok()).unwrap_or(0);
        Self { insight, version, consumer, kind }.checked()
    }

    pub fn checked(self) -> Result<Self, String> {
        if self.insight.len() != 32 || shard_of_insight(&self.insight).is_none() {
            Err("`insight` must be the `id` of an insight".to_owned())
        } else if self.version == 0 {
            Err("`version` must be that of the insight, a whole number from 1".to_owned())
        } else if !(1..=MAX_CONSUMER_BYTES).contains(&self.consumer.len()) {
            Err(format!("`consumer` must be a name of 1 to {MAX_CONSUMER_BYTES} bytes"))
        } else {
            Ok(self)
        }
    }

    /// Appends it as JSON for its way to the insight's worker, and returns the insight's shard.
    pub fn pack(&self, out: &mut Vec<u8>) -> u16 {
        // Writing to a vector cannot fail.
        let _ = serde_json::to_writer(out, self);
        shard_of_insight(&self.insight).unwrap_or(0)
    }
}

/// An insight's id starts with its entity's shard, so that feedback finds the right worker by the id alone.
pub(crate) fn shard_of_insight(id: &str) -> Option<u16> {
    u16::from_str_radix(id.get(..3)?, 16).ok().filter(|shard| u32::from(*shard) < SHARDS)
}
