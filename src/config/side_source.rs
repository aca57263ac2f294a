//! Sources that are not events: `[tables.NAME]`, `[aliases.NAME]` and `[feedback]`.
//!
//! None of them holds back a watermark, as each may be silent for weeks. Their names have a dot, which no other has.

use corrflow_connectors::Layout;
use corrflow_dataflows::{Duration, FieldNames};

use super::decode::report_missing;
use super::deserializer::Keys;
use super::fingerprint::Fingerprint;
use super::node::Node;
use super::report::Report;
use super::source::{self, Draft, Kind, Surroundings};
use super::table::{Schema, Table};
use super::{kafka, role, suggest};
use crate::base::paths::Patterns;
use crate::plan::{Content, FEEDBACK_FIELDS, Purpose, Source, Subject, Usage};

macro_rules! with_reading_keys {
    ($($own:literal),*) => {
        &["path", "topic", $($own,)* "format", "pattern", "encoding", "records", "nulls", "max_record_size", "derive", "time", "arrival", "time_format", "time_zone", "year", "tie_break", "max_future"]
    };
}

pub(super) const TABLE_KEYS: Keys = with_reading_keys!("key", "primary_key", "removed");
pub(super) const ALIAS_KEYS: Keys = with_reading_keys!("entity", "identifiers");
pub(super) const FEEDBACK_KEYS: Keys = &["path", "topic", "retain"];
const DEFAULT_RETAIN: Duration = Duration::from_secs(30 * 86_400);

/// A table as one context of one scope reads it. Each has a source of its own, so that a scope which is added or reset
/// reads the table from its start.
pub(super) fn table(
    node: &Node,
    name: String,
    surroundings: &Surroundings<'_>,
    report: &mut Report,
) -> Option<(Draft, Subject, Usage)> {
    let table = Table::open(node, &Schema::of(TABLE_KEYS), report)?;
    let mut draft = Draft::read(name, &table.as_if(source::KEYS), Kind::Side, surroundings, report);
    draft.fingerprint = Fingerprint::default().text(&draft.fingerprint).without(node, &["path", "encoding"]).finish();
    let subject = match table.optional::<FieldNames>("key", report).zip(table.get("key")) {
        Some((key, setting)) => Subject::Key(draft.fields.slots(&key, setting)),
        None => Subject::Message,
    };
    if table.get("key").is_none() && table.get("path").is_some() {
        report_missing(&node.at, "key", report);
    }
    let removed = role::own_condition(&table, "removed", &mut draft.fields, report);
    if table.get("primary_key").is_some() && draft.layout.as_ref().is_some_and(|it| !it.has_changes()) {
        report.error(table.at("primary_key"), "only change data has a primary key", "add format = \"debezium\"");
    }
    draft.source.iter_mut().for_each(|it| (it.content, it.dedup_window) = (Content::Table, Duration::ZERO));
    Some((draft, subject, Usage::Rows { everywhere: true, removed }))
}

pub(super) fn aliases(node: &Node, surroundings: &Surroundings<'_>, report: &mut Report) -> Option<Draft> {
    let table = Table::open(node, &Schema::of(ALIAS_KEYS), report)?;
    let mut draft =
        Draft::read(format!("aliases.{}", node.name), &table.as_if(source::KEYS), Kind::Side, surroundings, report);
    let name: String = table.required("entity", report)?;
    let Some(class) = surroundings.classes.iter().find(|class| class.name == name) else {
        let names: Vec<_> = surroundings.classes.iter().map(|class| &class.name).collect();
        let help = match suggest::nearest(&name, &names) {
            Some(_) => suggest::choose(&name, "classes", &names),
            None => format!("add [entities.{name}] with its `identifiers`"),
        };
        report.error(table.at("entity"), format!("the class `{name}` is not resolved"), help);
        return None;
    };
    draft.classes()?;
    let rule = class.rules.iter().position(|rule| *rule == node.name)? as u8;
    match draft.subject(&name) {
        Some(Subject::Identifiers(identifiers)) if identifiers.fields.len() > 1 => {
            let source = draft.source.as_mut()?;
            source.content = Content::Aliases(identifiers, rule);
            source.fingerprints.log += &class.fingerprint;
        }
        _ => {
            let help = "name the field of each, as in identifiers = { id = \"customer\", card = \"pan\" }";
            report.error(table.at("identifiers"), format!("an alias links two identifiers of `{name}` or more"), help);
        }
    }
    Some(draft)
}

/// Its file need not be there, as no one may have reported yet.
pub(super) fn feedback(node: &Node, surroundings: &Surroundings<'_>, report: &mut Report) -> Option<Source> {
    let table = Table::open(node, &Schema::of(FEEDBACK_KEYS), report)?;
    let (topic, path) = (kafka::topic(&table, report), table.optional::<String>("path", report));
    if topic.is_some() && surroundings.domain.is_none() {
        report.error(table.at("topic"), "the pipeline names no Kafka cluster", "add a [kafka] table, or use `path`");
    }
    let usual_topic = surroundings.domain.filter(|_| path.is_none()).map(|domain| format!("feedback.{domain}"));
    let topic = topic.or(usual_topic).filter(|_| surroundings.purpose != Purpose::Replay);
    let patterns = Patterns::new(vec![path.unwrap_or_else(|| "feedback.jsonl".to_owned())], surroundings.folder);
    let content = Content::Feedback(table.optional("retain", report).unwrap_or(DEFAULT_RETAIN));
    let layout = Layout::new(None, FEEDBACK_FIELDS.map(str::to_owned).into());
    let mut source = Source::passive("insights.feedback".to_owned(), layout)?;
    source.fingerprints.log = topic.clone().unwrap_or_else(|| "files".to_owned());
    let files = if topic.is_none() { patterns.find(false) } else { Ok(Vec::new()) };
    let files = files.map_err(|fault| report.error_in_one(table.at("path"), &fault)).ok()?;
    Some(Source { content, files, patterns, topic, arrival: Some(vec![FEEDBACK_FIELDS.len() - 1]), ..source })
}
