//! A record of a `dlq` output, read back.

use base64::Engine;
use corrflow_dataflows::Offset;
use serde::Deserialize;

use crate::base::error::Result;
use crate::base::text::{counted, warn};
use crate::io::store::{Store, Stored};
use crate::plan::Plan;

pub(crate) const INGEST: &str = "dlq.ingest";
pub(super) const RESOLUTION: &str = "dlq.resolution";
pub(super) const SHED: &str = "dlq.shed";
const OVERSIZED: &str = "dlq.output";
pub(super) const OUTPUTS: [&str; 5] = [INGEST, RESOLUTION, "dlq.late", SHED, OVERSIZED];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pipeline: Option<String>,
    generation: Option<u32>,
    pub scope: Option<String>,
    pub source: String,
    pub partition: u32,
    pub offset: u64,
    item: Option<u16>,
    reason: Option<String>,
    pub message: Option<String>,
    pub raw: String,
    raw_base64: Option<String>,
    pub truncated: bool,
}

impl Entry {
    /// Calls `each` with the output's entries; with a `plan`, only those of its pipeline and generation.
    pub fn scan(
        store: &Store,
        output: &str,
        plan: Option<&Plan>,
        mut each: impl FnMut(Self, &Stored<'_>) -> Result<()>,
    ) -> Result<()> {
        // What was shed, and notices of oversized records, do not say their generation.
        let is_own = |entry: &Self, plan: &Plan| {
            entry.pipeline.as_ref() == Some(&plan.name)
                && (entry.generation.unwrap_or(1) == plan.generation() || [SHED, OVERSIZED].contains(&output))
        };
        let mut unreadable = 0;
        store.scan(output, |stored| {
            match serde_json::from_slice::<Self>(stored.value).ok().filter(|entry| entry.pipeline.is_some()) {
                Some(entry) if plan.is_none_or(|plan| is_own(&entry, plan)) => return each(entry, &stored),
                Some(_) => {}
                None => unreadable += 1,
            }
            Ok(())
        })?;
        if unreadable > 0 {
            warn(format_args!("{output} has {} that corrflow did not write; skipped", counted(unreadable, "record")));
        }
        Ok(())
    }

    pub fn place(&self) -> Offset {
        Offset { offset: self.offset, item: self.item }
    }

    /// Only a late record has none of its own.
    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or("late")
    }

    /// The record's exact bytes.
    pub fn bytes(&self) -> Vec<u8> {
        let exact = self.raw_base64.as_ref().and_then(|text| base64::prelude::BASE64_STANDARD.decode(text).ok());
        exact.unwrap_or_else(|| self.raw.clone().into_bytes())
    }
}

/// Tells an entry from all others, also from a later one about the same record.
pub(super) fn entry_id(output: &str, Stored { place: (partition, offset), value, .. }: &Stored<'_>) -> u128 {
    hash(&[output.as_bytes(), &partition.to_le_bytes(), &offset.to_le_bytes(), value])
}

pub(super) fn hash(parts: &[&[u8]]) -> u128 {
    let hash = parts.iter().fold(&mut blake3::Hasher::new(), |hasher, part| hasher.update(part)).finalize();
    hash.as_bytes()[..16].iter().fold(0, |hash, byte| hash << 8 | u128::from(*byte))
}

#[derive(clap::Args)]
pub(super) struct Filter {
    /// Only records of this source
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Only records that this scope set aside
    #[arg(long, value_name = "NAME")]
    scope: Option<String>,
    /// Only records with this reason, such as bad_time, no_key or late
    #[arg(long)]
    reason: Option<String>,
}

impl Filter {
    pub fn passes(&self, entry: &Entry) -> bool {
        self.source.as_ref().is_none_or(|source| *source == entry.source)
            && (self.scope.is_none() || self.scope == entry.scope)
            && self.reason.as_ref().is_none_or(|reason| reason == entry.reason())
    }
}
