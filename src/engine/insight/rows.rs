//! How insights are stored in checkpoints: as rows of JSON, each under its insight's id.

use corrflow_dataflows::runtime::{Placement, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Error, Result};
use crate::record::shard_of_insight;

/// `None` deletes the row.
pub(super) fn save_row(id: String, row: Option<&impl Serialize>, store: &mut dyn Store) -> Result<()> {
    match row {
        Some(row) => store.put(id.into_bytes(), serde_json::to_vec(row).map_err(Error::failed)?),
        None => store.delete(id.into_bytes()),
    }
    Ok(())
}

pub(super) fn read_row<T: DeserializeOwned>(row: &[u8]) -> Result<T> {
    serde_json::from_slice(row).map_err(|cause| Error::Failed(format!("a stored insight cannot be read: {cause}")))
}

/// Whether the insight with this id belongs to `worker`.
pub(super) fn owns(id: &str, placement: &Placement, worker: usize) -> bool {
    shard_of_insight(id).is_some_and(|shard| placement.worker(shard) == worker)
}
