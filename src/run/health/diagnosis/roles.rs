//! Diagnoses a role that has no events, in a scope whose other roles have some.

use super::{Diagnosis, Observation};
use crate::base::text::{counted, grouped, printable};
use crate::plan::ScopeIndex;

/// The roles to diagnose. Those on sources that are not `readable` are left out.
pub(super) fn without_events(
    observed: &Observation<'_>,
    index: ScopeIndex,
    readable: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let (roles, counts) = (&observed.plan.scopes[index].roles, &observed.totals.scopes[index].roles);
    if counts.is_partial || (0..roles.len()).all(|role| counts.admitted(role) == 0) {
        return Vec::new();
    }
    (0..roles.len()).filter(|role| counts.admitted(*role) == 0 && readable(roles[*role].source)).collect()
}

/// Whether the scope has emitted nothing, and cannot without an event of this role.
pub(super) fn prevents_output(observed: &Observation<'_>, index: ScopeIndex, role: usize) -> bool {
    observed.totals.scopes[index].emitted() == 0
        && observed.plan.scopes[index].operator.declaration().least.roles.contains(role)
}

pub(super) fn diagnose(observed: &Observation<'_>, index: ScopeIndex, number: usize) -> Diagnosis {
    let (scope, counts) = (&observed.plan.scopes[index], &observed.totals.scopes[index]);
    let (role, name) = (&scope.roles[number], &scope.roles[number].name);
    let source = &observed.plan.sources[role.source].name;
    let effect = match role.most {
        _ if prevents_output(observed, index, number) => ", so the scope has emitted nothing",
        Some(0) => ", so its absence has always held",
        _ => "",
    };
    let diagnosis = match counts.roles.matched(number) {
        0 => {
            let conditions = scope.inputs.iter().flat_map(|input| {
                let own = input.conditions.iter().filter_map(|(role, condition)| Some((*role, condition.as_ref()?)));
                own.chain(input.deferred.iter().map(|(role, condition)| (*role, condition)))
            });
            let condition = conditions.into_iter().find(|(role, _)| *role == number);
            let advice = match (condition, observed.totals.sources[role.source].read) {
                (Some((_, condition)), read @ 1..) => format!(
                    "check its `where`: `{}` held for no record of source `{source}` ({} read). Text is compared exactly",
                    printable(condition.text(), 200),
                    grouped(read)
                ),
                _ => format!("source `{source}` has given no event; check its `path`, or its `topic` and `start`"),
            };
            let what = format!("no event has matched role `{name}` of scope `{}`{effect}", scope.name);
            Diagnosis::note("role_never_matches", what, advice)
        }
        matched => {
            let events = counted(matched, "event");
            let what = format!("role `{name}` of scope `{}` has matched {events} and kept none{effect}", scope.name);
            let advice =
                "they had no entity, came too late or were shed; dlq.resolution, dlq.late and dlq.shed say which";
            Diagnosis::warning("role_set_aside", what, advice)
        }
    };
    diagnosis.about_source(source)
}
