//! What a checkpoint says besides its segments and rows. It is JSON, and files everything by name.

use corrflow_dataflows::{Tick, Time};
use serde::{Deserialize, Serialize};

use crate::engine::{SourceStanding, Standing};
use crate::error::{Error, Result};
use crate::output::{Counts, Lengths, ScopeCounts, SourceCounts};
use crate::plan::{Plan, SourceFingerprints};

/// The version of the header, the database's keys, and the segments and rows under them.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    format: u32,
    pub fingerprint: String,
    pub next: Tick,
    pub begun: bool,
    pub sources: Vec<SavedSource>,
    pub scopes: Vec<SavedScope>,
    #[serde(default)]
    pub insights: Vec<SavedInsight>,
    /// The name and fingerprint of each class that is resolved.
    #[serde(default)]
    pub classes: Vec<(String, String)>,
    pub replay: Option<SavedReplay>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSource {
    pub name: String,
    pub fingerprints: SourceFingerprints,
    pub standing: SourceStanding,
    pub counts: SourceCounts,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedScope {
    pub name: String,
    pub fingerprint: String,
    pub watermark: Time,
    pub counts: ScopeCounts,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedInsight {
    pub name: String,
    pub fingerprint: String,
    pub versions: [u64; 4],
}

/// A replay has no manifests: its ticks follow from the files and these.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedReplay {
    pub tick_micros: i64,
    pub batch: bool,
    pub lengths: Lengths,
    /// The replay has finished, and nothing can be added to it.
    pub sealed: bool,
}

impl Header {
    pub fn new(plan: &Plan, standing: Standing, counts: &Counts) -> Self {
        let sources =
            plan.sources.iter().zip(standing.sources).zip(&counts.sources).map(|((source, standing), counts)| {
                let (name, fingerprints) = (source.name.clone(), source.fingerprints.clone());
                SavedSource { name, fingerprints, standing, counts: counts.clone() }
            });
        let scopes =
            plan.scopes.iter().zip(standing.watermarks).zip(&counts.scopes).map(|((scope, watermark), counts)| {
                let (name, fingerprint) = (scope.name.clone(), scope.fingerprint.clone());
                SavedScope { name, fingerprint, watermark, counts: counts.clone() }
            });
        let insights = plan.insights.iter().zip(&counts.insights).map(|(insight, versions)| SavedInsight {
            name: insight.name.clone(),
            fingerprint: insight.fingerprint.clone(),
            versions: *versions,
        });
        Self {
            format: FORMAT,
            fingerprint: plan.fingerprint.clone(),
            next: standing.next,
            begun: standing.begun,
            sources: sources.collect(),
            scopes: scopes.collect(),
            insights: insights.collect(),
            classes: plan.classes.iter().map(|class| (class.name.clone(), class.fingerprint.clone())).collect(),
            replay: None,
        }
    }

    pub fn for_replay(self, tick_micros: i64, batch: bool, lengths: Lengths, sealed: bool) -> Self {
        Self { replay: Some(SavedReplay { tick_micros, batch, lengths, sealed }), ..self }
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        crate::versioned::read("the checkpoint", FORMAT, bytes)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(Error::failed)
    }
}
