//! All that is known about a run at one moment, from which its report and its diagnoses are made.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::PartitionId;

use super::stats::Slowest;
use super::{Mode, Phase, RoundStats};
use crate::base::clock::now;
use crate::base::threads::lock;
use crate::engine::governor::Lag;
use crate::engine::input::Spellings;
use crate::io::sinks::Positions;
use crate::plan::Plan;
use crate::record::Counts;

pub(super) struct Observation<'a> {
    pub plan: &'a Plan,
    pub spellings: &'a Spellings,
    pub mode: Mode,
    pub phase: Phase,
    /// By the wall clock: when the run began, and for how long it has read nothing.
    pub started: Time,
    pub quiet: Time,
    pub totals: &'a Counts,
    /// The counts that most diagnoses go by: those of the last periods in a live run, and the totals in a replay.
    pub recent: &'a Counts,
    pub stats: &'a RoundStats,
    /// One for each scope.
    pub holders: Vec<Slowest>,
    pub input: Option<InputStatus>,
    /// Records a second.
    pub rates: Option<BTreeMap<PartitionId, f64>>,
    /// Of the files in the output folder, if there is one.
    pub lengths: Option<&'a Positions>,
}

/// A handle through which the leader tells the observer the latest [`InputStatus`].
#[derive(Clone, Default)]
pub(crate) struct InputHealth(Arc<Mutex<Option<InputStatus>>>);

/// The state of a live run's input. It is updated whenever the workers meet, even when there is no tick to report on.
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
