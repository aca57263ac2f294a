//! The records of `dlq.shed`, which name exactly what was given up under pressure.

use corrflow_dataflows::runtime::{GapCause, WithheldReason};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::{ID_PATTERN, Instant, Window};
use super::json::OutputRecord;

/// Something that a scope gave up under pressure.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Shed {
    /// The pipeline's name.
    pub pipeline: String,
    /// The scope's name.
    pub scope: String,
    pub reason: ShedReason,
    /// The clock of the tick in which it was given up.
    pub clock: Instant,
    #[serde(flatten)]
    pub item: ShedItem,
}

impl OutputRecord for Shed {}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum ShedItem {
    /// An event has these fields too.
    Event {
        /// The source that it came from.
        source: String,
        /// Its id, as evidence would give it.
        id: String,
        /// Its partition.
        partition: u32,
        /// Its offset.
        offset: u64,
        /// For an event of a batch in Kafka, its index in the batch.
        #[serde(skip_serializing_if = "Option::is_none")]
        item: Option<u16>,
        /// Its event time.
        time: Instant,
        /// Its entity, if it had been admitted.
        #[serde(skip_serializing_if = "Option::is_none")]
        entity: Option<String>,
    },
    /// A live run lists the events that it turns away by ranges of offsets, which have these fields.
    Offsets {
        /// The source that they came from.
        source: String,
        /// Their partition.
        partition: u32,
        /// The first offset.
        from: u64,
        /// The first offset after the range.
        to: u64,
        /// How many of the scope's events were in the range, or null if it was not read.
        events: Option<u64>,
    },
    /// A correlation that would have been final, or an attempt of a sequence, has these fields.
    Correlation {
        /// The id that it would have had.
        #[schemars(pattern(ID_PATTERN))]
        correlation: String,
        /// The key of its entity.
        entity: String,
        window: Window,
        /// Its confidence, if it is known to hold.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(range(min = 0, max = 1))]
        confidence: Option<f64>,
    },
}

/// Why something was given up.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ShedReason {
    /// The event was dropped from state, to stay within the scope's budget.
    StateShed,
    /// The scope was suspended.
    Suspended,
    /// The event fell outside a window that was narrowed.
    Narrowed,
    /// Input was shed under overload.
    InputShed,
    /// The correlation's confidence was below a threshold that was raised under overload.
    BelowThreshold,
    /// The correlation rests on an absence where events may be missing.
    AbsenceOverGap,
    /// The attempt reached the sequence's `max_skipped`.
    MaxSkipped,
}

impl From<GapCause> for ShedReason {
    fn from(cause: GapCause) -> Self {
        match cause {
            GapCause::StateShed => Self::StateShed,
            GapCause::Suspended => Self::Suspended,
            GapCause::Narrowed => Self::Narrowed,
            // Input that was lost is only ever recorded in `audit`.
            GapCause::InputShed | GapCause::InputLost => Self::InputShed,
            GapCause::MaxSkipped => Self::MaxSkipped,
        }
    }
}

impl From<WithheldReason> for ShedReason {
    fn from(reason: WithheldReason) -> Self {
        match reason {
            WithheldReason::AbsenceOverGap => Self::AbsenceOverGap,
            WithheldReason::BelowThreshold => Self::BelowThreshold,
            WithheldReason::MaxSkipped => Self::MaxSkipped,
        }
    }
}
