//! A version of a correlation as the row of a source that reads its scope.
//!
//! The row is filled from the typed version. Each field reads as the same path would in the version's JSON.

use std::sync::Arc;

use corrflow_connectors::{FieldWriter, Row, RowBuilder};
use corrflow_dataflows::runtime::Version;
use corrflow_dataflows::{Citation, Time};

use super::correlation::Figure;
use super::correlation_json::CorrelationWriter;
use super::fields::{Instant, Window, status_name, superseded};
use super::json::{name_of, write_plain};
use crate::plan::{CorrelationField, Plan, Rule, ScopeIndex};

/// Makes the rows of one source.
pub(crate) struct CorrelationRows {
    source: usize,
    scope: ScopeIndex,
    /// The rule that the rows have.
    pub rule: Option<Arc<Rule>>,
    builder: RowBuilder,
    writer: CorrelationWriter,
    /// Reused for the fields that are objects or arrays, which rows hold as JSON.
    json: Vec<u8>,
}

impl CorrelationRows {
    /// For the source at this position in the plan, which reads `scope`.
    pub fn new(plan: &Plan, source: usize, scope: ScopeIndex) -> Self {
        let builder = RowBuilder::new(&plan.sources[source].layout);
        let rule = plan.scopes[scope].rule.clone();
        Self {
            source,
            scope,
            rule,
            builder,
            writer: CorrelationWriter::new(plan, &plan.scopes[scope]),
            json: Vec::new(),
        }
    }

    /// The row of a version that has the public `id` and was emitted at `clock`.
    pub fn row(&mut self, plan: &Plan, id: &str, version: &Version, clock: Time) -> Row<'_> {
        let (scope, fields) = (&plan.scopes[self.scope], &plan.sources[self.source].correlation_fields);
        let (Version { identity, content, .. }, writer, json) = (version, &self.writer, &mut self.json);
        let rule = self.rule.as_deref();
        self.builder.build(|slot, out: FieldWriter<'_>| {
            let Some(field) = &fields[slot] else { return };
            match field {
                CorrelationField::Id => out.text(Some(id)),
                CorrelationField::Version => out.number(Some(version.number)),
                CorrelationField::Supersedes => out.text(superseded(id, version.number)),
                CorrelationField::Status => out.text(Some(status_name(version.status))),
                CorrelationField::Pipeline => out.text(Some(&plan.name)),
                CorrelationField::Scope => out.text(Some(&scope.name)),
                CorrelationField::Depth if scope.depth == 0 => {}
                CorrelationField::Depth => out.number(Some(scope.depth)),
                CorrelationField::Entity => out.text(Some(&identity.subject)),
                CorrelationField::EntityPart(index) => out.text(key_part(&identity.subject, *index)),
                CorrelationField::Window => {
                    out.object(rendered(json, |json| write_plain(&Window::new(identity.start, content.end), json)));
                }
                CorrelationField::WindowStart => out.text(Instant::finite(identity.start)),
                CorrelationField::WindowEnd => out.text(Instant::finite(content.end)),
                CorrelationField::Confidence => out.number(Some(content.confidence.get())),
                CorrelationField::Counts => out.object(rendered(json, |json| writer.write_counts(content, json))),
                CorrelationField::Count(role) => {
                    if let Some(count @ Some(_)) = content.counts.get(*role) {
                        out.number(*count);
                    }
                }
                CorrelationField::Values => out.object(rendered(json, |json| writer.write_values(content, json))),
                CorrelationField::Value(index) => {
                    out.number(content.values.get(*index).and_then(|it| Figure::new(it).0))
                }
                CorrelationField::EmittedAt => out.text(Instant::finite(clock)),
                CorrelationField::Rule => {
                    if let Some(rule) = rule {
                        out.object(rendered(json, |json| write_plain(rule, json)));
                    }
                }
                CorrelationField::RuleSeverity => out.text(rule.and_then(|rule| rule.severity).map(name_of)),
                CorrelationField::RuleText(text) => out.text(rule.and_then(text)),
                CorrelationField::RuleList(list) => {
                    if let Some(list) = rule.map(list) {
                        out.array(rendered(json, |json| write_plain(&list, json)), list.iter().map(String::as_str));
                    }
                }
                CorrelationField::Evidence => {
                    out.array(rendered(json, |json| writer.write_evidence(content, json)), [])
                }
                CorrelationField::EvidenceField(columns) => {
                    let values = (0..).zip(&content.evidence).filter_map(|(index, Citation { event, role })| {
                        Some((index, event.get(columns[usize::from(*role)]?)?))
                    });
                    out.values_in_array(values);
                }
            }
        })
    }
}

fn rendered(json: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> &str {
    json.clear();
    write(json);
    str::from_utf8(json).unwrap_or("{}")
}

/// A part of a composite key, without its escapes. A key with no `|` has one part, in which nothing is escaped.
fn key_part(key: &str, index: usize) -> Option<String> {
    if !key.contains('|') {
        return (index == 0).then(|| key.to_owned());
    }
    let (mut part, mut at, mut characters) = (String::new(), 0, key.chars());
    while let Some(character) = characters.next() {
        let character = if character == '\\' { characters.next() } else { Some(character).filter(|it| *it != '|') };
        match character {
            None => at += 1,
            Some(character) if at == index => part.push(character),
            Some(_) => {}
        }
    }
    (index <= at).then_some(part)
}
