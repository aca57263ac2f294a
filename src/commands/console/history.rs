//! One correlation: its versions, what changed each, and when each event became part of it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use serde::Serialize;

use super::archive::Archive;
use super::changes;
use super::correlations::{Head, MOST_BYTES};
use super::stored::Wanted;
use crate::base::error::Result;
use crate::plan::Rule;
use crate::record::{Correlation, Gap, Instant, plain_json};
use crate::run::health::ScopeReport;

const MOST_VERSIONS: usize = 200;

#[derive(Serialize)]
pub(super) struct History {
    /// What the scope says about itself now.
    rule: Option<Arc<Rule>>,
    /// The oldest first.
    versions: Vec<Version>,
    evidence: Vec<Event>,
    /// The roles of which the last version counts more events than it cites.
    cut: Vec<Cut>,
    /// Whether the versions go back to the first.
    complete: bool,
}

#[derive(Serialize)]
struct Version {
    #[serde(flatten)]
    head: Head,
    /// The numbers are text, because a browser would round them.
    values: BTreeMap<String, String>,
    replaced_by: Option<String>,
    gaps: Vec<Gap>,
    idle: Vec<String>,
    changes: Vec<String>,
    /// For a retraction, its cause or all that are possible.
    retracted_because: Vec<String>,
}

#[derive(Serialize)]
struct Event {
    role: String,
    source: String,
    id: String,
    time: Instant,
    /// JSON as text, for the same reason as the values.
    fields: Option<String>,
    /// The first version that cites it.
    version: u64,
    /// The clock of that version. No output has the arrival itself.
    arrived_by: Instant,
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
    let (mut found, mut bytes) = (Vec::<Correlation>::new(), 0);
    archive.search(scope, &Wanted::id(id), |stored| {
        found.extend(stored.record());
        bytes += stored.bytes();
        let is_first = found.last().is_some_and(|oldest| oldest.version == 1);
        let is_enough = is_first || found.len() == MOST_VERSIONS || bytes > MOST_BYTES;
        if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    found.reverse();
    let Some((first, last)) = found.first().zip(found.last()) else { return Ok(None) };
    let scope = &archive.report.scopes[scope];
    let (complete, evidence, cut) = (first.version == 1, evidence(&found, scope), cut(last));
    let opening = if complete { "first emitted" } else { "the oldest version shown" };
    let changes = found.windows(2).map(|pair| changes::between(&pair[0], &pair[1], scope));
    let changes = [vec![opening.to_owned()]].into_iter().chain(changes);
    let versions = found.iter().zip(changes).map(|(version, changes)| Version {
        head: Head::from(version),
        values: version.values.iter().map(|(name, value)| (name.to_owned(), value.to_string())).collect(),
        replaced_by: version.replaced_by.clone(),
        gaps: version.gaps.clone(),
        idle: version.idle.clone(),
        changes,
        retracted_because: if version.stands() { Vec::new() } else { changes::retracted_because(version, scope) },
    });
    Ok(Some(History { rule: scope.rule.clone(), versions: versions.collect(), evidence, cut, complete }))
}

/// Every event that any of the versions cites, by time.
fn evidence(versions: &[Correlation], scope: &ScopeReport) -> Vec<Event> {
    let mut events = BTreeMap::new();
    for (place, version) in versions.iter().enumerate() {
        for cited in &version.evidence {
            let event = events.entry(changes::key(cited)).or_insert_with(|| Event {
                role: cited.role.clone(),
                source: cited.source.clone(),
                id: cited.id.clone(),
                time: cited.time,
                fields: cited.fields.as_ref().map(plain_json),
                version: version.version,
                arrived_by: version.emitted_at,
                late: versions[..place].last().is_some_and(|old| changes::was_late(cited, old, scope)),
                cited: false,
            });
            event.cited = place + 1 == versions.len();
        }
    }
    events.into_values().collect()
}

fn cut(version: &Correlation) -> Vec<Cut> {
    let roles = version.counts.iter().map(|(role, count)| {
        let cited = version.evidence.iter().filter(|event| event.role == role).count() as u64;
        Cut { role: role.to_owned(), count: *count, cited }
    });
    roles.filter(|role| role.cited < role.count).collect()
}
