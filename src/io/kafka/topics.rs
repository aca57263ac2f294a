//! The names of the topics that a pipeline writes.

use std::collections::{BTreeMap, BTreeSet};

use corrflow_connectors::kafka::{Client, TopicInfo};

use crate::base::error::{Error, Result};
use crate::base::text::abridged;
use crate::plan::{Content, Plan, Scope, Source, Stage};
use crate::record::Stream;

/// Takes a notice for each record that was too large for its own topic.
pub(super) const OVERSIZE_TOPIC: &str = "dlq.output";

const MISSING_NAMED: usize = 20;

pub(super) fn ledger_topic(plan: &Plan, stage: Stage) -> String {
    format!("manifest.{}", plan.deployment(stage))
}

pub(super) fn output_topics(plan: &Plan) -> Vec<(Stream, String)> {
    let published = (0..).zip(&plan.sources).filter(|(_, source)| !source.published().is_empty());
    let canonical = published.flat_map(|(source, _)| [Stream::Canonical(source), Stream::Watermark(source)]);
    let topic = |stream: Stream| match stream {
        Stream::Audit => format!("audit.{}", plan.domain),
        Stream::Correlation(scope) => {
            chosen_topic(plan, &plan.scopes[scope as usize]).unwrap_or_else(|| stream.name(plan))
        }
        _ => stream.name(plan),
    };
    Stream::files(plan).chain(canonical).map(|stream| (stream, topic(stream))).collect()
}

/// `None` for a scope whose topic is named after it. The choice depends on no other scope, so that adding one never
/// moves another's output. No scope's name has a dot, so the topic of the included scopes cannot be another's own.
pub(super) fn chosen_topic(plan: &Plan, scope: &Scope) -> Option<String> {
    let for_all = || plan.kafka.as_ref()?.correlation_topic.clone();
    let for_included = || scope.is_included.then(|| format!("correlation.{}.rules", plan.domain));
    scope.topic.clone().or_else(for_all).or_else(for_included)
}

/// `None` if there is no such topic.
pub(super) fn describe(client: &Client, topic: &str) -> Result<Option<TopicInfo>> {
    Ok(client.describe(&[topic])?.pop().flatten())
}

/// Describes the topics, in order, and fails if any is missing. A name may come many times, and is asked about once.
pub(super) fn require_topics(client: &Client, names: &[&str]) -> Result<Vec<TopicInfo>> {
    let distinct = Vec::from_iter(BTreeSet::from_iter(names.iter().copied()));
    let found: BTreeMap<_, _> = distinct.iter().copied().zip(client.describe(&distinct)?).collect();
    names.iter().map(|name| found[name].clone()).collect::<Option<_>>().ok_or_else(|| {
        let missing = found.iter().filter(|(_, info)| info.is_none()).map(|(name, _)| (*name).to_owned());
        let missing = abridged(missing, MISSING_NAMED);
        Error::Failed(format!("Kafka has no topic {missing}; create what is missing with `corrflow topics apply`"))
    })
}

/// Whether the source's records set rows or aliases, so that its topic may be compacted and must not expire.
pub(super) fn holds_table(source: &Source) -> bool {
    matches!(source.content, Content::Table | Content::Aliases(..))
}
