//! The names of the topics that a pipeline writes.

use corrflow_connectors::kafka::{Client, TopicInfo};

use crate::base::error::{Error, Result};
use crate::plan::{Content, Plan, Source, Stage};
use crate::record::Stream;

/// Takes a notice for each record that was too large for its own topic.
pub(super) const OVERSIZE_TOPIC: &str = "dlq.output";

pub(super) fn ledger_topic(plan: &Plan, stage: Stage) -> String {
    format!("manifest.{}", plan.deployment(stage))
}

pub(super) fn output_topics(plan: &Plan) -> Vec<(Stream, String)> {
    let published = (0..).zip(&plan.sources).filter(|(_, source)| !source.published().is_empty());
    let canonical = published.flat_map(|(source, _)| [Stream::Canonical(source), Stream::Watermark(source)]);
    let topic = |stream: Stream| match stream {
        Stream::Audit => format!("audit.{}", plan.domain),
        Stream::Correlation(scope) => plan.scopes[scope as usize].topic.clone().unwrap_or_else(|| stream.name(plan)),
        _ => stream.name(plan),
    };
    Stream::files(plan).chain(canonical).map(|stream| (stream, topic(stream))).collect()
}

/// `None` if there is no such topic.
pub(super) fn describe(client: &Client, topic: &str) -> Result<Option<TopicInfo>> {
    Ok(client.describe(&[topic])?.pop().flatten())
}

/// Describes the topics, in order, and fails if any is missing.
pub(super) fn require_topics(client: &Client, names: &[&str]) -> Result<Vec<TopicInfo>> {
    let found = client.describe(names)?;
    let mut missing: Vec<_> =
        names.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(name, _)| *name).collect();
    missing.dedup();
    let advice = "create what is missing with `corrflow topics apply`";
    let failure = || Error::Failed(format!("Kafka has no topic {}; {advice}", missing.join(", ")));
    found.into_iter().collect::<Option<_>>().ok_or_else(failure)
}

/// Whether the source's records set rows or aliases, so that its topic may be compacted and must not expire.
pub(super) fn holds_table(source: &Source) -> bool {
    matches!(source.content, Content::Table | Content::Aliases(..))
}
