//! What a run puts out. Each output's record is one type here, from which its JSON, its JSON Schema, its page in the
//! manual and its reading back all follow.
//!
//! The workers encode the records, in parallel, into [`Lines`]. A sink gets all workers' lines of a round
//! [`in_order`], so its bytes do not depend on the number of workers. One that does not want JSON names an [`Encoding`].

mod audit;
mod canonical;
mod correlation;
mod correlation_json;
mod counts;
mod dlq;
mod encoding;
mod feedback;
mod fields;
mod insight;
mod json;
mod lines;
mod original;
mod oversize;
#[cfg(test)]
mod reference;
mod retry;
mod schemas;
mod set_aside;
mod shed;
mod summary;

use serde::{Deserialize, Serialize};

pub(crate) use audit::{Audit, AuditAction, AuditFigures, BudgetFigures, GapTimes, LostOffsets, OverloadFigures};
pub(crate) use canonical::{
    CANONICAL_FORMAT, Canonical, CanonicalEvent, EARLIEST, EventKind, Resolution, ResolutionMethod, publish_watermark,
};
pub(crate) use correlation::{Correlation, Evidence, Figure, Gap, correlation_id};
pub(crate) use correlation_json::{CorrelationLine, CorrelationWriter};
pub(crate) use counts::{
    Counts, Example, ExclusionReport, NonNumber, NonNumberKind, NonNumberReport, PrecisionBand, RoleCounts,
    ScopeCounts, Silence, SourceCounts, round_up,
};
pub(crate) use dlq::{Deployment, Origin, QuarantineReason, Quarantined, RawText, TooLate, Unresolved};
pub(crate) use encoding::Encoding;
pub(crate) use feedback::{Feedback, FeedbackKind, shard_of_insight};
pub(crate) use fields::{Instant, StatusName, Window, event_id, sortable, status_name, superseded};
pub(crate) use insight::{Action, CitedCorrelation, InsightVersion, Notice, NoticeReason, Subject};
#[cfg(test)]
pub(crate) use json::OutputRecord;
pub(crate) use json::{OrderedMap, Verbatim, json_in_string, name_of, plain_json};
pub(crate) use lines::{Line, Lines, Stream};
pub(crate) use original::Original;
pub(crate) use oversize::Oversize;
#[cfg(feature = "kafka")]
pub(crate) use oversize::fit_to_limit;
pub(crate) use retry::{RETRY_LOG, Retry, retry_file, retry_topic, takes_retries};
pub(crate) use schemas::{NamedSchema, OUTPUT_SCHEMAS, output_schema};
pub(crate) use set_aside::SetAside;
pub(crate) use shed::{Shed, ShedItem, ShedReason};

use crate::plan::Plan;

/// One worker's output of one round.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Output {
    pub lines: Lines,
    pub counts: Counts,
}

impl Output {
    pub fn new(plan: &Plan) -> Self {
        Self { lines: Lines::default(), counts: Counts::new(plan) }
    }
}

/// All workers' lines of a round, in an order that does not depend on which worker made them.
pub(crate) fn in_order(outputs: &[Output]) -> Vec<Line<'_>> {
    let mut lines: Vec<_> = outputs.iter().flat_map(|output| output.lines.iter()).collect();
    lines.sort_by_key(|line| (line.tick, line.stream, line.order, line.key));
    lines
}
