//! The `[scopes.NAME]` tables: the keys that a scope has under every operator.

use corrflow_dataflows::runtime::Emit;
use corrflow_dataflows::{ColumnRequest, Place, Reading, Setup, Windows};

use super::decode::decode;
use super::deserializer::Keys;
use super::inputs::Draft;
use super::node::{Node, Value};
use super::operators::{self, Kind, Operators};
use super::report::Report;
use super::source;
use super::sources::Sources;
use super::table::{Schema, Table};
use super::{broadcast, context, kafka, role, suggest};
use crate::base::size::Size;
use crate::plan::{Role, Scope, Step};

pub(super) const KEYS: Keys = &[
    "operator",
    "entity",
    "allowed_lateness",
    "emit",
    "topic",
    "priority",
    "state_budget",
    "never",
    "max_broadcast_size",
    "context",
    "events",
];
const DEFAULT_MAX_BROADCAST_SIZE: Size = Size(64 << 20);

/// `earlier` are the scopes before it in the plan.
pub(super) fn read(
    (node, depth): (&Node, u32),
    earlier: &[Option<Scope>],
    sources: &mut Sources,
    operators: &Operators,
    report: &mut Report,
) -> Option<Scope> {
    let kind = kind(node, operators, report);
    let downwards = "it belongs to a role, so move it below a [[...events]] header";
    let schema = Schema::of(KEYS)
        .with_module(kind.and_then(|kind| kind.scope_keys))
        .beside(role::KEYS, downwards)
        .beside(kind.and_then(|kind| kind.role_keys).unwrap_or(&[]), downwards)
        .beside(source::KEYS, "it belongs to a source, so move it below a [sources.NAME] header");
    let table = Table::open(node, &schema, report)?;
    let class: Option<String> = table.required("entity", report);
    let allowed_lateness = table.optional("allowed_lateness", report).unwrap_or_default();
    let emit = table.optional("emit", report);
    let topic = kafka::scope_topic(&table, sources.surroundings.domain.is_some(), report);
    let priority = table.optional("priority", report).unwrap_or(0);
    let state_budget = table.optional("state_budget", report).map(|Size(bytes)| bytes);
    let never: Vec<Step> = table.optional("never", report).unwrap_or_default();
    if never.iter().any(|step| *step <= Step::Backpressure) {
        let help = "list some of \"suspend\", \"raise_threshold\", \"narrow\" and \"shed_input\"";
        report.error(table.at("never"), "backpressure gives nothing up, and is the same for all scopes", help);
    }
    let Size(max_broadcast_bytes) = table.optional("max_broadcast_size", report).unwrap_or(DEFAULT_MAX_BROADCAST_SIZE);
    let mut setup = Setup::with_context(context::names(&table));
    let mut contexts = context::read_all(&table, sources, report);
    let draft = Draft { roles: role::read_all(&table, kind, &setup, sources, report), table };

    let built = kind.map(|kind| (kind.build)(&draft.table, &draft.roles, &mut setup, report)).unwrap_or_default();
    let planned = |(index, role)| planned_role(index, role, sources, &mut setup);
    let roles = draft.roles.iter().enumerate().map(planned).collect();
    let sides = draft.sides(&mut contexts, &mut setup, sources, report);
    let declaration = built.operator.as_ref().filter(|_| built.mended.is_empty()).map(|it| it.declaration());
    broadcast::check(&draft.roles, declaration.as_ref(), &sides, report);
    let is_filled: Vec<_> = setup.requests().to_vec().iter().map(|request| is_filled(request, &mut setup)).collect();
    let (columns, faults) = setup.finish();
    let columns: Vec<_> =
        columns.iter().zip(is_filled).map(|(column, is_filled)| (!is_filled).then_some(column)).collect();
    draft.report_faults(faults, built.mended, report);

    let read = draft.sources();
    if let Some(class) = &class {
        let own = read.iter().copied().filter(|source| !draft.roles_on(*source).any(|(_, role)| role.is_broadcast()));
        let mut keyed: Vec<_> = own.chain(contexts.iter().filter(|it| !it.is_table()).map(|it| it.source)).collect();
        let mut seen = std::collections::HashSet::new();
        keyed.retain(|source| seen.insert(*source));
        draft.check_class(class, &keyed, sources, report);
    }
    let class_name = class.as_deref().unwrap_or_default();
    let input = |&index: &usize| {
        draft.warn_of_retries(index, &sources.drafts[index], report);
        draft.input(index, &mut sources.drafts[index], class_name, &columns)
    };
    let mut inputs: Vec<_> = read.iter().map(input).collect();
    inputs.extend(contexts.into_iter().map(|context| context.input(class_name, sources)));
    let inputs: Vec<_> = inputs.into_iter().collect::<Option<_>>()?;

    let is_global = declaration.is_some_and(|declaration| declaration.windows == Windows::Global);
    let fingerprint = draft.check_inputs(node, is_global, &inputs, earlier, sources, report);
    Some(Scope {
        name: node.name.clone(),
        topic,
        fingerprint: fingerprint?,
        class: class?,
        operator: built.operator.filter(|_| !report.has_errors())?,
        allowed_lateness,
        emit: emit.unwrap_or(if is_global { Emit::Early } else { Emit::OnClose }),
        roles,
        having: node.get("having").and_then(Node::text).map(str::to_owned),
        inputs,
        sides,
        max_broadcast_bytes,
        priority,
        state_budget,
        never,
        depth,
    })
}

/// Whether a context supplies the column, and not the event's record.
fn is_filled(request: &ColumnRequest, setup: &mut Setup) -> bool {
    let names = context::names_of(&request.reading);
    let is_filled = names.iter().any(|name| setup.is_context(name));
    if is_filled && names.len() > 1 {
        setup.fault(request.place.clone(), "context cannot be part of a key of several fields", "name it alone");
    }
    is_filled
}

/// The module decides which keys the table may have, so it is found first, through any misspelling.
fn kind<'a>(scope: &Node, operators: &'a Operators, report: &mut Report) -> Option<&'a Kind> {
    let default = operators.get(operators::DEFAULT);
    let misspelt = || scope.children().iter().find(|entry| suggest::nearest(&entry.name, &["operator"]).is_some());
    let Some(setting) = scope.get("operator").or_else(misspelt).filter(|_| scope.is_table()) else { return default };
    let name: String = decode(setting, report).intact()?;
    operators.get(&name).or_else(|| {
        let names = operators.names();
        report.error(
            &setting.at,
            format!("there is no operator `{name}`"),
            suggest::choose(&name, "operators", &names),
        );
        operators.get(suggest::nearest(&name, &names)?)
    })
}

/// A derived event always shows its own evidence, so that the chain reaches down to raw events.
fn planned_role(index: usize, role: &role::Draft, sources: &Sources, setup: &mut Setup) -> Role {
    let is_derived = role.source.is_some_and(|source| sources.drafts[source].node.get("scope").is_some());
    let chain = (is_derived && role.fields.iter().all(|field| field != "evidence")).then(|| "evidence".to_owned());
    let field = |name: String| (name.clone(), setup.column(index, Reading::Json(name), Place::role(index, "fields")));
    let fields = role.fields.iter().cloned().chain(chain).map(field).collect();
    let most = match ["max", "absent"].map(|key| role.table.node.get(key).map(|node| &node.value)) {
        [Some(Value::Integer(max)), _] => Some(*max),
        [_, Some(Value::Boolean(true) | Value::Text(_))] => Some(0),
        _ => None,
    };
    Role { name: role.name.clone(), source: role.source.unwrap_or_default(), fields, most }
}
