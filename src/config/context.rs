//! The `[scopes.NAME.context.NAME]` tables: rows that a scope's events look up, as `$NAME` and `$NAME.FIELD`.

use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{Lookup, LookupColumn, SideInputs};
use corrflow_dataflows::{ColumnRequest, ColumnUses, Duration, FieldNames, Place, Reading, Roles, Setup};

use super::decode::report_missing;
use super::deserializer::Keys;
use super::node::Node;
use super::report::Report;
use super::sources::Sources;
use super::table::{Schema, Table, entries};
use super::{role, side_source, suggest};
use crate::plan::{ColumnRead, ColumnValue, Content, Input, Subject, Usage};

pub(super) const KEYS: Keys = &["source", "where", "removed", "table", "matches", "ttl"];
const MAX_CONTEXTS: usize = 16;

pub(super) struct Context {
    pub table: Table,
    pub source: usize,
    /// For a table: its key, and the events' key that must equal it.
    keys: Option<(Subject, FieldNames)>,
    usage: Usage,
    condition: Option<Condition>,
    ttl: Option<Duration>,
    /// What is kept of each row.
    columns: Vec<(ColumnValue, ColumnUses)>,
}

/// The names, even of those that are faulty, so that their use is no further fault.
pub(super) fn names(scope: &Table) -> Vec<String> {
    scope.get("context").into_iter().flat_map(Node::children).map(|context| context.name.clone()).collect()
}

pub(super) fn read_all(scope: &Table, sources: &mut Sources, report: &mut Report) -> Vec<Context> {
    let nodes = scope.get("context").and_then(|context| entries(context, report)).unwrap_or_default();
    if let Some(extra) = nodes.get(MAX_CONTEXTS) {
        report.error(&extra.at_name(), format!("a scope has at most {MAX_CONTEXTS} contexts"), "split the scope");
    }
    let roles = || scope.get("events").into_iter().flat_map(Node::children).filter_map(|it| it.get("role")?.text());
    let read = |node: &Node| {
        if node.name.is_empty() || !node.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            let help = "use letters, digits and _, so that it can stand in $NAME.FIELD";
            report.error(&node.at_name(), format!("{:?} cannot be the name of a context", node.name), help);
        } else if roles().any(|role| role == node.name) {
            report.error(&node.at_name(), format!("the scope has a role `{}` too", node.name), "rename one");
        }
        let table = Table::open(node, &Schema::of(KEYS), report)?;
        match table.get("table") {
            Some(_) => read_table(table, &scope.node.name, sources, report),
            None => read_entity_context(table, sources, report),
        }
    };
    nodes.iter().take(MAX_CONTEXTS).filter_map(read).collect()
}

fn read_entity_context(table: Table, sources: &mut Sources, report: &mut Report) -> Option<Context> {
    if table.get("matches").is_some() {
        report.error(
            table.at("matches"),
            "`matches` needs a `table`",
            "a source's rows are found by the scope's entity",
        );
    }
    let (name, ttl) = (table.required::<String>("source", report), ttl(&table, true, report));
    let source = sources.find(&name?, table.at("source"), report)?;
    let [condition, removed] =
        ["where", "removed"].map(|key| role::own_condition(&table, key, &mut sources.drafts[source].fields, report));
    let usage = Usage::Rows { everywhere: false, removed };
    Some(Context { table, source, keys: None, usage, condition, ttl, columns: Vec::new() })
}

fn read_table(table: Table, scope: &str, sources: &mut Sources, report: &mut Report) -> Option<Context> {
    for key in ["source", "where", "removed"].into_iter().filter_map(|key| table.get(key)) {
        report.error(&key.at_name(), "this key is not for a table", "remove it; `removed` goes in [tables.NAME]");
    }
    let (name, matches) = (table.required::<String>("table", report), table.required::<FieldNames>("matches", report));
    let (name, ttl) = (name?, ttl(&table, false, report));
    let Some(node) = sources.tables.iter().find(|node| node.name == name) else {
        let names: Vec<_> = sources.tables.iter().map(|node| &node.name).collect();
        report.error(
            table.at("table"),
            format!("there is no table `{name}`"),
            suggest::choose(&name, "tables", &names),
        );
        return None;
    };
    if ttl.is_some() && node.get("time").is_none() {
        report.error(
            table.at("ttl"),
            format!("the rows of `{name}` have no time"),
            "give the table `time`, or remove `ttl`",
        );
    }
    let (draft, subject, usage) =
        side_source::table(node, format!("{scope}.{}", table.node.name), &sources.surroundings, report)?;
    sources.drafts.push(draft);
    let (source, keys) = (sources.drafts.len() - 1, Some((subject, matches?)));
    Some(Context { table, source, keys, usage, condition: None, ttl, columns: Vec::new() })
}

fn ttl(table: &Table, is_required: bool, report: &mut Report) -> Option<Duration> {
    if is_required && table.get("ttl").is_none() {
        report_missing(&table.node.at, "ttl", report);
    }
    let ttl = table.optional("ttl", report);
    if ttl == Some(Duration::ZERO) {
        report.error(table.at("ttl"), "no row would ever hold", "write how long one does, such as \"30d\"");
    }
    ttl
}

/// The names that a column is read from.
pub(super) fn names_of(reading: &Reading) -> &[String] {
    match reading {
        Reading::Text(names) => &names.0,
        Reading::Json(name) => std::slice::from_ref(name),
    }
}

impl Context {
    pub fn is_table(&self) -> bool {
        self.keys.is_some()
    }

    /// Supplies the columns that name this context, once all have been asked for. `number` is its own in the scope, and
    /// `events` that of its source if roles read that too.
    pub fn supply(
        &mut self,
        number: u8,
        events: Option<u8>,
        setup: &mut Setup,
        sources: &mut Sources,
        sides: &mut SideInputs,
    ) {
        let (own, lookup) = (format!("${}", self.table.node.name), sides.lookups.len());
        let (mut readers, fields) = (Roles::default(), &mut sources.drafts[self.source].fields);
        for ColumnRequest { reading, roles, place, uses } in setup.requests().to_vec() {
            let [name] = names_of(&reading) else { continue };
            let Some(rest) = name.strip_prefix(&own).filter(|rest| rest.is_empty() || rest.starts_with('.')) else {
                continue;
            };
            let field = rest.strip_prefix('.').map(|field| {
                let slot = fields.slot(field, &self.table.node);
                let value = if matches!(reading, Reading::Json(_)) {
                    ColumnValue::Json(slot)
                } else {
                    ColumnValue::Text(vec![slot])
                };
                // A row plays one role, whichever roles read it.
                let [as_number, ranked] = [uses.as_number, uses.ranked].map(|roles| roles.iter().map(|_| 0).collect());
                self.columns.push((value, ColumnUses { as_number, ranked, ..uses }));
                self.columns.len() - 1
            });
            sides.fills.push(LookupColumn { column: setup.column_for(roles, reading, place), roles, lookup, field });
            readers = readers.union(roles);
        }
        let place = Place::scope(&["context", &self.table.node.name, "matches"]);
        let matches = self.keys.as_ref().map(|(_, key)| {
            if key.0.iter().any(|name| setup.is_context(name)) {
                setup.fault(place.clone(), "a table is looked up by an event's own fields", "name one of those");
            }
            setup.column_for(readers, Reading::Text(key.clone()), place)
        });
        sides.lookups.push(Lookup { source: number, matches, ttl: self.ttl, events });
    }

    pub fn input(self, class: &str, sources: &mut Sources) -> Option<Input> {
        let source = &mut sources.drafts[self.source];
        let roles = Roles::default().with(0);
        Some(Input {
            source: self.source,
            usage: self.usage,
            revises: matches!(source.source.as_ref()?.content, Content::Correlations(_)),
            class: class.to_owned(),
            subject: self.keys.map(|(subject, _)| subject).or_else(|| source.subject(class))?,
            conditions: vec![(0, self.condition)],
            deferred: Vec::new(),
            columns: self.columns.into_iter().map(|(value, uses)| Some(ColumnRead { roles, value, uses })).collect(),
        })
    }
}
