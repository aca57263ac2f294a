//! The `[kafka]` table, and the keys of a source that name topics.

use corrflow_connectors::TimeParser;
use jiff::tz::TimeZone;

use super::deserializer::Keys;
use super::node::{Node, Value};
use super::report::Report;
use super::table::{Schema, Table, entries};
use super::{decode, names};
use crate::plan::{Kafka, Setting, Start};

pub(super) const KEYS: Keys =
    &["brokers", "domain", "partitions", "replication", "generation", "shared_topics", "settings"];
const DEFAULT_PARTITIONS: u32 = 12;
const MAX_TOPIC_CHARS: usize = 249;
/// The topics that corrflow writes, which a source would feed back into itself.
const OWN_FAMILIES: [&str; 2] = ["canonical.", "manifest."];
const OTHER_OUTPUTS: [&str; 5] = ["dlq.", "audit.", "insight.", "notice.", "feedback."];

/// The cluster, and the domain.
pub(super) fn read(node: &Node, pipeline: &str, report: &mut Report) -> Option<(Kafka, String)> {
    let table = Table::open(node, &Schema::of(KEYS), report)?;
    let brokers = table.get("brokers").and_then(|brokers| setting(brokers, report));
    if table.get("brokers").is_none() {
        decode::report_missing(&node.at, "brokers", report);
    }
    let domain = table.optional::<String>("domain", report);
    domain.iter().for_each(|domain| names::check(domain, "a domain", table.at("domain"), report));
    let partitions = table.optional("partitions", report).unwrap_or(DEFAULT_PARTITIONS);
    if partitions == 0 || !corrflow_dataflows::runtime::SHARDS.is_multiple_of(partitions) {
        let message = format!("{partitions} partitions do not line up with corrflow's 960 shards");
        report.error(table.at("partitions"), message, "write a divisor of 960, such as 6, 12, 16, 24, 32 or 60");
    }
    let replication = table.optional::<std::num::NonZeroU16>("replication", report).map(u16::from);
    let generation = table.optional::<std::num::NonZeroU32>("generation", report).map_or(1, u32::from);
    let shared_topics = table.optional("shared_topics", report).unwrap_or_default();
    let mut settings = Vec::new();
    for entry in table.get("settings").and_then(|settings| entries(settings, report)).unwrap_or_default() {
        read_settings(entry, entry.name.clone(), &mut settings, report);
    }
    let domain = domain.unwrap_or_else(|| pipeline.to_owned());
    Some((Kafka { brokers: brokers?, partitions, replication, generation, shared_topics, settings }, domain))
}

/// TOML reads an unquoted `sasl.password` as a table inside a table, so the names are joined again.
fn read_settings(node: &Node, name: String, settings: &mut Vec<(String, Setting)>, report: &mut Report) {
    if node.is_table() && node.get("env").is_none() {
        node.children().iter().for_each(|part| read_settings(part, format!("{name}.{}", part.name), settings, report));
    } else {
        settings.extend(setting(node, report).map(|setting| (name, setting)));
    }
}

fn setting(node: &Node, report: &mut Report) -> Option<Setting> {
    match (&node.value, node.get("env").and_then(Node::text)) {
        (Value::Text(text), _) => Some(Setting::Plain(text.clone())),
        (Value::Integer(number), _) => Some(Setting::Plain(number.to_string())),
        (Value::Float(number), _) => Some(Setting::Plain(number.to_string())),
        (Value::Boolean(switch), _) => Some(Setting::Plain(switch.to_string())),
        (Value::Table(keys), Some(variable)) if keys.len() == 1 => Some(Setting::Env(variable.to_owned())),
        (Value::Broken, _) => None,
        _ => {
            let help = "write text, such as \"a:9092,b:9092\", or { env = \"VARIABLE\" } to read the environment";
            report.error(&node.at, "this is not a Kafka setting", help);
            None
        }
    }
}

fn legal_topic(table: &Table, report: &mut Report) -> Option<String> {
    let topic: String = table.optional("topic", report)?;
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    if !topic.chars().all(is_legal) || topic.len() > MAX_TOPIC_CHARS || matches!(topic.as_str(), "" | "." | "..") {
        let help = "use up to 249 letters, digits, `.`, `_` and `-`, as in \"raw.cards.customer\"";
        report.error(table.at("topic"), format!("{topic:?} is not a topic name"), help);
    }
    Some(topic)
}

pub(super) fn scope_topic(scope: &Table, has_cluster: bool, report: &mut Report) -> Option<String> {
    let topic = legal_topic(scope, report)?;
    if !has_cluster {
        let help = "add a [kafka] table, or move a source's topic below its [sources.NAME] header";
        report.error(scope.at("topic"), "the pipeline names no Kafka cluster", help);
    } else if OWN_FAMILIES.iter().chain(&OTHER_OUTPUTS).any(|family| topic.starts_with(family)) {
        let help = "choose a name such as \"correlation.PIPELINE.SCOPE\"";
        report.error(scope.at("topic"), format!("{topic:?} is in a family that holds other records"), help);
    }
    Some(topic)
}

pub(super) fn topic(source: &Table, report: &mut Report) -> Option<String> {
    let topic = legal_topic(source, report)?;
    if OWN_FAMILIES.iter().any(|family| topic.starts_with(family)) {
        let help = "to read a canonical topic, give the source `canonical` and use `run --stage correlate`";
        report.error(source.at("topic"), format!("{topic:?} is in a family that corrflow writes"), help);
    }
    Some(topic)
}

pub(super) fn start(source: &Table, report: &mut Report) -> Start {
    let Some(text) = source.optional::<String>("start", report) else { return Start::Earliest };
    if source.get("topic").or(source.get("canonical")).is_none() {
        report.error(source.at("start"), "`start` needs a topic", "remove it, as files are read from their start");
    }
    let time = || TimeParser::new("auto", TimeZone::UTC).ok()?.parse(&text).map(Start::At);
    match text.as_str() {
        "earliest" => Start::Earliest,
        "latest" => Start::Latest,
        _ => time().unwrap_or_else(|| {
            let help = "write \"earliest\", \"latest\" or a time, such as \"2026-03-02T09:00:00Z\"";
            report.error(source.at("start"), format!("{text:?} is not a place to start"), help);
            Start::Earliest
        }),
    }
}
