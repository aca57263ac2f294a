//! The pipeline's Kafka cluster: the names of its topics, and the checks that a run makes of them.

use std::sync::Arc;

pub(super) use corrflow_connectors::kafka::Client as Broker;
use corrflow_connectors::kafka::{self, TopicInfo};
use corrflow_dataflows::runtime::SHARDS;

use super::manifest::Entry;
use super::outlet::{Outlet, Topics};
use super::{recover, retention};
use crate::base::error::{Error, Result};
use crate::base::text::warn;
use crate::plan::{Content, Kafka, Plan, Setting, Source, Stage};
use crate::record::Stream;
use crate::state::checkpoint::State;

/// Where records that were too large for their own topic are named.
pub(crate) const OVERSIZE_TOPIC: &str = "dlq.output";

/// Checks the settings and reads the secrets; nothing is connected yet.
pub(crate) fn connect(settings: &Kafka) -> Result<Broker> {
    let brokers = match &settings.brokers {
        Setting::Plain(brokers) => brokers.clone(),
        Setting::Env(name) => std::env::var(name).map_err(|_| {
            Error::Usage(format!("`kafka.brokers` is to come from the variable {name}, which is not set"))
        })?,
    };
    let convert = |(name, setting): &(String, Setting)| match setting.clone() {
        Setting::Plain(value) => (name.clone(), kafka::Setting::Plain(value)),
        Setting::Env(variable) => (name.clone(), kafka::Setting::Env(variable)),
    };
    Ok(Broker::new(&brokers, &settings.settings.iter().map(convert).collect::<Vec<_>>())?)
}

/// Fences the instance before.
pub(super) fn outlet(broker: &Broker, plan: &Arc<Plan>, stage: Stage, state: &State) -> Result<Box<dyn Outlet>> {
    if stage == Stage::All && plan.generation() > 1 && plan.sources.iter().any(|it| !it.published().is_empty()) {
        return Err(Error::Usage(format!(
            "the canonical topics of generation {} belong to its own ledger; run --stage ingest and --stage correlate",
            plan.generation()
        )));
    }
    // Another pipeline of the same name, which has no state for this ledger, must not cost a healthy instance its place.
    if state.checkpoints()?.is_empty() {
        let topic = ledger_topic(plan, stage);
        let ledger = format!("the ledger topic {topic:?}");
        let entries = broker.tail(&topic, u64::MAX)?.into_iter().map(|entry| Entry::read(&ledger, &entry));
        recover::check_without_checkpoint(plan, state.path(), &ledger, entries.collect::<Result<_>>()?)?;
    }
    Ok(Box::new(Topics::open(broker, plan, stage)?))
}

pub(crate) fn ledger_topic(plan: &Plan, stage: Stage) -> String {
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

pub(crate) fn require_topics(broker: &Broker, names: &[&str]) -> Result<Vec<TopicInfo>> {
    let found = broker.describe(names)?;
    let mut missing: Vec<_> =
        names.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(name, _)| *name).collect();
    missing.dedup();
    found.into_iter().collect::<Option<_>>().ok_or_else(|| {
        Error::Failed(format!(
            "Kafka has no topic {}; create what is missing with `corrflow topics apply`",
            missing.join(", ")
        ))
    })
}

/// Whether the source's records set rows or aliases, so that its topic may be compacted and must not expire.
pub(super) fn holds_table(source: &Source) -> bool {
    matches!(source.content, Content::Table | Content::Aliases(..))
}

/// Checks the topics that are read. Gives the partition count of the canonical ones, if shards can be lined up with it.
pub(super) fn check_inputs(broker: &Broker, plan: &Plan) -> Result<Option<u32>> {
    let sources: Vec<_> = plan.sources.iter().filter_map(|source| Some((source, source.topic.as_deref()?))).collect();
    let found = require_topics(broker, &sources.iter().map(|(_, topic)| *topic).collect::<Vec<_>>())?;
    let (outputs, mut warned) = (output_topics(plan), Vec::new());
    let events = sources.iter().zip(&found).filter(|((source, _), _)| !holds_table(source));
    let events_ms = events.filter_map(|(_, info)| info.retention_ms).min();
    for ((source, topic), info) in sources.iter().zip(&found) {
        let is_table = holds_table(source);
        if is_table && !warned.contains(topic) {
            warned.push(*topic);
            retention::warn_of_table(source, topic, info, events_ms);
        }
        let fault = match () {
            () if info.compacted && !is_table => "is compacted, so recovery could not read the same records again",
            () if outputs.iter().any(|(_, output)| output == topic) => "is one that this pipeline writes",
            () => continue,
        };
        return Err(Error::Usage(format!("source `{}`: topic {topic:?} {fault}; name another", source.name)));
    }
    let relayed = sources.iter().zip(&found).filter(|((source, _), _)| source.is_relayed());
    let counts: Vec<_> = relayed.map(|(_, info)| info.partitions).collect();
    let common =
        counts.first().copied().filter(|first| SHARDS.is_multiple_of(*first) && counts.iter().all(|it| it == first));
    if common.is_none() && !counts.is_empty() {
        warn(
            "the canonical topics do not share a partition count that divides 960, so events will move between workers",
        );
    }
    Ok(common)
}

/// For how long the topics that are read keep a record, if not for ever.
pub(super) fn shortest_retention(broker: &Broker, plan: &Plan) -> Result<Option<std::time::Duration>> {
    let topics: Vec<_> = plan.sources.iter().filter_map(|source| source.topic.as_deref()).collect();
    Ok(require_topics(broker, &topics)?
        .iter()
        .filter_map(|it| it.retention_ms)
        .min()
        .map(std::time::Duration::from_millis))
}

pub(super) fn no_cluster() -> Error {
    Error::Usage("the pipeline names no Kafka cluster; add a [kafka] table with `brokers`".to_owned())
}
