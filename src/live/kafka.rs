//! The pipeline's Kafka cluster, and the names and settings of its topics.

use std::sync::Arc;

pub(super) use corrflow_connectors::kafka::Client as Broker;
use corrflow_connectors::kafka::{self, Retention, TopicInfo, TopicSpec};
use corrflow_dataflows::runtime::SHARDS;

use super::outlet::{Outlet, Topics};
use crate::error::{Error, Result};
use crate::output::Stream;
use crate::plan::{Content, Kafka, Plan, Setting, Stage};
use crate::text::warn;

/// Where records that were too large for their own topic are named.
pub(crate) const OVERSIZE_TOPIC: &str = "dlq.output";
const TIERED: Retention = Retention::Tiered { local_days: 7, total_days: 90 };
const LEAST_COMPACTION_LAG_MS: i64 = 3_600_000;
const DLQ: Retention = Retention::Days(30);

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

pub(super) fn outlet(broker: &Broker, plan: &Arc<Plan>, stage: Stage) -> Result<Box<dyn Outlet>> {
    if stage == Stage::All && plan.generation() > 1 && plan.sources.iter().any(|it| !it.published().is_empty()) {
        return Err(Error::Usage(format!(
            "the canonical topics of generation {} belong to its own ledger; run --stage ingest and --stage correlate",
            plan.generation()
        )));
    }
    Ok(Box::new(Topics::open(broker, plan, stage)?))
}

pub(crate) fn ledger_topic(plan: &Plan, stage: Stage) -> String {
    format!("manifest.{}", plan.deployment(stage))
}

pub(super) fn output_topics(plan: &Plan) -> Vec<(Stream, String)> {
    let published = (0..).zip(&plan.sources).filter(|(_, source)| !source.published().is_empty());
    let canonical = published.flat_map(|(source, _)| [Stream::Canonical(source), Stream::Watermark(source)]);
    let domain = &plan.domain;
    let topic = |stream: Stream| if stream == Stream::Audit { format!("audit.{domain}") } else { stream.name(plan) };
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

/// Checks the topics that are read. Gives the partition count of the canonical ones, if shards can be lined up with it.
pub(super) fn check_inputs(broker: &Broker, plan: &Plan) -> Result<Option<u32>> {
    let sources: Vec<_> = plan.sources.iter().filter_map(|source| Some((source, source.topic.as_deref()?))).collect();
    let found = require_topics(broker, &sources.iter().map(|(_, topic)| *topic).collect::<Vec<_>>())?;
    let outputs = output_topics(plan);
    for ((source, topic), info) in sources.iter().zip(&found) {
        let is_table = matches!(source.content, Content::Table | Content::Aliases(..));
        if is_table && info.compacted && info.min_compaction_lag_ms < LEAST_COMPACTION_LAG_MS {
            warn(format_args!(
                "topic {topic:?} may be compacted before a restart has read its last records again, which would stop \
                 that restart; set its min.compaction.lag.ms to an hour or more"
            ));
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

/// `corrflow topics`: what the broker has and lacks. With `apply`, after creating what it lacked.
pub(crate) fn topics(plan: &Plan, apply: bool) -> Result<String> {
    let settings = plan.kafka.as_ref().ok_or_else(no_cluster)?;
    let (Kafka { partitions, replication, .. }, domain) = (settings, &plan.domain);
    let may_split = plan.sources.iter().any(|source| source.canonical.is_some());
    let stages = if may_split { &[Stage::All, Stage::Ingest, Stage::Correlate][..] } else { &[Stage::All] };
    // Tables and aliases are read from their start whenever a scope begins, so nothing in them may expire.
    let raw = plan.sources.iter().filter_map(|source| {
        let is_table = matches!(source.content, Content::Table | Content::Aliases(..));
        Some((source.topic.clone()?, *partitions, if is_table { Retention::Table } else { TIERED }))
    });
    let mut wanted: Vec<_> = raw.chain([(format!("insight.{domain}"), *partitions, TIERED)]).collect();
    wanted.extend(output_topics(plan).into_iter().map(|(stream, name)| match stream {
        Stream::Correlation(_) | Stream::Canonical(_) | Stream::Watermark(_) => (name, *partitions, TIERED),
        Stream::Insight | Stream::Notice => (name, *partitions, TIERED),
        Stream::Audit => (name, 1, TIERED),
        Stream::Ingest | Stream::Resolution | Stream::Late | Stream::Shed => (name, *partitions, DLQ),
    }));
    wanted.push((OVERSIZE_TOPIC.to_owned(), 1, DLQ));
    // corrflow trims a ledger itself: after a long stop, retention would take the only record of what is committed.
    wanted.extend(stages.iter().map(|stage| (ledger_topic(plan, *stage), 1, Retention::Forever)));
    wanted.sort_by(|a, b| a.0.cmp(&b.0));
    wanted.dedup_by(|a, b| a.0 == b.0);
    let spec = |(name, partitions, retention)| TopicSpec { name, partitions, replication: *replication, retention };
    let broker = connect(settings)?;
    let changes = broker.plan_topics(&wanted.into_iter().map(spec).collect::<Vec<_>>())?;
    let outcome = match (changes.is_done(), apply) {
        (true, _) => "No topic is missing.",
        (false, true) => broker.apply_topics(&changes).map(|()| "The missing topics have been created.")?,
        (false, false) => "Nothing was changed; `corrflow topics apply` creates the missing topics.",
    };
    Ok(format!("{}\n{outcome}", changes.to_string().trim_end()))
}
