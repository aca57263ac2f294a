//! The state of a live run's input. It is updated whenever the workers meet, even when there is no tick to report on.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::PartitionId;

use crate::base::clock::now;
use crate::base::threads::lock;
use crate::engine::governor::Lag;

/// A handle through which the leader tells the observer the latest [`InputStatus`].
#[derive(Clone, Default)]
pub(crate) struct InputHealth(Arc<Mutex<Option<InputStatus>>>);

#[derive(Clone)]
pub(super) struct InputStatus {
    pub at: Time,
    pub lags: BTreeMap<PartitionId, Lag>,
    /// Why the input cannot be reached.
    pub outage: Option<String>,
    /// Each source that is a table whose files cannot be read, and why.
    pub stale_tables: Vec<(usize, String)>,
}

impl InputHealth {
    pub fn update(
        &self,
        lags: impl Iterator<Item = (PartitionId, Lag)>,
        outage: Option<String>,
        stale_tables: Vec<(usize, String)>,
    ) {
        *lock(&self.0) = Some(InputStatus { at: now(), lags: lags.collect(), outage, stale_tables });
    }

    pub(super) fn last(&self) -> Option<InputStatus> {
        lock(&self.0).clone()
    }
}
