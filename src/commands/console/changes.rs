//! What changed from one version of a correlation to the next, as far as the two and the scope's rules tell.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::correlations::{Head, micros};
use crate::run::health::ScopeReport;

/// Of the events that one version adds or drops, so many are named.
const EVENTS_NAMED: usize = 5;

/// Numbers stay text, as a browser would round them.
type Raw = Box<RawValue>;

/// What a version has beside its [`Head`].
#[derive(Deserialize)]
pub(super) struct Body {
    pub replaced_by: Option<String>,
    #[serde(default)]
    pub gaps: Vec<Gap>,
    #[serde(default)]
    pub idle: Vec<String>,
    pub values: BTreeMap<String, Raw>,
    pub evidence: Vec<Citation>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Gap {
    reason: String,
    from: Option<String>,
    to: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Citation {
    pub role: String,
    pub source: String,
    pub id: String,
    pub time: String,
    pub fields: Option<Raw>,
}

impl Citation {
    pub fn key(&self) -> [&str; 4] {
        [&self.time, &self.source, &self.id, &self.role]
    }

    /// Of an event that the version after `old` is the first to cite. One that came in time can be new too: a late
    /// event joins two sessions, an alias moves it, or a sequence takes other events. So only what is sure counts.
    pub fn was_late(&self, old: &Head, scope: &ScopeReport) -> bool {
        old.status == "confirmed"
            && scope.roles.iter().any(|role| role.name == self.role && role.joins_on_arrival)
            && micros(&self.time).zip(old.window.end.as_deref().and_then(micros)).is_some_and(|(time, end)| time < end)
    }
}

/// Why a version is a retraction: one cause, or all that the scope's rules leave open.
pub(super) fn retracted_because(head: &Head, body: &Body, scope: &ScopeReport) -> Vec<String> {
    if let Some(other) = &body.replaced_by {
        return vec![format!("absorbed by {other}")];
    }
    let has_gap = body.gaps.iter().any(|gap| gap.reason != "max_skipped");
    if scope.asserts_absence && has_gap {
        return vec!["it rests on an absence, and events may be missing from its window".to_owned()];
    }
    let was_open = head.window.end.as_deref().and_then(micros) > micros(&head.emitted_at);
    let others = [
        (scope.asserts_absence && scope.ended && was_open, "the input ended before the absence was proved"),
        (has_gap, "events that it needs, or that would refute it, were given up in a gap"),
    ];
    let others = others.into_iter().filter(|(applies, _)| *applies).map(|(_, cause)| cause.to_owned());
    scope.retracted_when.iter().cloned().chain(others).collect()
}

pub(super) fn between((old, had): &(Head, Body), (new, has): &(Head, Body), scope: &ScopeReport) -> Vec<String> {
    let mut changes = Vec::new();
    if old.status != new.status {
        changes.push(match (old.status.as_str(), new.status.as_str()) {
            (_, "retracted") => match &retracted_because(new, has, scope)[..] {
                [cause] => format!("retracted: {cause}"),
                _ => "retracted: it no longer holds".to_owned(),
            },
            ("retracted", status) => format!("it holds again, as {status}"),
            (_, "final") => "final: the settled watermark passed the allowed lateness".to_owned(),
            (_, "confirmed") => "confirmed: the watermark passed the time at which it was due".to_owned(),
            (before, after) => format!("{before} → {after}"),
        });
    }
    let (late, added): (Vec<_>, Vec<_>) = only_in(has, had).into_iter().partition(|it| it.was_late(old, scope));
    for (verb, events) in [("added late", late), ("added", added), ("no longer cited", only_in(had, has))] {
        changes.extend(events.iter().take(EVENTS_NAMED).map(|it| format!("{verb}: {} {}", it.role, it.id)));
        changes.extend((events.len() > EVENTS_NAMED).then(|| format!("{verb}: {} more", events.len() - EVENTS_NAMED)));
    }
    let (before, after) = (figures(old, had), figures(new, has));
    let moved = before.into_iter().zip(after).filter(|(before, after)| before != after);
    changes.extend(moved.map(|((name, before), (_, after))| format!("{name} {before} → {after}")));
    let reasons = |body: &Body| body.gaps.iter().map(|gap| gap.reason.clone()).collect::<BTreeSet<_>>();
    let (before, after) = (reasons(had), reasons(has));
    changes.extend(after.difference(&before).map(|reason| format!("new gap: {reason}")));
    changes.extend(before.difference(&after).map(|reason| format!("no longer a gap: {reason}")));
    changes.extend(changes.is_empty().then(|| "the fields of its evidence changed".to_owned()));
    changes
}

fn only_in<'a>(these: &'a Body, others: &Body) -> Vec<&'a Citation> {
    let others: BTreeSet<_> = others.evidence.iter().map(Citation::key).collect();
    these.evidence.iter().filter(|it| !others.contains(&it.key())).collect()
}

/// All versions of a correlation have the same ones.
fn figures<'a>(head: &'a Head, body: &'a Body) -> Vec<(&'a str, String)> {
    let counts = head.counts.iter().map(|(role, count)| (role.as_str(), count.to_string()));
    let values = body.values.iter().map(|(name, value)| (name.as_str(), value.get().to_owned()));
    let rest = [
        ("confidence", format!("{:.3}", head.confidence)),
        ("window end", head.window.end.clone().unwrap_or_default()),
    ];
    counts.chain(values).chain(rest).collect()
}
