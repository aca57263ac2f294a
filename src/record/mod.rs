//! What a run puts out. Each output's record is one type here, from which its JSON, its JSON Schema, its page in the
//! manual and its reading back all follow.
//!
//! The workers encode the records, in parallel, into [`Lines`]. A sink gets all workers' lines of a round
//! [`in_order`], so its bytes do not depend on the number of workers. One that does not want JSON names an
//! [`Encoding`].

mod audit;
mod canonical;
mod correlation;
mod correlation_json;
mod correlation_row;
mod counts;
mod dlq;
mod encoding;
mod feedback;
mod fields;
mod insight;
mod json;
mod kept;
mod lines;
mod original;
mod oversize;
#[cfg(test)]
mod reference;
mod retry;
mod set_aside;
mod shed;
mod summary;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

pub(crate) use audit::{Audit, AuditAction, AuditFigures, BudgetFigures, GapTimes, LostOffsets, OverloadFigures};
pub(crate) use canonical::{
    CANONICAL_FORMAT, Canonical, CanonicalEvent, EARLIEST, EventKind, Resolution, ResolutionMethod, publish_watermark,
};
pub(crate) use correlation::{Correlation, Evidence, Figure, Gap, correlation_id};
pub(crate) use correlation_json::{CorrelationLine, CorrelationWriter};
pub(crate) use correlation_row::CorrelationRows;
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
pub(crate) use kept::KeptVersion;
pub(crate) use lines::{Line, Lines, Stream};
pub(crate) use original::Original;
pub(crate) use oversize::Oversize;
#[cfg(feature = "kafka")]
pub(crate) use oversize::fit_to_limit;
pub(crate) use retry::{RETRY_LOG, Retry, retry_file, retry_topic, takes_retries};
pub(crate) use set_aside::SetAside;
pub(crate) use shed::{Shed, ShedItem, ShedReason};

use crate::plan::Plan;
use summary::Summary;

/// One worker's output of one round.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Output {
    pub lines: Lines,
    pub counts: Counts,
    /// The correlations among the lines, if a console keeps them.
    pub kept: Vec<KeptVersion>,
}

impl Output {
    pub fn new(plan: &Plan) -> Self {
        Self { lines: Lines::default(), counts: Counts::new(plan), kept: Vec::new() }
    }
}

/// All workers' lines of a round, in an order that does not depend on which worker made them.
pub(crate) fn in_order(outputs: &[Output]) -> Vec<Line<'_>> {
    let mut lines: Vec<_> = outputs.iter().flat_map(|output| output.lines.iter()).collect();
    lines.sort_by_key(|line| (line.tick, line.stream, line.order, line.key));
    lines
}

/// A name that `corrflow schema` takes, and the function that makes the schema.
pub(crate) type NamedSchema = (&'static str, fn() -> Schema);

/// A line here adds an output to `corrflow schema` and to `docs/reference/outputs.md`.
pub(crate) const OUTPUT_SCHEMAS: [NamedSchema; 11] = [
    ("correlation", output_schema::<Correlation>),
    ("insight", output_schema::<InsightVersion>),
    ("notice", output_schema::<Notice>),
    ("dlq.ingest", output_schema::<Quarantined>),
    ("dlq.resolution", output_schema::<Unresolved>),
    ("dlq.late", output_schema::<TooLate>),
    ("dlq.shed", output_schema::<Shed>),
    ("dlq.output", output_schema::<Oversize>),
    ("audit", output_schema::<Audit>),
    ("canonical", output_schema::<Canonical<String>>),
    ("summary", output_schema::<Summary>),
];

/// The schema of what `T` is written as. Reading is more lenient, for the sake of earlier releases' records.
pub(crate) fn output_schema<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>()
}
