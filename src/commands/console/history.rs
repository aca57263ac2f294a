//! One correlation: its versions, what changed each, and when each event became part of it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;

use super::archive::Archive;
use super::changes::{self, Body, Citation, Gap};
use super::correlations::{Head, MOST_BYTES, micros};
use crate::base::error::Result;
use crate::run::health::ScopeReport;

const MOST_VERSIONS: usize = 200;

#[derive(Serialize)]
pub(super) struct History {
    /// The oldest first.
    versions: Vec<Version>,
    evidence: Vec<Event>,
    /// The roles of which the last version counts more events than it cites.
    cut: Vec<Cut>,
    /// Whether they go back to the first.
    complete: bool,
}

#[derive(Serialize)]
struct Version {
    #[serde(flatten)]
    head: Head,
    values: BTreeMap<String, String>,
    replaced_by: Option<String>,
    gaps: Vec<Gap>,
    idle: Vec<String>,
    changes: Vec<String>,
    /// Of a retraction: its cause, or all that are possible.
    retracted_because: Vec<String>,
}

#[derive(Serialize)]
struct Event {
    role: String,
    source: String,
    id: String,
    time: String,
    fields: Option<String>,
    /// The first version that cites it, and that version's clock. No output has the arrival itself.
    version: u64,
    arrived_by: String,
    /// Whether it is sure to have come after its window had closed.
    late: bool,
    /// Whether the last version cites it.
    cited: bool,
}

#[derive(Serialize)]
struct Cut {
    role: String,
    count: u64,
    cited: u64,
}

pub(super) fn of(archive: &Archive<'_>, scope: usize, id: &str) -> Result<Option<History>> {
    let (start, mut found, mut bytes) = (format!("{{\"id\":\"{id}\","), Vec::<(Head, Body)>::new(), 0);
    archive.search(scope, &start, |line| {
        if line.starts_with(start.as_bytes()) {
            found.extend(serde_json::from_slice(line).ok().zip(serde_json::from_slice(line).ok()));
            bytes += line.len();
        }
        let is_first = found.last().is_some_and(|(head, _)| head.version == 1);
        let is_enough = is_first || found.len() == MOST_VERSIONS || bytes > MOST_BYTES;
        if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    found.reverse();
    let Some(((first, _), last)) = found.first().zip(found.last()) else { return Ok(None) };
    let scope = &archive.report.scopes[scope];
    let (complete, evidence, cut) = (first.version == 1, evidence(&found, scope), cut(last));
    let opening = if complete { "first emitted" } else { "the oldest version shown" };
    let changes = found.windows(2).map(|pair| changes::between(&pair[0], &pair[1], scope));
    let changes: Vec<_> = [vec![opening.to_owned()]].into_iter().chain(changes).collect();
    let versions = found.into_iter().zip(changes).map(|((head, body), changes)| {
        let because = (head.status == "retracted").then(|| changes::retracted_because(&head, &body, scope));
        let Body { values, replaced_by, gaps, idle, .. } = body;
        let values = values.into_iter().map(|(name, value)| (name, value.get().to_owned())).collect();
        Version { head, values, replaced_by, gaps, idle, changes, retracted_because: because.unwrap_or_default() }
    });
    Ok(Some(History { versions: versions.collect(), evidence, cut, complete }))
}

fn evidence(versions: &[(Head, Body)], scope: &ScopeReport) -> Vec<Event> {
    let mut events = BTreeMap::new();
    for (place, (head, body)) in versions.iter().enumerate() {
        for citation @ Citation { role, source, id, time, fields } in &body.evidence {
            let event = events.entry(citation.key()).or_insert_with(|| Event {
                role: role.clone(),
                source: source.clone(),
                id: id.clone(),
                time: time.clone(),
                fields: fields.as_ref().map(|fields| fields.get().to_owned()),
                version: head.version,
                arrived_by: head.emitted_at.clone(),
                late: versions[..place].last().is_some_and(|(old, _)| citation.was_late(old, scope)),
                cited: false,
            });
            event.cited = place + 1 == versions.len();
        }
    }
    let mut events: Vec<_> = events.into_values().collect();
    events.sort_by_cached_key(|event| micros(&event.time));
    events
}

fn cut((head, body): &(Head, Body)) -> Vec<Cut> {
    let roles = head.counts.iter().map(|(role, count)| {
        let cited = body.evidence.iter().filter(|citation| citation.role == *role).count() as u64;
        Cut { role: role.clone(), count: count.as_u64().unwrap_or(0), cited }
    });
    roles.filter(|role| role.cited < role.count).collect()
}
