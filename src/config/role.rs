//! The `[[scopes.NAME.events]]` tables: the keys that a role has under every operator.

use corrflow_dataflows::condition::{Condition, ConditionError};
use corrflow_dataflows::runtime::DeferredCondition;
use corrflow_dataflows::{Place, Reading, Roles, Setup};

use super::broadcast::Broadcast;
use super::deserializer::Keys;
use super::fields::Fields;
use super::node::Value;
use super::operators::Kind;
use super::report::Report;
use super::sources::Sources;
use super::table::{Schema, Table};
use super::{scope, suggest};
use crate::plan::CONTEXT_SLOT;

pub(super) const KEYS: Keys = &["role", "source", "where", "fields", "broadcast"];

/// As much of a role as could be read.
pub(super) struct Draft {
    pub table: Table,
    /// Empty if it is faulty.
    pub name: String,
    pub source: Option<usize>,
    pub condition: Option<Condition>,
    /// Whether that reads context.
    pub is_deferred: bool,
    pub fields: Vec<String>,
    pub broadcast: Option<Broadcast>,
}

impl Draft {
    /// Even if that key is faulty.
    pub fn is_broadcast(&self) -> bool {
        self.table.get("broadcast").is_some()
    }

    /// Its `where` on columns, if it has to wait for context. `index` is its place in the scope.
    pub fn deferred(&self, index: usize, setup: &mut Setup) -> Option<DeferredCondition> {
        let text = self.table.get("where").filter(|_| self.is_deferred)?.text()?;
        let (mut columns, mut names) = (Vec::new(), Vec::new());
        let compiled = Condition::compile(text, &mut |name| {
            columns.push(setup.column(index, Reading::Text(name.into()), Place::role(index, "where")));
            names.push(name.to_owned());
            Ok(columns.len() - 1)
        });
        let condition = compiled.ok()?;
        setup.note_uses(&condition, &columns.iter().map(|column| (index, *column)).collect::<Vec<_>>());
        Some(DeferredCondition { role: index, condition, columns, names })
    }
}

/// At most [`Roles::MAX`] roles, and none only after a fault.
pub(super) fn read_all(
    scope: &Table,
    kind: Option<&Kind>,
    setup: &Setup,
    sources: &mut Sources,
    report: &mut Report,
) -> Vec<Draft> {
    let header = format!("[[{}]]", scope.node.key_of("events"));
    let items = match scope.get("events").map(|events| &events.value) {
        Some(Value::List(items)) if !items.is_empty() => items.as_slice(),
        Some(Value::Broken) => &[],
        Some(Value::List(_)) | None => {
            let help = format!("add {header} with a `role` and a `source`");
            report.error(scope.at("events"), "the scope has no role", help);
            &[]
        }
        Some(_) => {
            let help = format!("start each role with {header}, in double brackets");
            report.error(scope.at("events"), "expected a list of tables", help);
            &[]
        }
    };
    if let Some(extra) = items.get(Roles::MAX) {
        let message = format!("a scope has at most {} roles, and this one has {}", Roles::MAX, items.len());
        report.error(&extra.at, message, "split the scope, or join roles with OR in their `where`");
    }
    let upwards = "it belongs to the scope, so move it above the scope's first [[...events]] header";
    let schema = Schema::of(KEYS).with_module(kind.and_then(|kind| kind.role_keys));
    let schema =
        schema.beside(scope::KEYS, upwards).beside(kind.and_then(|kind| kind.scope_keys).unwrap_or(&[]), upwards);

    let mut roles = Vec::new();
    for item in items.iter().take(Roles::MAX) {
        let Some(table) = Table::open(item, &schema, report) else { continue };
        let name = name(&table, &roles, report).unwrap_or_default();
        let source = table.required::<String>("source", report);
        let source = source.and_then(|source| sources.find(&source, table.at("source"), report));
        let fields = evidence_fields(&table, report);
        let broadcast = table.optional("broadcast", report);
        roles.push(Draft { table, name, source, condition: None, is_deferred: false, fields, broadcast });
    }
    for index in 0..roles.len() {
        (roles[index].condition, roles[index].is_deferred) = condition(&roles[index], &roles, setup, sources, report);
    }
    roles
}

fn name(table: &Table, earlier: &[Draft], report: &mut Report) -> Option<String> {
    let name: String = table.required("role", report)?;
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
        let help = "use letters, digits, _ and -, so that it can stand in $ROLE.FIELD";
        report.error(table.at("role"), format!("{name:?} cannot be the name of a role"), help);
    } else if earlier.iter().any(|role| role.name == name) {
        let help = "rename one, or make them one role with OR in its `where`";
        report.error(table.at("role"), format!("the scope already has a role `{name}`"), help);
    } else {
        return Some(name);
    }
    None
}

/// Each name once, since they become the keys of a JSON object.
fn evidence_fields(table: &Table, report: &mut Report) -> Vec<String> {
    let mut fields = Vec::new();
    for name in table.optional::<Vec<String>>("fields", report).unwrap_or_default() {
        if name.is_empty() {
            let example = suggest::example("fields").unwrap_or_default();
            report.error(table.at("fields"), "a field name is empty", format!("write it like {example}"));
        } else if !fields.contains(&name) {
            fields.push(name);
        }
    }
    fields
}

/// A role's `where`, and whether it reads context.
fn condition(
    role: &Draft,
    roles: &[Draft],
    setup: &Setup,
    sources: &mut Sources,
    report: &mut Report,
) -> (Option<Condition>, bool) {
    let (at, mut reads_context) = (role.table.at("where"), false);
    let condition = compile(&role.table, "where", report, &mut |name| {
        let of_role = name.strip_prefix('$').and_then(|name| name.split_once('.'));
        if setup.is_context(name) {
            reads_context = true;
            return Ok(CONTEXT_SLOT);
        } else if let Some((_, field)) = of_role.filter(|(prefix, _)| roles.iter().any(|role| role.name == *prefix)) {
            let message = format!("`where` sees one event alone, so it cannot read `{name}`");
            return Err(ConditionError::new(message, format!("for the event's own field, write `{field}`")));
        }
        Ok(role.source.map_or(0, |source| sources.drafts[source].fields.slot_in_condition(name, at)))
    });
    (condition, reads_context)
}

/// A condition on a record's own fields.
pub(super) fn own_condition(table: &Table, key: &str, fields: &mut Fields, report: &mut Report) -> Option<Condition> {
    compile(table, key, report, &mut |name| Ok(fields.slot_in_condition(name, table.at(key))))
}

fn compile(
    table: &Table,
    key: &str,
    report: &mut Report,
    resolve: &mut dyn FnMut(&str) -> Result<usize, ConditionError>,
) -> Option<Condition> {
    let (text, at) = (table.optional::<String>(key, report)?, table.at(key));
    let condition =
        Condition::compile(&text, resolve).map_err(|error| report.error(at, error.message, error.help)).ok()?;
    if let Some(warning) = condition.warning() {
        report.warn(at, &warning.message, &warning.help);
    }
    Some(condition)
}
