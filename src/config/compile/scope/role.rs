//! Reads the `[[scopes.NAME.events]]` tables, each of which is a role.

use corrflow_dataflows::condition::{Condition, ConditionError};
use corrflow_dataflows::runtime::DeferredCondition;
use corrflow_dataflows::{Place, Reading, Roles, Setup};

use super::alternative::{self, AlternativeDraft};
use crate::config::compile::condition;
use crate::config::compile::source::Sources;
use crate::config::keys::{Allowed, Broadcast, ROLE, RULE, SCOPE, SOURCE, TableKeys};
use crate::config::operators::OperatorType;
use crate::config::toml::{Node, Value};
use crate::plan::{Alternative, CONTEXT_SLOT, Role};

/// As much of a role as could be read.
pub(super) struct RoleDraft {
    pub table: Node,
    /// Empty if it is faulty.
    pub name: String,
    /// The ways to play it. The first is that of its own table.
    pub alternatives: Vec<AlternativeDraft>,
    /// Whether the condition reads context, and so can only be decided by the worker that holds that context.
    pub is_deferred: bool,
    pub fields: Vec<String>,
    pub broadcast: Option<Broadcast>,
    pub has_partial_key: bool,
}

impl RoleDraft {
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        self.alternatives.iter().filter_map(|alternative| alternative.source)
    }

    pub fn on(&self, source: usize) -> impl Iterator<Item = &AlternativeDraft> {
        self.alternatives.iter().filter(move |alternative| alternative.source == Some(source))
    }

    /// This holds even if the value of `broadcast` is faulty.
    pub fn is_broadcast(&self) -> bool {
        self.table.has(ROLE.broadcast)
    }

    /// Compiles a deferred `where` again, this time on columns. `index` is the role's position in the scope.
    pub fn deferred(&self, index: usize, setup: &mut Setup) -> Option<DeferredCondition> {
        let text = self.table.text_of(ROLE.r#where).filter(|_| self.is_deferred)?;
        let (mut columns, mut names) = (Vec::new(), Vec::new());
        let compiled = Condition::compile_with(text, &setup.definitions(), &mut |name| {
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
        let is_correlation = self.sources().any(|source| sources.drafts[source].table.has(SOURCE.scope));
        let chain = Some("evidence".to_owned()).filter(|field| is_correlation && !self.fields.contains(field));
        let computed: Vec<_> = setup.computed_fields.iter().map(|(name, column)| (name.to_string(), *column)).collect();
        for (name, _) in computed.iter().filter(|(name, _)| self.fields.contains(name)) {
            let help = "remove it, or give the field another name with `rename`";
            self.table.locate(ROLE.fields).error(format!("the operator adds `{name}` to the evidence itself"), help);
        }
        let place = Place::role(index, ROLE.fields.name());
        let field = |name: String| (name.clone(), setup.column(index, Reading::Json(name), place.clone()));
        let fields = self.fields.iter().cloned().chain(chain).map(field).chain(computed).collect();
        let has_own_key = self.alternatives.iter().any(|alternative| alternative.entity_key.is_some());
        let most = match ["max", "absent"].map(|key| self.table.child(key).map(|node| &node.value)) {
            [Some(Value::Integer(max)), _] => Some(*max),
            [_, Some(Value::Boolean(true) | Value::Text(_))] => Some(0),
            _ => None,
        };
        Role { name: self.name.clone(), source: self.sources().next().unwrap_or_default(), fields, has_own_key, most }
    }
}

/// One way to play one role, on some source.
pub(super) struct Play<'a> {
    pub role: &'a RoleDraft,
    pub draft: &'a AlternativeDraft,
    pub alternative: Alternative,
}

/// All the ways in which the records of a source can play a role.
pub(super) fn plays(roles: &[RoleDraft], source: usize) -> Vec<Play<'_>> {
    let of_role = |(index, role): (usize, _)| {
        let has_rivals = RoleDraft::on(role, source).nth(1).is_some();
        RoleDraft::on(role, source).map(move |draft| {
            let condition = draft.condition.as_ref().filter(|_| has_rivals).cloned();
            Play { role, draft, alternative: Alternative { role: index, condition } }
        })
    };
    roles.iter().enumerate().flat_map(of_role).collect()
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
        let alternatives =
            alternative::read_all(&table, operator.and_then(|it| it.role_keys).unwrap_or_default(), sources);
        let has_partial_key = table.or_default(ROLE.partial_key);
        let (fields, broadcast) = (evidence_fields(&table), table.optional(ROLE.broadcast));
        roles.push(RoleDraft { table, name, alternatives, is_deferred: false, fields, broadcast, has_partial_key });
    }
    for index in 0..roles.len() {
        for number in 0..roles[index].alternatives.len() {
            let (role, own) = (&roles[index], &roles[index].alternatives[number]);
            let (condition, is_deferred) = read_where(own, &roles, setup, sources);
            if is_deferred && (role.alternatives.len() > 1 || !own.rename.is_empty()) {
                let message = "the `where` of a role with `or` or `rename` cannot read context";
                own.table.locate(ROLE.r#where).error(message, "give these events a role of their own");
            }
            (roles[index].alternatives[number].condition, roles[index].is_deferred) = (condition, is_deferred);
        }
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
    role: &AlternativeDraft,
    roles: &[RoleDraft],
    setup: &Setup,
    sources: &mut Sources,
) -> (Option<Condition>, bool) {
    if let Some(Node { value: Value::Detection(detection), at, .. }) = role.table.get(ROLE.r#where) {
        let mut slot_of =
            |name: &str| Ok(role.source.map_or(0, |source| sources.drafts[source].fields.slot_in_condition(name, at)));
        return (Condition::detect(detection, &mut slot_of).map_err(|it| at.error(it.message, it.help)).ok(), false);
    }
    let (library, mut reads_context) = (sources.globals.library, false);
    let condition = condition::read(&role.table, ROLE.r#where, library, &mut |name, at| {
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
