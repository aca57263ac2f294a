//! Reads a `[scopes.NAME]` table, and has its operator configured.
//!
//! A scope's events carry *columns*, which are the only fields that the scope keeps of a record. The operator asks for
//! its columns through a [`Setup`]; the evidence, broadcast roles and contexts then add theirs. At the end each column
//! is traced to the fields of each source.

mod alternative;
mod broadcast;
mod context;
mod draft;
mod role;
mod rule;
mod subject;

use corrflow_dataflows::runtime::Emit;
use corrflow_dataflows::{ColumnRequest, Setup, Windows};

use super::fingerprint::Fingerprint;
use super::kafka;
use super::source::Sources;
use crate::base::suggest;
use crate::config::keys::{Allowed, Change, PIPELINE, ROLE, SCOPE, SOURCE, TableKeys};
use crate::config::operators::{DEFAULT_OPERATOR, OperatorType, Operators};
use crate::config::toml::{Node, decode};
use crate::plan::{Content, Input, Scope, Step, Subject};
use draft::ScopeDraft;

/// `earlier` are the scopes before this one in the plan.
pub(super) fn read(
    node: &Node,
    depth: u32,
    earlier: &[Option<Scope>],
    sources: &mut Sources,
    operators: &Operators,
) -> Option<Scope> {
    let operator = operator(node, operators);
    let mut table = allowed_keys(operator).open(node)?;
    let rule_keys = rule::keys(operator);
    let (rule, is_enabled) = rule::take(&mut table, &rule_keys);
    let takes_unnamed = operator.is_some_and(OperatorType::takes_unnamed);
    let class = class(&table, takes_unnamed);
    let allowed_lateness = table.or_default(SCOPE.allowed_lateness);
    let emit = table.optional(SCOPE.emit);
    let topic = kafka::output_topic(&table, sources.globals.domain.is_some());
    let priority = table.or_default(SCOPE.priority);
    let state_budget = table.optional(SCOPE.state_budget).map(|size| size.0);
    let never = never(&table);
    let max_broadcast_bytes = table.or_default(SCOPE.max_broadcast_size).0;

    let mut setup =
        Setup::with_context(context::names(&table)).with_definitions(sources.globals.library.definitions.clone());
    let contexts = context::read_all(&table, sources);
    let roles = role::read_all(&table, operator, &setup, sources);
    let mut draft = ScopeDraft { table: &table, roles, contexts, takes_unnamed };
    setup.has_fixed_events = draft.has_fixed_events(class.as_deref().unwrap_or_default(), earlier, sources);
    let renames = |role: &usize| draft.roles[*role].alternatives.iter().any(|it| !it.rename.is_empty());
    setup.renaming = (0..draft.roles.len()).filter(renames).collect();
    let built = operator.map(|it| (it.build)(&draft.operator_keys(), &mut setup)).unwrap_or_default();
    let roles = draft.roles.iter().enumerate().map(|(index, role)| role.planned(index, sources, &mut setup)).collect();
    let sides = draft.side_inputs(&mut setup, sources);
    let declaration = built.operator.as_ref().filter(|_| built.mended.is_empty()).map(|it| it.declaration());
    broadcast::check(&draft.roles, declaration.as_ref(), &sides);

    let from_context: Vec<_> = setup.requests().to_vec().iter().map(|it| context::supplies(it, &mut setup)).collect();
    let (columns, faults) = setup.finish();
    let from_records: Vec<Option<&ColumnRequest>> =
        columns.iter().zip(from_context).map(|(it, is_context)| (!is_context).then_some(it)).collect();
    draft.report_operator_faults(faults, built.mended);
    let inputs = draft.inputs(class.as_deref(), &from_records, sources)?;

    let is_global = declaration.as_ref().is_some_and(|declaration| declaration.windows == Windows::Global);
    if is_global {
        check_global_window(&table, &inputs, sources);
    }
    // A `deviation` has said so already.
    if declaration.is_some_and(|it| it.windows.rolling_width().is_some() && !it.finds_bursts() && it.history.is_none())
    {
        let help = "use sessions or sliding windows, or read a `co_occurrence` scope as a source";
        table.child("window").unwrap_or(&table).at.error("only `co_occurrence` takes a rolling window", help);
    }
    let fingerprint = fingerprint(node, &rule_keys, &inputs, earlier, sources)?;
    for lookup in sides.lookups.iter().filter(|lookup| lookup.matches.is_some()) {
        sources.finish_use(&inputs[usize::from(lookup.source)], (earlier.len(), lookup.source), lookup.ttl)?;
    }
    let mut scope = Scope {
        name: node.name.clone(),
        rule,
        is_enabled,
        has_output: table.or_default(SCOPE.output),
        is_included: node.at.is_included(),
        topic,
        fingerprint,
        class: class?,
        operator: built.operator.filter(|_| !node.at.problems.has_errors())?,
        allowed_lateness,
        emit: emit.unwrap_or(if is_global { Emit::Early } else { SCOPE.emit.default() }),
        roles,
        having: node.child("having").and_then(Node::text).map(str::to_owned),
        inputs,
        sides,
        max_broadcast_bytes,
        priority,
        state_budget,
        never,
        depth,
    };
    rule::follow_disabled(&mut scope, node, earlier, sources);
    Some(scope)
}

/// The operator decides which keys the table may have. So it is found first, even if its key or its name is misspelt.
fn operator<'a>(scope: &Node, operators: &'a Operators) -> Option<&'a OperatorType> {
    let misspelt = || scope.children().iter().find(|it| suggest::nearest(&it.name, &[SCOPE.operator.name()]).is_some());
    let Some(setting) = scope.get(SCOPE.operator).or_else(misspelt).filter(|_| scope.is_table()) else {
        return operators.get(DEFAULT_OPERATOR);
    };
    let name: String = decode(setting).intact()?;
    operators.get(&name).or_else(|| {
        let names = operators.names();
        setting.at.no_such("operator", &name, &names);
        operators.get(suggest::nearest(&name, &names)?)
    })
}

/// The scope's entity class, which is empty if it needs none and names none.
fn class(table: &Node, is_optional: bool) -> Option<String> {
    if is_optional && !table.has(SCOPE.entity) {
        return Some(String::new());
    }
    let class = table.required(SCOPE.entity)?;
    if class.is_empty() {
        table.locate(SCOPE.entity).error("the entity class has no name", "write one, such as entity = \"customer\"");
    }
    Some(class).filter(|class| !class.is_empty())
}

fn allowed_keys(operator: Option<&OperatorType>) -> Allowed {
    let of_role = "it belongs to a role, so move it below a [[...events]] header";
    Allowed::keys([SCOPE.names(), rule::keys(operator)].concat())
        .and_operator(operator.and_then(|it| it.scope_keys))
        .misplaced(&ROLE.names(), of_role)
        .misplaced(operator.and_then(|it| it.role_keys).unwrap_or_default(), of_role)
        .misplaced(&SOURCE.names(), "it belongs to a source, so move it below a [sources.NAME] header")
        .misplaced(&[PIPELINE.include.name()], "move it to the top of the file, above all headers")
}

fn never(table: &Node) -> Vec<Step> {
    let never = table.or_default(SCOPE.never);
    if never.iter().any(|step| *step <= Step::Backpressure) {
        let help = "list some of \"suspend\", \"raise_threshold\", \"narrow\" and \"shed_input\"";
        table.locate(SCOPE.never).error("backpressure gives nothing up, and is the same for all scopes", help);
    }
    never
}

/// A global window keeps no events, so it cannot take an input that may change an event later.
fn check_global_window(table: &Node, inputs: &[Input], sources: &Sources) {
    for input in
        inputs.iter().filter(|it| it.revises || it.usage.is_rows() || matches!(it.subject, Subject::Identifiers(_)))
    {
        let name = &sources.drafts[input.source].name;
        let message = format!("a global window cannot take an event back, which `{name}` may ask for");
        table.child("window").unwrap_or(table).at.error(message, "use a window that ends");
    }
}

/// The fingerprint of the scope's table and of all that it reads.
fn fingerprint(
    node: &Node,
    rule_keys: &[&str],
    inputs: &[Input],
    earlier: &[Option<Scope>],
    sources: &mut Sources,
) -> Option<String> {
    let mut hash = Fingerprint::default();
    hash.without(node, &[&SCOPE.costing(Change::Free), rule_keys].concat());
    hash.definitions(&sources.globals.library.used_in(node));
    for input in inputs {
        hash.definitions(&sources.fields(input.source).take_definitions());
        let source = &sources.drafts[input.source];
        hash.text(&source.fingerprint);
        source.entity_keys(&input.class).iter().for_each(|keys| keys.add_to(&mut hash));
        if let Content::Correlations(upstream) = source.source.as_ref()?.content {
            let upstream = earlier.get(upstream)?.as_ref()?;
            if upstream.operator.declaration().windows == Windows::Global {
                let message = "the correlations of a global window have no time, so they cannot be events";
                source.table.locate(SOURCE.scope).error(message, "give that scope a window that ends");
            }
            if source.source.as_ref()?.every_hit && !upstream.operator.declaration().finds_bursts() {
                let message = format!("scope `{}` has no rolling window, and so no hits", upstream.name);
                source.table.locate(SOURCE.every_hit).error(message, "remove this key");
            }
            hash.text(&upstream.fingerprint);
        }
    }
    let fingerprint = hash.finish();
    // A scope that starts afresh needs the whole of each table again, so its uses of them must then count as new.
    for input in inputs.iter().filter(|input| input.usage.is_rows() && input.usage.is_everywhere()) {
        sources.drafts[input.source].source.as_mut()?.fingerprints.log += &fingerprint;
    }
    Some(fingerprint)
}
