//! A record of a `dlq` output, read back.

use crate::base::error::Result;
use crate::base::text::{counted, warn};
use crate::io::store::{Store, Stored};
use crate::plan::Plan;
use crate::record::DlqEntry;

pub(crate) const INGEST: &str = "dlq.ingest";
pub(super) const RESOLUTION: &str = "dlq.resolution";
pub(super) const SHED: &str = "dlq.shed";
const OVERSIZED: &str = "dlq.output";
pub(super) const OUTPUTS: [&str; 5] = [INGEST, RESOLUTION, "dlq.late", SHED, OVERSIZED];

/// Calls `each` with the output's entries; with a `plan`, only those of its pipeline and generation.
pub(crate) fn scan_entries(
    store: &Store,
    output: &str,
    plan: Option<&Plan>,
    mut each: impl FnMut(DlqEntry, &Stored<'_>) -> Result<()>,
) -> Result<()> {
    // What was shed, and notices of oversized records, do not say their generation.
    let is_own = |entry: &DlqEntry, plan: &Plan| {
        entry.pipeline.as_ref() == Some(&plan.name)
            && (entry.generation.unwrap_or(1) == plan.generation() || [SHED, OVERSIZED].contains(&output))
    };
    let mut unreadable = 0;
    store.scan(output, |stored| {
        match serde_json::from_slice::<DlqEntry>(stored.value).ok().filter(|entry| entry.pipeline.is_some()) {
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
    pub fn passes(&self, entry: &DlqEntry) -> bool {
        self.source.as_ref().is_none_or(|source| *source == entry.source)
            && (self.scope.is_none() || self.scope == entry.scope)
            && self.reason.as_ref().is_none_or(|reason| reason == entry.reason())
    }
}
