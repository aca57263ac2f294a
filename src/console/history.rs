//! One correlation: its versions, what changed each, and when each event became part of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::archive::Archive;
use super::correlations::{Head, MOST_BYTES};
use crate::error::Result;
use crate::health::Stamp;

const MOST_VERSIONS: usize = 200;
/// Of the events that one version adds or drops, so many are named.
const EVENTS_NAMED: usize = 5;

/// Numbers stay text, as a browser would round them.
type Raw = Box<RawValue>;

/// What a version has beside its [`Head`].
#[derive(Deserialize)]
struct Body {
    replaced_by: Option<String>,
    values: BTreeMap<String, Raw>,
    evidence: Vec<Citation>,
}

#[derive(Deserialize)]
struct Citation {
    role: String,
    source: String,
    id: String,
    time: String,
    fields: Option<Raw>,
}

impl Citation {
    fn key(&self) -> [&str; 4] {
        [&self.time, &self.source, &self.id, &self.role]
    }
}

#[derive(Serialize)]
pub(super) struct History {
    /// The oldest first.
    versions: Vec<Version>,
    evidence: Vec<Event>,
    /// Whether they go back to the first.
    complete: bool,
}

#[derive(Serialize)]
struct Version {
    #[serde(flatten)]
    head: Head,
    values: BTreeMap<String, String>,
    replaced_by: Option<String>,
    changes: Vec<String>,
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
    /// Whether the last version cites it.
    cited: bool,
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
    let Some((first, _)) = found.first() else { return Ok(None) };
    let (complete, evidence) = (first.version == 1, evidence(&found));
    let opening = if complete { "first emitted" } else { "the oldest version shown" };
    let changes: Vec<_> =
        [vec![opening.to_owned()]].into_iter().chain(found.windows(2).map(|it| changes(&it[0], &it[1]))).collect();
    let versions = found.into_iter().zip(changes).map(|((head, Body { values, replaced_by, .. }), changes)| {
        let values = values.into_iter().map(|(name, value)| (name, value.get().to_owned())).collect();
        Version { head, values, replaced_by, changes }
    });
    Ok(Some(History { versions: versions.collect(), evidence, complete }))
}

fn evidence(versions: &[(Head, Body)]) -> Vec<Event> {
    let mut events = BTreeMap::new();
    for (place, (head, body)) in (1..).zip(versions) {
        for citation @ Citation { role, source, id, time, fields } in &body.evidence {
            let event = events.entry(citation.key()).or_insert_with(|| Event {
                role: role.clone(),
                source: source.clone(),
                id: id.clone(),
                time: time.clone(),
                fields: fields.as_ref().map(|fields| fields.get().to_owned()),
                version: head.version,
                arrived_by: head.emitted_at.clone(),
                cited: false,
            });
            event.cited = place == versions.len();
        }
    }
    let mut events: Vec<_> = events.into_values().collect();
    events.sort_by_cached_key(|event| Stamp::try_from(event.time.clone()).ok());
    events
}

fn changes((old, had): &(Head, Body), (new, has): &(Head, Body)) -> Vec<String> {
    let mut changes = Vec::new();
    if old.status != new.status {
        changes.push(match (old.status.as_str(), new.status.as_str(), &has.replaced_by) {
            (_, "retracted", Some(other)) => format!("retracted: absorbed by {other}"),
            (_, "retracted", None) => "retracted: it no longer holds".to_owned(),
            ("retracted", status, _) => format!("it holds again, as {status}"),
            (_, "final", _) => "final: the settled watermark passed the allowed lateness".to_owned(),
            (_, "confirmed", _) => "confirmed: the watermark passed the time at which it was due".to_owned(),
            (before, after, _) => format!("{before} → {after}"),
        });
    }
    let added = if old.status == "confirmed" { "added late" } else { "added" };
    for (verb, these, others) in [(added, has, had), ("no longer cited", had, has)] {
        let others: BTreeSet<_> = others.evidence.iter().map(Citation::key).collect();
        let only: Vec<_> = these.evidence.iter().filter(|it| !others.contains(&it.key())).collect();
        changes.extend(only.iter().take(EVENTS_NAMED).map(|it| format!("{verb}: {} {}", it.role, it.id)));
        changes.extend((only.len() > EVENTS_NAMED).then(|| format!("{verb}: {} more", only.len() - EVENTS_NAMED)));
    }
    let (before, after) = (figures(old, had), figures(new, has));
    let moved = before.into_iter().zip(after).filter(|(before, after)| before != after);
    changes.extend(moved.map(|((name, before), (_, after))| format!("{name} {before} → {after}")));
    changes.extend(changes.is_empty().then(|| "the fields of its evidence changed".to_owned()));
    changes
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
