//! All that is known about a run at one moment, from which its report and its diagnoses are made.

use std::collections::BTreeMap;

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::PartitionId;

use super::input::InputStatus;
use super::{Mode, Phase, RoundStats};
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
    pub input: Option<InputStatus>,
    /// Records a second.
    pub rates: Option<BTreeMap<PartitionId, f64>>,
    /// Of the files in the output folder, if there is one.
    pub lengths: Option<&'a Positions>,
}
