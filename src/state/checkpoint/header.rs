//! A checkpoint's header: everything besides its segments and rows. It is JSON, and refers to sources and scopes by
//! name, so that they can be reordered.

use corrflow_dataflows::runtime::{PoolView, WatermarkPair};
use corrflow_dataflows::{Key, Tick, Time};
use serde::{Deserialize, Serialize, Serializer};

use crate::base::error::{Error, Result};
use crate::engine::governor::{GovernedScope, GovernorState, IdMeter};
use crate::engine::{RunState, SourceState, StoredLayout};
use crate::io::sinks::Positions;
use crate::plan::{Plan, ScopeId, SourceFingerprints, Step};
use crate::record::{Counts, ScopeCounts, SourceCounts};

/// The version of the header, the database's keys, and the segments and rows under them.
const FORMAT: u32 = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    format: u32,
    pub fingerprint: String,
    pub next: Tick,
    pub begun: bool,
    /// Whether its last tick was recovered from a manifest of format 1.
    #[serde(default)]
    after_format_1: bool,
    /// False if it is of a release that did not count events by role.
    #[serde(default)]
    pub counts_roles: bool,
    pub sources: Vec<SavedSource>,
    pub scopes: Vec<SavedScope>,
    #[serde(default)]
    pub insights: Vec<SavedInsight>,
    /// The name and fingerprint of each class that is resolved.
    #[serde(default)]
    pub classes: Vec<(String, String)>,
    /// The step of overload, and the last tick that had input.
    #[serde(default)]
    pub step: Step,
    pub last_tick: Option<Tick>,
    pub replay: Option<SavedReplay>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub layouts: Vec<SavedLayout>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rules_read: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSource {
    pub name: String,
    pub fingerprints: SourceFingerprints,
    #[serde(rename = "standing")]
    pub state: SourceState,
    pub counts: SourceCounts,
    #[serde(default)]
    pub ids: IdMeter,
    /// For a use of a table: the source that reads for it, and the name of its rows if they are shared. Earlier releases
    /// stored neither, as each use was read alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reader: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<Key>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedScope {
    #[serde(rename = "name")]
    pub id: ScopeId,
    pub fingerprint: String,
    watermark: Time,
    /// Format 1 has no settled watermark, as its one watermark did the work of both.
    settled: Option<Time>,
    /// Most scopes of a rule library have nothing to store in this and the next.
    #[serde(serialize_with = "counts_in_short")]
    pub counts: ScopeCounts,
    #[serde(default, skip_serializing_if = "GovernedScope::is_default")]
    pub governed: GovernedScope,
}

/// A count that is left out reads as zero.
fn counts_in_short<S: Serializer>(counts: &ScopeCounts, serializer: S) -> Result<S::Ok, S::Error> {
    match *counts == (ScopeCounts { offered: counts.offered, ..ScopeCounts::default() }) {
        true => serializer.collect_map([("offered", counts.offered)]),
        false => counts.serialize(serializer),
    }
}

impl SavedScope {
    pub fn reached(&self) -> WatermarkPair {
        WatermarkPair { watermark: self.watermark, settled: self.settled.unwrap_or(self.watermark) }
    }
}

/// What some events that a pool has stored are to each of the scopes that had them.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedLayout {
    pub number: u32,
    pub scopes: Vec<(ScopeId, PoolView)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedInsight {
    pub name: String,
    pub fingerprint: String,
    pub versions: [u64; 4],
}

/// What a replay needs in place of manifests: with these settings, its ticks follow from its files.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedReplay {
    pub tick_micros: i64,
    pub batch: bool,
    /// The patterns of `--scope`.
    #[serde(default)]
    pub picks: Vec<String>,
    #[serde(rename = "lengths")]
    pub positions: Positions,
    /// The replay has finished, and nothing can be added to it.
    pub sealed: bool,
}

impl Header {
    pub fn new(plan: &Plan, run_state: RunState, counts: &Counts, replay: Option<SavedReplay>) -> Self {
        let GovernorState { step, last_tick, scopes: governed, ids } = run_state.governor;
        let sources = plan.sources.iter().zip(run_state.sources).zip(counts.sources.iter().cloned().zip(ids));
        let sources = sources.zip(run_state.uses).map(|(((source, state), (counts, ids)), shared)| SavedSource {
            name: source.name.clone(),
            fingerprints: source.fingerprints.clone(),
            state,
            counts,
            ids,
            reader: source.table_use.as_ref().map(|_| plan.sources[shared.reader].name.clone()),
            store: shared.store,
        });
        let scopes = counts.of_scopes(plan).zip(run_state.watermarks).zip(governed);
        let scopes = scopes.map(|(((scope, counts), reached), governed)| SavedScope {
            id: scope.id(),
            fingerprint: scope.fingerprint.clone(),
            watermark: reached.watermark,
            settled: Some(reached.settled),
            counts: counts.clone(),
            governed,
        });
        let insights = plan.insights.iter().zip(&counts.insights).map(|(insight, versions)| SavedInsight {
            name: insight.name.clone(),
            fingerprint: insight.fingerprint.clone(),
            versions: *versions,
        });
        let layouts = run_state.layouts.into_iter().map(|StoredLayout { number, members }| SavedLayout {
            number,
            scopes: members.into_iter().map(|member| (plan.scopes[member.scope].id(), member.view)).collect(),
        });
        Self {
            format: FORMAT,
            fingerprint: plan.fingerprint.clone(),
            next: run_state.next,
            begun: run_state.begun,
            after_format_1: run_state.follows_format_1,
            counts_roles: true,
            sources: sources.collect(),
            scopes: scopes.collect(),
            insights: insights.collect(),
            classes: plan.classes.iter().map(|class| (class.name.clone(), class.fingerprint.clone())).collect(),
            step,
            last_tick: Some(last_tick),
            replay,
            layouts: layouts.collect(),
            rules_read: run_state.rules_read,
        }
    }

    /// Whether its last tick was run by the rules of format 1.
    pub fn follows_format_1(&self) -> bool {
        self.begun && (self.format == 1 || self.after_format_1)
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        crate::base::versioned::read("the checkpoint", FORMAT, bytes)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(Error::failed)
    }
}
