//! What changed from one version of a correlation to the next, as far as the two and the scope's rules tell.

use std::collections::BTreeSet;

use corrflow_dataflows::runtime::{GapCause, Status};

use crate::record::{Correlation, Evidence, Instant, name_of, status_name};
use crate::run::health::ScopeReport;

/// How many of the events that a version adds or drops are named. The rest are counted.
const EVENTS_NAMED: usize = 5;

/// What makes an item of evidence the same in two versions. Items sort by it in the order of their times.
pub(super) fn key(event: &Evidence) -> (Instant, [&str; 3]) {
    (event.time, [&event.source, &event.id, &event.role])
}

/// Whether an event that the version after `old` is the first to cite is sure to have come late. An event that came in
/// time can be new too: when a late one joins two sessions, an alias moves it, or a sequence takes other events.
pub(super) fn was_late(event: &Evidence, old: &Correlation, scope: &ScopeReport) -> bool {
    old.status == Status::Confirmed
        && scope.roles.iter().any(|role| role.name == event.role && role.joins_on_arrival)
        && old.window.end.is_some_and(|end| event.time < end)
}

/// Why a version is a retraction: one cause, or all that the scope's rules leave open.
pub(super) fn retracted_because(version: &Correlation, scope: &ScopeReport) -> Vec<String> {
    if let Some(other) = &version.replaced_by {
        return vec![format!("absorbed by {other}")];
    }
    let has_gap = version.gaps.iter().any(|gap| gap.reason != GapCause::MaxSkipped);
    if scope.asserts_absence && has_gap {
        return vec!["it rests on an absence, and events may be missing from its window".to_owned()];
    }
    let was_open = version.window.end > Some(version.emitted_at);
    let others = [
        (scope.asserts_absence && scope.ended && was_open, "the input ended before the absence was proved"),
        (has_gap, "events that it needs, or that would refute it, were given up in a gap"),
    ];
    let others = others.into_iter().filter(|(applies, _)| *applies).map(|(_, cause)| cause.to_owned());
    scope.retracted_when.iter().cloned().chain(others).collect()
}

/// Each change, as a phrase.
pub(super) fn between(old: &Correlation, new: &Correlation, scope: &ScopeReport) -> Vec<String> {
    let mut changes = Vec::new();
    if old.status != new.status {
        changes.push(match (old.status, new.status) {
            (_, Status::Retracted) => match &retracted_because(new, scope)[..] {
                [cause] => format!("retracted: {cause}"),
                _ => "retracted: it no longer holds".to_owned(),
            },
            (Status::Retracted, status) => format!("it holds again, as {}", status_name(status)),
            (_, Status::Final) => "final: the settled watermark passed the allowed lateness".to_owned(),
            (_, Status::Confirmed) => "confirmed: the watermark passed the time at which it was due".to_owned(),
            (before, after) => format!("{} → {}", status_name(before), status_name(after)),
        });
    }
    let (late, added): (Vec<_>, Vec<_>) = only_in(new, old).into_iter().partition(|it| was_late(it, old, scope));
    for (verb, events) in [("added late", late), ("added", added), ("no longer cited", only_in(old, new))] {
        changes.extend(events.iter().take(EVENTS_NAMED).map(|it| format!("{verb}: {} {}", it.role, it.id)));
        changes.extend((events.len() > EVENTS_NAMED).then(|| format!("{verb}: {} more", events.len() - EVENTS_NAMED)));
    }
    let moved = figures(old).into_iter().zip(figures(new)).filter(|(before, after)| before != after);
    changes.extend(moved.map(|((name, before), (_, after))| format!("{name} {before} → {after}")));
    let reasons = |version: &Correlation| version.gaps.iter().map(|gap| name_of(gap.reason)).collect::<BTreeSet<_>>();
    let (before, after) = (reasons(old), reasons(new));
    changes.extend(after.difference(&before).map(|reason| format!("new gap: {reason}")));
    changes.extend(before.difference(&after).map(|reason| format!("no longer a gap: {reason}")));
    changes.extend(changes.is_empty().then(|| "the fields of its evidence changed".to_owned()));
    changes
}

fn only_in<'a>(this: &'a Correlation, other: &Correlation) -> Vec<&'a Evidence> {
    let others: BTreeSet<_> = other.evidence.iter().map(key).collect();
    this.evidence.iter().filter(|event| !others.contains(&key(event))).collect()
}

/// All versions of a correlation have the same names here, so two lists can be compared item by item.
fn figures(version: &Correlation) -> Vec<(&str, String)> {
    let mut figures: Vec<_> = version.figures().collect();
    figures[version.counts.iter().count()..].sort();
    figures.push(("confidence", format!("{:.3}", version.confidence)));
    figures.push(("window end", version.window.end.map(|end| end.to_string()).unwrap_or_default()));
    figures
}
