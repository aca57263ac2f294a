//! The entries of the `dlq` outputs, read back into the fields that they have in common.

use serde_json::from_slice;

use crate::base::error::Result;
use crate::base::log::warn;
use crate::base::text::counted;
use crate::io::broker::StoredRecord;
use crate::io::read_back::OutputLocation;
use crate::plan::Plan;
use crate::record::{
    Deployment, Instant, Origin, Oversize, Quarantined, RawText, Shed, ShedItem, TooLate, Unresolved, name_of,
};

pub(crate) const INGEST: &str = "dlq.ingest";
pub(super) const RESOLUTION: &str = "dlq.resolution";
const LATE: &str = "dlq.late";
pub(super) const SHED: &str = "dlq.shed";
const OVERSIZED: &str = "dlq.output";
pub(super) const OUTPUTS: [&str; 5] = [INGEST, RESOLUTION, LATE, SHED, OVERSIZED];

/// A record of any `dlq` output. What its output does not have is empty.
#[derive(Default)]
pub(crate) struct DlqEntry {
    deployment: Deployment,
    pub scope: Option<String>,
    pub origin: Origin,
    pub reason: String,
    pub message: Option<String>,
    pub text: RawText,
    /// For an event that came too late.
    pub watermark: Option<Instant>,
}

impl DlqEntry {
    fn read(output: &str, json: &[u8]) -> serde_json::Result<Self> {
        let of = |pipeline| Self { deployment: Deployment { pipeline, generation: None }, ..Self::default() };
        Ok(match output {
            INGEST => {
                let Quarantined { deployment, origin, reason, message, text } = from_slice(json)?;
                let (reason, message) = (reason.name().to_owned(), Some(message));
                Self { deployment, scope: None, origin, reason, message, text, watermark: None }
            }
            RESOLUTION => {
                let Unresolved { deployment, scope, origin, reason, message, text, .. } = from_slice(json)?;
                Self { deployment, scope, origin, reason, message, text, watermark: None }
            }
            LATE => {
                let TooLate { deployment, scope, origin, text, watermark, .. } = from_slice(json)?;
                let reason = "late".to_owned();
                Self { deployment, scope: Some(scope), origin, reason, message: None, text, watermark }
            }
            SHED => {
                let Shed { pipeline, scope, reason, item, .. } = from_slice(json)?;
                let origin = match item {
                    ShedItem::Event { source, partition, offset, item, .. } => {
                        Origin { source, partition, offset, item }
                    }
                    ShedItem::Offsets { source, .. } => Origin { source, ..Origin::default() },
                    ShedItem::Correlation { .. } => Origin::default(),
                };
                Self { scope: Some(scope), origin, reason: name_of(reason), ..of(pipeline) }
            }
            _ => {
                let Oversize { pipeline, reason, record, .. } = from_slice(json)?;
                let (partition, offset) = (record.partition.unwrap_or(0), record.offset.unwrap_or(0));
                let origin = Origin { source: record.source.unwrap_or_default(), partition, offset, item: None };
                Self { scope: record.scope, origin, reason, ..of(pipeline) }
            }
        })
    }
}

/// Calls `each` with the output's entries. With a `plan`, it leaves out those of other pipelines and generations.
pub(crate) fn scan_entries(
    location: &OutputLocation,
    output: &str,
    plan: Option<&Plan>,
    mut each: impl FnMut(DlqEntry, &StoredRecord<'_>) -> Result<()>,
) -> Result<()> {
    let tells_generation = ![SHED, OVERSIZED].contains(&output);
    let is_own = |Deployment { pipeline, generation }: &Deployment, plan: &Plan| {
        *pipeline == plan.name && (!tells_generation || generation.unwrap_or(1) == plan.generation())
    };
    let mut unreadable = 0;
    location.scan(output, |stored| {
        match DlqEntry::read(output, stored.value) {
            Ok(entry) if plan.is_none_or(|plan| is_own(&entry.deployment, plan)) => return each(entry, &stored),
            Ok(_) => {}
            Err(_) => unreadable += 1,
        }
        Ok(())
    })?;
    if unreadable > 0 {
        warn(format_args!("{output} has {} that corrflow did not write; skipped", counted(unreadable, "record")));
    }
    Ok(())
}

/// The id by which the retry log names an entry. A later entry about the same input record has another.
pub(super) fn entry_id(
    output: &str,
    StoredRecord { place: (partition, offset), value, .. }: &StoredRecord<'_>,
) -> u128 {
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
        self.source.as_ref().is_none_or(|source| *source == entry.origin.source)
            && (self.scope.is_none() || self.scope == entry.scope)
            && self.reason.as_ref().is_none_or(|reason| reason == entry.reason.as_str())
    }
}
