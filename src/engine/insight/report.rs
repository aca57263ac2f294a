//! A record of feedback: a consumer says that it acted on a version of an insight, or how that turned out.

use corrflow_connectors::Row;
use serde::{Deserialize, Serialize};

use super::shard_of_id;

const MAX_CONSUMER_BYTES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Word {
    /// The consumer has acted on the version, and is to be told if it is superseded in substance or retracted
    Acted,
    /// The version proved right
    Right,
    /// The version proved wrong
    Wrong,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Report {
    pub insight: String,
    pub version: u64,
    pub consumer: String,
    pub report: Word,
}

impl Report {
    /// An error is the message for `dlq.ingest`.
    pub fn read(row: &Row<'_>) -> Result<Self, String> {
        let report = match row.text(3) {
            Some("acted") => Word::Acted,
            Some("right") => Word::Right,
            Some("wrong") => Word::Wrong,
            _ => return Err("`report` must be \"acted\", \"right\" or \"wrong\"".to_owned()),
        };
        let [insight, consumer] = [0, 2].map(|slot| row.text(slot).unwrap_or_default().to_owned());
        let version = row.text(1).and_then(|number| number.parse().ok()).unwrap_or(0);
        Self { insight, version, consumer, report }.checked()
    }

    pub fn checked(self) -> Result<Self, String> {
        match () {
            () if self.insight.len() != 32 || shard_of_id(&self.insight).is_none() => {
                Err("`insight` must be the `id` of an insight".to_owned())
            }
            () if self.version == 0 => Err("`version` must be that of the insight, a whole number from 1".to_owned()),
            () if !(1..=MAX_CONSUMER_BYTES).contains(&self.consumer.len()) => {
                Err(format!("`consumer` must be a name of 1 to {MAX_CONSUMER_BYTES} bytes"))
            }
            () => Ok(self),
        }
    }

    /// Appends it as JSON, and gives the shard of its insight.
    pub fn pack(&self, out: &mut Vec<u8>) -> u16 {
        // Writing to a vector cannot fail.
        let _ = serde_json::to_writer(out, self);
        shard_of_id(&self.insight).unwrap_or(0)
    }
}
