//! The fields of a correlation that a source with `scope = ...` can name.

use corrflow_dataflows::Column;

use super::{Rule, Scope};

/// Where a field's value is in a version of a correlation.
#[derive(Clone, Debug)]
pub(crate) enum CorrelationField {
    Id,
    Version,
    Supersedes,
    Status,
    Pipeline,
    Scope,
    Depth,
    Entity,
    /// The part of a composite key at this position, counted from 0.
    EntityPart(usize),
    Window,
    WindowStart,
    WindowEnd,
    Confidence,
    Counts,
    /// The count of the role at this position.
    Count(usize),
    Values,
    /// The value at this position.
    Value(usize),
    EmittedAt,
    Rule,
    RuleSeverity,
    RuleText(fn(&Rule) -> Option<&str>),
    RuleList(fn(&Rule) -> &[String]),
    Evidence,
    /// A field of the evidence: for each role, the column that holds it, if the role lists it.
    EvidenceField(Vec<Option<Column>>),
}

const FIXED: &[(&str, CorrelationField)] = &[
    ("id", CorrelationField::Id),
    ("version", CorrelationField::Version),
    ("supersedes", CorrelationField::Supersedes),
    ("status", CorrelationField::Status),
    ("pipeline", CorrelationField::Pipeline),
    ("scope", CorrelationField::Scope),
    ("depth", CorrelationField::Depth),
    ("entity", CorrelationField::Entity),
    ("window", CorrelationField::Window),
    ("window.start", CorrelationField::WindowStart),
    ("window.end", CorrelationField::WindowEnd),
    ("confidence", CorrelationField::Confidence),
    ("counts", CorrelationField::Counts),
    ("values", CorrelationField::Values),
    ("emitted_at", CorrelationField::EmittedAt),
    ("rule", CorrelationField::Rule),
    ("rule.id", CorrelationField::RuleText(|rule| rule.id.as_deref())),
    ("rule.title", CorrelationField::RuleText(|rule| rule.title.as_deref())),
    ("rule.severity", CorrelationField::RuleSeverity),
    ("rule.tags", CorrelationField::RuleList(|rule| &rule.tags)),
    ("rule.author", CorrelationField::RuleText(|rule| rule.author.as_deref())),
    ("rule.description", CorrelationField::RuleText(|rule| rule.description.as_deref())),
    ("rule.references", CorrelationField::RuleList(|rule| &rule.references)),
    ("evidence", CorrelationField::Evidence),
];

impl CorrelationField {
    /// The field of this name in the scope's correlations.
    pub fn named(name: &str, scope: &Scope) -> Option<Self> {
        if let Some(number) = name.strip_prefix("entity.") {
            return number.parse::<usize>().ok()?.checked_sub(1).map(Self::EntityPart);
        }
        if let Some(role) = name.strip_prefix("counts.") {
            return scope.roles.iter().position(|it| it.name == role).map(Self::Count);
        }
        if let Some(value) = name.strip_prefix("values.") {
            return scope.operator.declaration().values.iter().position(|it| it == value).map(Self::Value);
        }
        if let Some(field) = name.strip_prefix("evidence.fields.") {
            let columns = scope.roles.iter().map(|role| role.fields.iter().find(|it| it.0 == field).map(|it| it.1));
            let columns: Vec<_> = columns.collect();
            return columns.iter().any(Option::is_some).then_some(Self::EvidenceField(columns));
        }
        FIXED.iter().find(|(known, _)| *known == name).map(|(_, field)| field.clone())
    }

    /// The names to choose from, for a message. The first part of the entity stands for all.
    pub fn names(scope: &Scope) -> Vec<String> {
        let mut names: Vec<_> = FIXED.iter().map(|(name, _)| (*name).to_owned()).chain(scope.figure_paths()).collect();
        for (field, _) in scope.roles.iter().flat_map(|role| &role.fields) {
            let name = format!("evidence.fields.{field}");
            names.extend((!names.contains(&name)).then_some(name));
        }
        names.push("entity.1".to_owned());
        names
    }
}
