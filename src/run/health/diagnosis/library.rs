//! Diagnoses for a pipeline with many scopes. Most rules of a library never match, which is no trouble, and a cause
//! that many scopes share is told once.

use std::collections::HashMap;

use super::{Diagnosis, Observation};
use crate::base::text::{abridged, counted, grouped};
use crate::plan::{Content, FEW_SCOPES, Plan, Scope};

/// So many scopes may each have their own diagnosis for one cause. More than that share one, which names as many.
const SEPARATE: usize = 3;

/// Tells the scopes of a library from those that the user looks after one by one.
pub(super) fn membership(plan: &Plan) -> impl Fn(&Scope) -> bool + use<> {
    let (all, own) = (plan.scopes.len(), plan.scopes.iter().filter(|scope| !scope.is_included).count());
    move |scope| all > FEW_SCOPES && (scope.is_included || own > FEW_SCOPES)
}

/// What stands in for the notes of a library's scopes that have emitted nothing.
pub(super) fn no_output(observed: &Observation<'_>) -> Vec<Diagnosis> {
    let (plan, is_member) = (observed.plan, membership(observed.plan));
    let (mut is_read, mut scopes, mut has_tried, mut has_matched) = (vec![false; plan.sources.len()], 0, false, false);
    for (scope, counts) in observed.totals.of_scopes(plan).filter(|(scope, _)| scope.is_enabled && is_member(scope)) {
        scope.inputs.iter().filter(|input| !input.usage.is_rows()).for_each(|input| is_read[input.source] = true);
        scopes += 1;
        has_tried |= counts.tried() > 0;
        has_matched |= counts.matched() > 0;
    }
    let sources = plan.sources.iter().zip(&observed.totals.sources).zip(is_read);
    let silent = sources.filter(|((source, counts), is_read)| {
        *is_read && counts.read == 0 && !matches!(source.content, Content::Correlations(_))
    });
    let no_input = silent.map(|((source, _), _)| {
        let what = format!("source `{}` has given no record", source.name);
        Diagnosis::note("no_input", what, "check its `path`, or its `topic` and `start`").about_source(&source.name)
    });
    let nothing_matches = (has_tried && !has_matched).then(|| {
        let what = format!("no event plays a role in any of {}", counted(scopes, "scope"));
        Diagnosis::note("nothing_matches", what, "if some should, check that the rules are for these logs and fields")
    });
    no_input.chain(nothing_matches).collect()
}

/// Makes one of the diagnoses that have the same code, severity and source, if they are about many scopes. It tells the
/// case of the first.
pub(super) fn merged(found: Vec<Diagnosis>) -> Vec<Diagnosis> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<Vec<&Diagnosis>>::new());
    for diagnosis in &found {
        let cause = (&diagnosis.code, diagnosis.severity, &diagnosis.source, diagnosis.scope.is_some());
        let place = *places.entry(cause).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(diagnosis);
    }
    groups.iter().flat_map(|group| merge(group)).collect()
}

fn merge(group: &[&Diagnosis]) -> Vec<Diagnosis> {
    let mut names: Vec<_> = group.iter().filter_map(|it| it.scope.as_deref()).collect();
    names.dedup();
    let Some(&first) = group.first().filter(|_| names.len() > SEPARATE) else {
        return group.iter().copied().cloned().collect();
    };
    let others = abridged(names[1..].iter().map(|name| format!("`{name}`")), SEPARATE);
    let what = format!("{}; likewise {others}, {} scopes in all", first.what, grouped(names.len() as u64));
    vec![Diagnosis { what, scope: None, scopes: Some(names.len() as u64), ..first.clone() }]
}
