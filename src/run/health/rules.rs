//! What a report says of a scope itself, its roles and its conditions, for readers that do not have the pipeline file.

use super::report::seconds;
use super::{RoleReport, ScopeReport};
use crate::base::text::printable;
use crate::plan::{Content, Input, Plan, Scope, Subject, Usage};
use crate::record::RoleCounts;

/// The part of a scope's report that never changes.
pub(super) fn description(plan: &Plan, scope: &Scope) -> ScopeReport {
    ScopeReport {
        name: scope.name.clone(),
        rule: scope.rule.clone(),
        enabled: scope.is_enabled,
        output: scope.has_output,
        included: scope.is_included,
        roles: roles(plan, scope, &RoleCounts::default()),
        asserts_absence: scope.operator.declaration().rests_on_absence,
        retracted_when: retracted_when(plan, scope),
        budget_bytes: scope.state_budget,
        allowed_lateness_seconds: seconds(scope.allowed_lateness.micros()),
        ..ScopeReport::default()
    }
}

pub(crate) fn roles(plan: &Plan, scope: &Scope, counts: &RoleCounts) -> Vec<RoleReport> {
    let is_direct = |input: &Input| !input.revises && !matches!(input.subject, Subject::Identifiers(_));
    let is_plain = scope.operator.declaration().finds_in_panes()
        && scope.inputs.iter().all(|input| is_direct(input) && !input.usage.is_rows());
    let roles = scope.roles.iter().enumerate().map(|(index, role)| {
        let mut inputs = scope.inputs.iter().filter(|input| input.source == role.source);
        RoleReport {
            name: role.name.clone(),
            source: plan.sources[role.source].name.clone(),
            matched: counts.matched(index),
            admitted: counts.admitted(index),
            reads_context: scope.sides.deferred.iter().any(|deferred| deferred.role == index),
            joins_on_arrival: is_plain && inputs.all(|input| matches!(input.usage, Usage::Events)),
        }
    });
    roles.collect()
}

/// What can retract a correlation of the scope, as phrases. Merging with another, a gap and the end of the input are
/// left out, because the retraction itself names those.
fn retracted_when(plan: &Plan, scope: &Scope) -> Vec<String> {
    let declaration = scope.operator.declaration();
    if declaration.windows.are_final_on_arrival() {
        return Vec::new();
    }
    let has_own_layout = declaration.windows.are_instants() || declaration.windows.rolling_width().is_some();
    let is_built_in = declaration.follows_pattern() || declaration.finds_in_panes() || has_own_layout;
    let limits = scope.roles.iter().filter_map(|role| match (role.most?, &role.name) {
        (0, name) => Some(format!("an event of role `{name}` came, which must be absent")),
        (most, name) => Some(format!("role `{name}` went over its `max` of {most}")),
    });
    let having = scope.having.iter().map(|text| format!("the condition `{}` became false", printable(text, 200)));
    let inputs = scope.inputs.iter().filter_map(|input| {
        let source = &plan.sources[input.source];
        match (&source.content, &input.subject) {
            _ if input.usage.is_rows() => Some("an update of its context changed what an event saw".to_owned()),
            (Content::Correlations(upstream), _) => {
                Some(format!("a correlation of scope `{}` was revised or retracted", plan.scopes[*upstream].name))
            }
            _ if input.revises => Some(format!("a change in source `{}` replaced or removed an event", source.name)),
            (_, Subject::Identifiers(_)) => Some("an alias gave its events to another entity".to_owned()),
            _ => None,
        }
    });
    let others = [
        (declaration.follows_pattern(), "an event made its steps take other events, or let another match displace it"),
        (declaration.history.is_some(), "more events brought the window or its baseline back within the threshold"),
        (declaration.remembers().is_some(), "an earlier event had the same value, or its entity was still learning"),
        (!is_built_in, "its operator found otherwise"),
    ];
    let others = others.into_iter().filter(|(applies, _)| *applies).map(|(_, cause)| cause.to_owned());
    let mut causes = Vec::new();
    for cause in limits.chain(having).chain(inputs).chain(others) {
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    causes
}
