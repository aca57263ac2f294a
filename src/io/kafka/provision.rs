//! `corrflow topics`: the topics that a pipeline needs, with their partitions and retention.

use std::collections::BTreeMap;

use corrflow_connectors::kafka::{Client, Retention, TopicSpec};

use super::topics::{OVERSIZE_TOPIC, chosen_topic, holds_table, ledger_topic, output_topics};
use crate::base::error::{Error, Result};
use crate::base::text::grouped;
use crate::plan::{Kafka, MANY_SCOPES, Plan, Stage};
use crate::record::Stream;

const TIERED: Retention = Retention::Tiered { local_days: 7, total_days: 90 };
const DLQ: Retention = Retention::Days(30);
/// Each topic has its partitions on the brokers, and no command of corrflow takes them back.
const MOST_NEW_OWN_TOPICS: usize = 1000;

pub(super) fn provision(broker: &Client, plan: &Plan, settings: &Kafka, apply: bool) -> Result<String> {
    if apply {
        refuse_too_many(broker, plan)?;
    }
    let (Kafka { partitions, replication, .. }, domain) = (settings, &plan.domain);
    let may_split = plan.sources.iter().any(|source| source.canonical.is_some());
    let stages = if may_split { &[Stage::All, Stage::Ingest, Stage::Correlate][..] } else { &[Stage::All] };
    // Tables and aliases are read from their start whenever a scope begins, so nothing in them may expire.
    let raw = plan.sources.iter().filter_map(|source| {
        Some((source.topic.clone()?, *partitions, if holds_table(source) { Retention::Table } else { TIERED }))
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
    let changes = broker.plan_topics(&wanted.into_iter().map(spec).collect::<Vec<_>>())?;
    let outcome = match (changes.is_done(), apply) {
        (true, _) => "No topic is missing.",
        (false, true) => broker.apply_topics(&changes).map(|()| "The missing topics have been created.")?,
        (false, false) => "Nothing was changed; `corrflow topics apply` creates the missing topics.",
    };
    Ok(format!("{}\n{}{outcome}", changes.to_string().trim_end(), sharing(plan)))
}

/// Topics that exist, or that the pipeline names, do not count.
fn refuse_too_many(broker: &Client, plan: &Plan) -> Result<()> {
    let own = (0..).zip(&plan.scopes).filter(|(_, scope)| chosen_topic(plan, scope).is_none());
    let names: Vec<_> = own.map(|(index, _)| Stream::Correlation(index).name(plan)).collect();
    if names.len() <= MOST_NEW_OWN_TOPICS {
        return Ok(());
    }
    let found = broker.describe(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
    match found.iter().filter(|topic| topic.is_none()).count() {
        ..=MOST_NEW_OWN_TOPICS => Ok(()),
        missing => Err(Error::Usage(format!(
            "{} scopes would each get a new topic, so nothing was created; let them share one, with \
             correlation_topic = \"correlation.{}.all\" under [kafka] or by moving them to a file under `include`, or \
             give each a `topic`",
            grouped(missing as u64),
            plan.domain
        ))),
    }
}

/// A line for each topic that several scopes write, and one of advice if very many have a topic each.
fn sharing(plan: &Plan) -> String {
    let mut writers = BTreeMap::<_, usize>::new();
    plan.scopes.iter().for_each(|scope| *writers.entry(chosen_topic(plan, scope)).or_default() += 1);
    let line = |(topic, scopes): (Option<String>, usize)| match (topic, grouped(scopes as u64)) {
        (Some(topic), count) if scopes > 1 => Some(format!("{count} scopes share {topic}.\n")),
        (None, count) if scopes > MANY_SCOPES => {
            Some(format!("{count} scopes have a topic each; set `correlation_topic` under [kafka] to give them one.\n"))
        }
        _ => None,
    };
    writers.into_iter().filter_map(line).collect()
}
