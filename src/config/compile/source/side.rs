//! Reads the inputs that are not events: `[tables.NAME]`, `[aliases.NAME]` and `[feedback]`.
//!
//! None of them holds back a watermark, because each may be silent for weeks. In the plan they are sources whose names
//! have a dot, which the name of a `[sources.NAME]` table cannot have.

use corrflow_connectors::Layout;
use corrflow_dataflows::Duration;

use super::draft::SourceDraft;
use crate::base::paths::Patterns;
use crate::base::suggest;
use crate::config::compile::fingerprint::Fingerprint;
use crate::config::compile::{Globals, kafka};
use crate::config::keys::{ALIASES, Change, FEEDBACK, SOURCE, TABLE, TableKeys};
use crate::config::toml::Node;
use crate::plan::{Content, FEEDBACK_FIELDS, Purpose, Source, Subject, Usage};

/// A reference table, with the key of its rows. `name` is that of its first use.
pub(super) fn table(node: &Node, name: String, globals: &Globals<'_>) -> Option<(SourceDraft, Subject, Usage)> {
    let table = TABLE.open(node)?;
    let mut draft = SourceDraft::of_side_input(name, &table, globals);
    let subject = draft.fields.read_key(&table, TABLE.key).map_or(Subject::Message, Subject::Key);
    if table.has(SOURCE.path) {
        table.demand(TABLE.key);
    }
    let removed = draft.fields.read_condition(&table, TABLE.removed);
    let mut definitions = draft.fields.take_definitions();
    definitions.extend(globals.library.used_by(table.text_of(TABLE.removed).unwrap_or_default()));
    let mut hash = Fingerprint::default();
    hash.text(&draft.fingerprint).only(node, &TABLE.costing(Change::Reset)).definitions(&definitions);
    draft.fingerprint = hash.finish();
    if table.has(TABLE.primary_key) && draft.layout.as_ref().is_some_and(|layout| !layout.has_changes()) {
        table.locate(TABLE.primary_key).error("only change data has a primary key", "add format = \"debezium\"");
    }
    if let Some(source) = &mut draft.source {
        (source.content, source.dedup_window) = (Content::Table, Duration::ZERO);
    }
    Some((draft, subject, Usage::Rows { everywhere: true, removed }))
}

pub(super) fn aliases(node: &Node, globals: &Globals<'_>) -> Option<SourceDraft> {
    let table = ALIASES.open(node)?;
    let mut draft = SourceDraft::of_side_input(format!("aliases.{}", node.name), &table, globals);
    let name = table.required(ALIASES.entity)?;
    let Some(class) = globals.classes.iter().find(|class| class.name == name) else {
        let names: Vec<_> = globals.classes.iter().map(|class| &class.name).collect();
        let help = match suggest::nearest(&name, &names) {
            Some(_) => suggest::choose(&name, "classes", &names),
            None => format!("add [entities.{name}] with its `identifiers`"),
        };
        table.locate(ALIASES.entity).error(format!("the class `{name}` is not resolved"), help);
        return None;
    };
    draft.classes()?;
    let rule = class.rules.iter().position(|rule| *rule == node.name)? as u8;
    match draft.subject(&name) {
        Some(Subject::Identifiers(identifiers)) if identifiers.fields.len() > 1 => {
            let source = draft.source.as_mut()?;
            source.content = Content::Aliases(identifiers, rule);
            // If the class changes, its links are dropped, so the source must then count as new.
            source.fingerprints.log += &class.fingerprint;
        }
        _ => {
            let message = format!("an alias links two identifiers of `{name}` or more");
            let help = "name the field of each, as in identifiers = { id = \"customer\", card = \"pan\" }";
            table.locate(ALIASES.identifiers).error(message, help);
        }
    }
    Some(draft)
}

/// Its file need not exist, because no one may have reported yet.
pub(in crate::config::compile) fn feedback(node: &Node, globals: &Globals<'_>) -> Option<Source> {
    let table = FEEDBACK.open(node)?;
    let topic = kafka::input_topic(&table, FEEDBACK.topic);
    if topic.is_some() && globals.domain.is_none() {
        table.locate(FEEDBACK.topic).error(kafka::NO_CLUSTER, "add a [kafka] table, or use `path`");
    }
    let usual_topic = globals.domain.filter(|_| !table.has(FEEDBACK.path)).map(|domain| format!("feedback.{domain}"));
    let topic = topic.or(usual_topic).filter(|_| globals.purpose != Purpose::Replay);
    let patterns = Patterns::new(vec![table.or_default(FEEDBACK.path)], globals.folder);
    let content = Content::Feedback(table.or_default(FEEDBACK.retain));
    let layout = Layout::new(None, FEEDBACK_FIELDS.map(str::to_owned).into());
    let mut source = Source::passive("insights.feedback".to_owned(), layout)?;
    source.fingerprints.log = topic.clone().unwrap_or_else(|| "files".to_owned());
    let files = if topic.is_none() { patterns.find(false) } else { Ok(Vec::new()) };
    let files = files.map_err(|error| table.locate(FEEDBACK.path).error_with_help(&error)).ok()?;
    Some(Source { content, files, patterns, topic, arrival: Some(vec![FEEDBACK_FIELDS.len() - 1]), ..source })
}
