//! The records of `dlq.ingest`, `dlq.resolution` and `dlq.late`. Each holds an input record that could not be used.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use corrflow_dataflows::Offset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::Instant;
use super::json::{OutputRecord, present};

/// A record that was quarantined, so that no scope saw it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Quarantined {
    #[serde(flatten)]
    pub deployment: Deployment,
    #[serde(flatten)]
    pub origin: Origin,
    pub reason: QuarantineReason,
    /// What is wrong, and what to try.
    pub message: String,
    #[serde(flatten)]
    pub text: RawText,
}

/// Why a record is quarantined.
// The variants are in the order of the checks, which is also that of the stored counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum QuarantineReason {
    /// It cannot be read in the source's format.
    Malformed,
    /// Its time is missing or cannot be read.
    BadTime,
    /// Its time is more than `max_future` after its arrival.
    FutureTime,
    /// The source names an id, and the record has none.
    MissingId,
}

impl QuarantineReason {
    pub const ALL: [Self; 4] = [Self::Malformed, Self::BadTime, Self::FutureTime, Self::MissingId];

    pub fn name(self) -> &'static str {
        ["malformed", "bad_time", "future_time", "missing_id"][self as usize]
    }
}

/// An event that plays a role but has no entity, once for each such scope. An alias or feedback that could be read but
/// not applied comes here too.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Unresolved {
    #[serde(flatten)]
    pub deployment: Deployment,
    /// For an event, the scope.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
    /// For an event, its id as evidence would give it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// For an event, its event time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Instant>,
    /// For an event, `no_key`, `no_alias` or `too_many_keys`. Otherwise a code for the `message`.
    pub reason: String,
    /// For an alias or feedback, why it was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(flatten)]
    pub text: RawText,
}

/// An event that came too late, once for each scope that it was too late for.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct TooLate {
    #[serde(flatten)]
    pub deployment: Deployment,
    /// The scope's name.
    pub scope: String,
    #[serde(flatten)]
    pub origin: Origin,
    /// The event's id, as evidence would give it.
    pub id: String,
    /// Its event time.
    pub time: Instant,
    /// The scope's settled watermark when the event came.
    pub watermark: Option<Instant>,
    /// For an update of context, the later time from which it applies all the same.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub applies_from: Option<Option<Instant>>,
    /// For a change to a row, the time of the event that it would have replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces_time: Option<Instant>,
    #[serde(flatten)]
    pub text: RawText,
}

/// Who set a record aside. All pipelines on a Kafka cluster share the `dlq` topics.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Deployment {
    /// The pipeline's name.
    pub pipeline: String,
    /// The generation of its canonical topics, from the second on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<u32>,
}

/// Where a record was first read.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Origin {
    /// The source that the record came from.
    pub source: String,
    /// Its Kafka partition, or the number of its file.
    pub partition: u32,
    /// Its offset in Kafka, or its number in the file, from 0.
    pub offset: u64,
    /// For an event of a batch in Kafka, its index in the batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<u16>,
}

impl Origin {
    pub fn place(&self) -> Offset {
        Offset { offset: self.offset, item: self.item }
    }
}

/// The content of a record that was set aside.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct RawText {
    /// The record's text.
    pub raw: String,
    /// Its exact bytes, if they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_base64: Option<String>,
    /// True if the text was cut to fit the topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
}

impl RawText {
    pub(super) fn new(bytes: &[u8]) -> Self {
        let raw = String::from_utf8_lossy(bytes).into_owned();
        Self { raw_base64: (raw.as_bytes() != bytes).then(|| BASE64_STANDARD.encode(bytes)), raw, truncated: None }
    }

    /// The record's exact bytes.
    pub fn bytes(&self) -> Vec<u8> {
        let exact = self.raw_base64.as_ref().and_then(|text| BASE64_STANDARD.decode(text).ok());
        exact.unwrap_or_else(|| self.raw.clone().into_bytes())
    }
}

impl OutputRecord for Quarantined {
    const IS_PLAIN: bool = true;
}

impl OutputRecord for Unresolved {
    const IS_PLAIN: bool = true;
}

impl OutputRecord for TooLate {
    const IS_PLAIN: bool = true;
}
