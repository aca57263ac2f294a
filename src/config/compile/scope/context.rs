//! Reads the `[scopes.NAME.context.NAME]` tables: rows that a scope's events look up, as `$NAME` and `$NAME.FIELD`.

use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{Lookup, LookupColumn, SideInputs};
use corrflow_dataflows::{ColumnRequest, ColumnUses, Duration, FieldNames, Place, Reading, Roles, Setup};

use crate::config::compile::source::Sources;
use crate::config::keys::{CONTEXT, ROLE, SCOPE, SOURCE, TableKeys};
use crate::config::toml::Node;
use crate::plan::{ColumnRead, ColumnValue, Content, Input, Subject, Usage};

const MAX_CONTEXTS: usize = 16;

pub(super) struct Context {
    pub table: Node,
    pub source: usize,
    /// For a reference table: the key of its rows, and the key of the events that must equal it.
    keys: Option<(Subject, FieldNames)>,
    usage: Usage,
    condition: Option<Condition>,
    ttl: Option<Duration>,
    /// What is kept of each row.
    columns: Vec<(ColumnValue, ColumnUses)>,
}

/// The names of faulty contexts are included, so that using one is no further error.
pub(super) fn names(scope: &Node) -> Vec<String> {
    scope.children_of(SCOPE.context).iter().map(|context| context.name.clone()).collect()
}

pub(super) fn read_all(scope: &Node, sources: &mut Sources) -> Vec<Context> {
    let nodes = scope.entries_of(SCOPE.context);
    if let Some(extra) = nodes.get(MAX_CONTEXTS) {
        extra.at_name().error(format!("a scope has at most {MAX_CONTEXTS} contexts"), "split the scope");
    }
    let read = |node: &Node| {
        if node.name.is_empty() || !node.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            let help = "use letters, digits and _, so that it can stand in $NAME.FIELD";
            node.at_name().error(format!("{:?} cannot be the name of a context", node.name), help);
        } else if scope.children_of(SCOPE.events).iter().any(|role| role.text_of(ROLE.role) == Some(&node.name)) {
            node.at_name().error(format!("the scope has a role `{}` too", node.name), "rename one");
        }
        let table = CONTEXT.open(node)?;
        match table.has(CONTEXT.table) {
            true => of_table(table, &scope.name, sources),
            false => of_entity(table, sources),
        }
    };
    nodes.iter().take(MAX_CONTEXTS).filter_map(read).collect()
}

fn of_entity(table: Node, sources: &mut Sources) -> Option<Context> {
    if let Some(matches) = table.get(CONTEXT.matches) {
        matches.at.error("`matches` needs a `table`", "a source's rows are found by the scope's entity");
    }
    table.demand(CONTEXT.source);
    table.demand(CONTEXT.ttl);
    let (name, ttl) = (table.optional(CONTEXT.source), ttl(&table));
    let source = sources.find(&name?, table.locate(CONTEXT.source))?;
    let fields = &mut sources.drafts[source].fields;
    let condition = fields.read_condition(&table, CONTEXT.r#where);
    let usage = Usage::Rows { everywhere: false, removed: fields.read_condition(&table, CONTEXT.removed) };
    Some(Context { table, source, keys: None, usage, condition, ttl, columns: Vec::new() })
}

fn of_table(table: Node, scope: &str, sources: &mut Sources) -> Option<Context> {
    for key in [CONTEXT.source, CONTEXT.r#where, CONTEXT.removed].into_iter().filter_map(|key| table.get(key)) {
        key.at_name().error("this key is not for a table", "remove it; `removed` goes in [tables.NAME]");
    }
    table.demand(CONTEXT.matches);
    let (name, matches) = (table.optional(CONTEXT.table), table.optional(CONTEXT.matches));
    let (name, ttl) = (name?, ttl(&table));
    let Some(node) = sources.tables.iter().find(|node| node.name == name) else {
        let names: Vec<_> = sources.tables.iter().map(|node| &node.name).collect();
        table.locate(CONTEXT.table).no_such("table", &name, &names);
        return None;
    };
    if ttl.is_some() && !node.has(SOURCE.time) {
        let help = "give the table `time`, or remove `ttl`";
        table.locate(CONTEXT.ttl).error(format!("the rows of `{name}` have no time"), help);
    }
    let (source, subject, usage) = sources.use_table(node, format!("{scope}.{}", table.name))?;
    let keys = Some((subject, matches?));
    Some(Context { table, source, keys, usage, condition: None, ttl, columns: Vec::new() })
}

fn ttl(table: &Node) -> Option<Duration> {
    let ttl = table.optional(CONTEXT.ttl);
    if ttl == Some(Duration::ZERO) {
        table.locate(CONTEXT.ttl).error("no row would ever hold", "write how long one does, such as \"30d\"");
    }
    ttl
}

/// Whether a column comes from a context, and not from the event's own record.
pub(super) fn supplies(request: &ColumnRequest, setup: &mut Setup) -> bool {
    let names = field_names(&request.reading);
    let is_context = names.iter().any(|name| setup.is_context(name));
    if is_context && names.len() > 1 {
        setup.fault(request.place.clone(), "context cannot be part of a key of several fields", "name it alone");
    }
    is_context
}

fn field_names(reading: &Reading) -> &[String] {
    match reading {
        Reading::Text(names) => &names.0,
        Reading::Json(name) => std::slice::from_ref(name),
    }
}

impl Context {
    pub fn is_table(&self) -> bool {
        self.keys.is_some()
    }

    /// Adds the lookup that fills the columns which name this context. All columns must have been asked for.
    ///
    /// `number` is the context's position among the scope's inputs. If roles read its source too, `events` is the
    /// position of that other input.
    pub fn supply(
        &mut self,
        number: u8,
        events: Option<u8>,
        setup: &mut Setup,
        sources: &mut Sources,
        sides: &mut SideInputs,
    ) {
        let (own, lookup) = (format!("${}", self.table.name), sides.lookups.len());
        let (mut readers, fields) = (Roles::default(), sources.fields(self.source));
        for ColumnRequest { reading, roles, place, uses } in setup.requests().to_vec() {
            let [name] = field_names(&reading) else { continue };
            let Some(rest) = name.strip_prefix(&own).filter(|rest| rest.is_empty() || rest.starts_with('.')) else {
                continue;
            };
            let field = rest.strip_prefix('.').map(|field| {
                let slot = fields.slot(field, &self.table);
                let value = match reading {
                    Reading::Json(_) => ColumnValue::Json(slot),
                    Reading::Text(_) => ColumnValue::Text(vec![slot]),
                };
                // A row always plays role 0, whichever of the scope's roles read it.
                let [as_number, ranked] = [uses.as_number, uses.ranked].map(|roles| roles.iter().map(|_| 0).collect());
                self.columns.push((value, ColumnUses { as_number, ranked, ..uses }));
                self.columns.len() - 1
            });
            sides.fills.push(LookupColumn { column: setup.column_for(roles, reading, place), roles, lookup, field });
            readers = readers.union(roles);
        }
        let place = Place::scope(&[SCOPE.context.name(), &self.table.name, CONTEXT.matches.name()]);
        let matches = self.keys.as_ref().map(|(_, key)| {
            if key.0.iter().any(|name| setup.is_context(name)) {
                setup.fault(place.clone(), "a table is looked up by an event's own fields", "name one of those");
            }
            setup.column_for(readers, Reading::Text(key.clone()), place)
        });
        sides.lookups.push(Lookup { source: number, matches, ttl: self.ttl, events });
    }

    pub fn input(self, class: &str, sources: &mut Sources) -> Option<Input> {
        let (source, roles) = (&mut sources.drafts[self.source], Roles::default().with(0));
        Some(Input {
            source: self.source,
            usage: self.usage,
            revises: matches!(source.source.as_ref()?.content, Content::Correlations(_)),
            class: class.to_owned(),
            subject: self.keys.map(|(subject, _)| subject).or_else(|| source.subject(class))?,
            takes_unnamed: false,
            conditions: vec![(0, self.condition)],
            deferred: Vec::new(),
            columns: self.columns.into_iter().map(|(value, uses)| Some(ColumnRead { roles, value, uses })).collect(),
        })
    }
}
