//! The settings of a scope that the runtime applies, whatever its module.

use std::hash::Hash;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::side_inputs::SideInputs;
use super::state::{Spill, Spillable, StateMap, Timers};
use crate::event::{Column, Duration, INFINITY, Time};

/// The first status at which a correlation is emitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Emit {
    /// As soon as it holds.
    Early,
    /// When its window has closed.
    OnClose,
    /// When nothing can change it.
    Final,
}

/// The keys of a scope that the engine applies, whatever its module.
#[derive(Clone, Debug)]
pub struct ScopeOptions {
    /// How long after its due time a correlation can be revised.
    pub allowed_lateness: Duration,
    /// When a correlation is first emitted.
    pub emit: Emit,
    /// For each role, the columns that its evidence shows.
    pub evidence: Vec<Vec<Column>>,
    /// Its broadcast roles, entity context and tables.
    pub side_inputs: SideInputs,
    /// How long before its window the events can be that a correlation depends on.
    pub looks_back: Duration,
    /// Whether the gate may hold events back, test panes and sum events up. No output depends on it.
    pub shortcuts: bool,
    /// Whether the state will be saved.
    pub durable: bool,
    /// Where state goes when memory is short. No output depends on it.
    pub spill: Option<Spill>,
}

impl ScopeOptions {
    /// Results due by this time are final at this settled watermark.
    pub fn settled(&self, watermark: Time) -> Time {
        if watermark == INFINITY { INFINITY } else { watermark.saturating_sub(self.allowed_lateness.micros()) }
    }

    /// The settled watermark at which a result is final.
    pub fn final_at(&self, due: Time) -> Time {
        due.saturating_add(self.allowed_lateness.micros())
    }

    pub(crate) fn new_map<K: Clone + Eq + Hash + Serialize + DeserializeOwned, V: Spillable>(&self) -> StateMap<K, V> {
        StateMap::new(self.spill.as_ref(), self.durable)
    }

    pub(crate) fn new_timers<T: Serialize + DeserializeOwned>(&self) -> Timers<T> {
        Timers::spilling(self.spill.as_ref())
    }
}
