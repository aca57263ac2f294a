//! Which `dlq` entries have been fed in again, according to the retry logs.

use std::collections::HashSet;

use super::entry::{DlqEntry, hash};
use crate::base::error::Result;
use crate::io::read_back::OutputLocation;
use crate::record::Retry;

#[derive(Default)]
pub(super) struct Fed {
    /// The ids of the entries.
    pub entries: HashSet<u128>,
    /// The records that were fed to single scopes.
    for_one_scope: HashSet<u128>,
}

impl Fed {
    pub fn read(location: &OutputLocation, logs: &[String]) -> Result<Self> {
        let mut fed = Self::default();
        for log in logs {
            location.scan(log, |stored| {
                if let Some(Retry { entry, source, partition, offset, scope, .. }) = Retry::read(stored.value)? {
                    fed.entries.extend(u128::from_str_radix(&entry, 16).ok());
                    fed.for_one_scope.extend(scope.map(|_| record_id(&source, partition, offset)));
                }
                Ok(())
            })?;
        }
        Ok(fed)
    }

    /// Whether feeding the entry would give some scopes its record twice. That is so if the record was fed to a single
    /// scope and that copy was quarantined, since an entry of `dlq.ingest` goes to all scopes.
    pub fn would_repeat(&self, entry: &DlqEntry) -> bool {
        entry.scope.is_none()
            && self.for_one_scope.contains(&record_id(
                &entry.origin.source,
                entry.origin.partition,
                entry.origin.place().packed(),
            ))
    }
}

fn record_id(source: &str, partition: u32, offset: u64) -> u128 {
    hash(&[&partition.to_le_bytes(), &offset.to_le_bytes(), source.as_bytes()])
}
