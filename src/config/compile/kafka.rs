//! Reads the `[kafka]` table, and checks the keys of other tables that name a topic.

use corrflow_dataflows::runtime::SHARDS;

use super::names;
use crate::config::keys::{KAFKA, Key, Optional, SCOPE, TableKeys};
use crate::config::toml::{Node, Value};
use crate::plan::{Kafka, Setting};

pub(super) const NO_CLUSTER: &str = "the pipeline names no Kafka cluster";
const MAX_TOPIC_CHARS: usize = 249;
/// A source that read one of these would feed corrflow's own records back into it.
const INTERNAL_FAMILIES: [&str; 2] = ["canonical.", "manifest."];
const OUTPUT_FAMILIES: [&str; 5] = ["dlq.", "audit.", "insight.", "notice.", "feedback."];

/// The cluster, and the domain if the table gives one.
pub(super) fn read(node: &Node) -> Option<(Kafka, Option<String>)> {
    let table = KAFKA.open(node)?;
    let brokers = table.demand(KAFKA.brokers).and_then(setting);
    let domain = names::read(&table, KAFKA.domain, "a domain");
    let partitions = table.or_default(KAFKA.partitions);
    if partitions == 0 || !SHARDS.is_multiple_of(partitions) {
        let message = format!("{partitions} partitions do not line up with corrflow's 960 shards");
        let help = "write a divisor of 960, such as 6, 12, 16, 24, 32 or 60";
        table.locate(KAFKA.partitions).error(message, help);
    }
    let replication = table.optional(KAFKA.replication).map(u16::from);
    let generation = table.or_default(KAFKA.generation).get();
    let shared_topics = table.or_default(KAFKA.shared_topics);
    let correlation_topic = correlation_topic(&table, KAFKA.correlation_topic);
    let mut settings = Vec::new();
    for entry in table.entries_of(KAFKA.settings) {
        read_settings(entry, entry.name.clone(), &mut settings);
    }
    Some((
        Kafka { brokers: brokers?, partitions, replication, generation, correlation_topic, shared_topics, settings },
        domain,
    ))
}

/// TOML reads an unquoted `sasl.password` as a table inside a table, so the names are joined again.
fn read_settings(node: &Node, name: String, settings: &mut Vec<(String, Setting)>) {
    if node.is_table() && node.child("env").is_none() {
        node.children().iter().for_each(|it| read_settings(it, format!("{name}.{}", it.name), settings));
    } else {
        settings.extend(setting(node).map(|setting| (name, setting)));
    }
}

fn setting(node: &Node) -> Option<Setting> {
    match (&node.value, node.child("env").and_then(Node::text)) {
        (Value::Text(text), _) => Some(Setting::Plain(text.clone())),
        (Value::Integer(number), _) => Some(Setting::Plain(number.to_string())),
        (Value::Float(number), _) => Some(Setting::Plain(number.to_string())),
        (Value::Boolean(switch), _) => Some(Setting::Plain(switch.to_string())),
        (Value::Table(keys), Some(variable)) if keys.len() == 1 => Some(Setting::Env(variable.to_owned())),
        (Value::Broken, _) => None,
        _ => {
            let help = "write text, such as \"a:9092,b:9092\", or { env = \"VARIABLE\" } to read the environment";
            node.at.error("this is not a Kafka setting", help);
            None
        }
    }
}

/// The topic that a scope's correlations are written to.
pub(super) fn output_topic(scope: &Node, has_cluster: bool) -> Option<String> {
    if has_cluster {
        return correlation_topic(scope, SCOPE.topic);
    }
    let topic = legal_topic(scope, SCOPE.topic)?;
    let help = "add a [kafka] table, or move a source's topic below its [sources.NAME] header";
    scope.locate(SCOPE.topic).error(NO_CLUSTER, help);
    Some(topic)
}

fn correlation_topic(table: &Node, key: Key<String, Optional>) -> Option<String> {
    let topic = legal_topic(table, key)?;
    if INTERNAL_FAMILIES.iter().chain(&OUTPUT_FAMILIES).any(|family| topic.starts_with(family)) {
        let help = "choose a name such as \"correlation.PIPELINE.SCOPE\"";
        table.locate(key).error(format!("{topic:?} is in a family that holds other records"), help);
    }
    Some(topic)
}

/// A topic that records are read from.
pub(super) fn input_topic(table: &Node, key: Key<String, Optional>) -> Option<String> {
    let topic = legal_topic(table, key)?;
    if INTERNAL_FAMILIES.iter().any(|family| topic.starts_with(family)) {
        let help = "to read a canonical topic, give the source `canonical` and use `run --stage correlate`";
        table.locate(key).error(format!("{topic:?} is in a family that corrflow writes"), help);
    }
    Some(topic)
}

fn legal_topic(table: &Node, key: Key<String, Optional>) -> Option<String> {
    let topic = table.optional(key)?;
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    if !topic.chars().all(is_legal) || topic.len() > MAX_TOPIC_CHARS || matches!(topic.as_str(), "" | "." | "..") {
        let help = "use up to 249 letters, digits, `.`, `_` and `-`, as in \"raw.cards.customer\"";
        table.locate(key).error(format!("{topic:?} is not a topic name"), help);
    }
    Some(topic)
}
