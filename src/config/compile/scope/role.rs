//! Reads the `[[scopes.NAME.events]]` tables, each of which is a role.

use corrflow_dataflows::condition::{Condition, ConditionError};
use corrflow_dataflows::runtime::DeferredCondition;
use corrflow_dataflows::{Place, Reading, Roles, Setup};

use crate::config::compile::condition;
use crate::config::compile::source::Sources;
use crate::config::keys::{Allowed, Broadcast, ROLE, RULE, SCOPE, SOURCE, TableKeys};
use crate::config::operators::OperatorType;
use crate::config::toml::{Node, Value};
use crate::plan::{CONTEXT_SLOT, Role};

/// As much of a role as could be read.
pub(super) struct RoleDraft {
    pub table: Node,
    /// Empty if it is faulty.
    pub name: String,
    pub source: Option<usize>,
    pub condition: Option<Condition>,
    /// Whether the condition reads context, and so can only be decided by the worker that holds that context.
    pub is_deferred: bool,
    pub fields: Vec<String>,
    pub broadcast: Option<Broadcast>,
}

impl RoleDraft {
    /// This holds even if the value of `broadcast` is faulty.
    pub fn is_broadcast(&self) -> bool {
        self.table.has(ROLE.broadcast)
    }

    /// Compiles a deferred `where` again, this time on columns. `index` is the role's position in the scope.
    pub fn deferred(&self, index: usize, setup: &mut Setup) -> Option<DeferredCondition> {
        let text = self.table.text_of(ROLE.r#where).filter(|_| self.is_deferred)?;
        let (mut columns, mut names) = (Vec::new(), Vec::new());
        let compiled = Condition::compile(text, &mut |name| {
            columns.push(setup.column(index, Reading::Text(name.into()), Place::role(index, ROLE.r#where.name())));
            names.push(name.to_owned());
            Ok(columns.len() - 1)
        });
        let condition = compiled.ok()?;
        setup.note_uses(&condition, &columns.iter().map(|column| (index, *column)).collect::<Vec<_>>());
        Some(DeferredCondition { role: index, condition, columns, names })
    }

    /// Asks for the columns of the role's evidence.
    pub fn planned(&self, index: usize, sources: &Sources, setup: &mut Setup) -> Role {
        // An event that is a correlation always shows its own evidence, so that the chain reaches down to raw events.
        let is_correlation = self.source.is_some_and(|source| sources.drafts[source].table.has(SOURCE.scope));
        let chain = Some("evidence".to_owned()).filter(|field| is_correlation && !self.fields.contains(field));
        let place = Place::role(index, ROLE.fields.name());
        let field = |name: String| (name.clone(), setup.column(index, Reading::Json(name), place.clone()));
        let fields = self.fields.iter().cloned().chain(chain).map(field).collect();
        let most = match ["max", "absent"].map(|key| self.table.child(key).map(|node| &node.value)) {
            [Some(Value::Integer(max)), _] => Some(*max),
            [_, Some(Value::Boolean(true) | Value::Text(_))] => Some(0),
            _ => None,
        };
        Role { name: self.name.clone(), source: self.source.unwrap_or_default(), fields, most }
    }
}

/// Gives at most [`Roles::MAX`] roles, and none only after an error.
pub(super) fn read_all(
    scope: &Node,
    operator: Option<&OperatorType>,
    setup: &Setup,
    sources: &mut Sources,
) -> Vec<RoleDraft> {
    let of_scope = "it belongs to the scope, so move it above the scope's first [[...events]] header";
    let allowed = Allowed::keys(ROLE.names())
        .and_operator(operator.and_then(|it| it.role_keys))
        .misplaced(&SCOPE.names(), of_scope)
        .misplaced(&RULE.names(), of_scope)
        .misplaced(operator.and_then(|it| it.scope_keys).unwrap_or_default(), of_scope);
    let mut roles = Vec::new();
    for node in role_tables(scope) {
        let Some(table) = allowed.open(node) else { continue };
        let name = name(&table, &roles).unwrap_or_default();
        let source = table.required(ROLE.source);
        let source = source.and_then(|source| sources.find(&source, table.locate(ROLE.source)));
        let (fields, broadcast) = (evidence_fields(&table), table.optional(ROLE.broadcast));
        roles.push(RoleDraft { table, name, source, condition: None, is_deferred: false, fields, broadcast });
    }
    for index in 0..roles.len() {
        (roles[index].condition, roles[index].is_deferred) = read_where(&roles[index], &roles, setup, sources);
    }
    roles
}

fn role_tables(scope: &Node) -> &[Node] {
    let (header, at) = (format!("[[{}]]", scope.key_of(SCOPE.events.name())), scope.locate(SCOPE.events));
    match scope.get(SCOPE.events).map(|events| &events.value) {
        Some(Value::List(items)) if items.len() > Roles::MAX => {
            let message = format!("a scope has at most {} roles, and this one has {}", Roles::MAX, items.len());
            items[Roles::MAX].at.error(message, "split the scope, or join roles with OR in their `where`");
            return &items[..Roles::MAX];
        }
        Some(Value::List(items)) if !items.is_empty() => return items,
        Some(Value::List(_)) | None => {
            at.error("the scope has no role", format!("add {header} with a `role` and a `source`"))
        }
        Some(Value::Broken) => {}
        Some(_) => at.error("expected a list of tables", format!("start each role with {header}, in double brackets")),
    }
    &[]
}

fn name(table: &Node, earlier: &[RoleDraft]) -> Option<String> {
    let (name, at) = (table.required(ROLE.role)?, table.locate(ROLE.role));
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
        let help = "use letters, digits, _ and -, so that it can stand in $ROLE.FIELD";
        at.error(format!("{name:?} cannot be the name of a role"), help);
    } else if earlier.iter().any(|role| role.name == name) {
        let help = "rename one, or make them one role with OR in its `where`";
        at.error(format!("the scope already has a role `{name}`"), help);
    } else {
        return Some(name);
    }
    None
}

/// Each name is kept once, because they become the keys of a JSON object.
fn evidence_fields(table: &Node) -> Vec<String> {
    let mut fields = Vec::new();
    for name in table.or_default(ROLE.fields) {
        if name.is_empty() {
            table.locate(ROLE.fields).empty_field_name(ROLE.fields.name());
        } else if !fields.contains(&name) {
            fields.push(name);
        }
    }
    fields
}

/// A role's `where`, and whether it reads context.
fn read_where(
    role: &RoleDraft,
    roles: &[RoleDraft],
    setup: &Setup,
    sources: &mut Sources,
) -> (Option<Condition>, bool) {
    let (at, mut reads_context) = (role.table.locate(ROLE.r#where), false);
    let condition = condition::read(&role.table, ROLE.r#where, &mut |name| {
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
