//! The settings of a scope that the runtime applies, whatever its module.

use std::hash::Hash;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::side_inputs::SideInputs;
use super::state::{Spill, Spillable, StateMap, Timers};
use crate::event::{Column, Duration, INFINITY, Time};
use crate::module::{Declaration, Tally};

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

/// What other scopes and insights read of a scope with a rolling window. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Onsets {
    /// It has no reader, or no rolling window.
    Unread,
    /// Each burst as it was at its first hit.
    Once,
    /// The same again at each later hit.
    AtEveryHit,
}

/// How one scope is run.
#[derive(Clone, Debug)]
pub struct ScopeOptions {
    /// How long after its due time a correlation can be revised.
    pub allowed_lateness: Duration,
    /// When a correlation is first emitted.
    pub emit: Emit,
    /// What its readers get of its bursts.
    pub onsets: Onsets,
    /// For each role, the columns that its evidence shows.
    pub evidence: Vec<Vec<Column>>,
    /// Its broadcast roles, entity context and tables.
    pub side_inputs: SideInputs,
    /// How far before its window a correlation can depend on events.
    pub looks_back: Duration,
    /// Whether the windower may hold events back, test panes and summarize events. Tests turn it off to check that no
    /// output depends on it.
    pub shortcuts: bool,
    /// Whether the state will be saved.
    pub durable: bool,
    /// Where state goes when memory is short. No output depends on it.
    pub spill: Option<Spill>,
}

impl ScopeOptions {
    /// When a correlation first goes to anyone. The readers of a burst cannot wait until it is final.
    pub(crate) fn earliest_emit(&self) -> Emit {
        if self.emit == Emit::Final && self.onsets != Onsets::Unread { Emit::OnClose } else { self.emit }
    }

    /// Results due by this time are final at this settled watermark.
    pub fn settled(&self, watermark: Time) -> Time {
        if watermark == INFINITY { INFINITY } else { watermark.saturating_sub(self.allowed_lateness.micros()) }
    }

    /// The settled watermark at which a result is final.
    pub fn final_at(&self, due: Time) -> Time {
        due.saturating_add(self.allowed_lateness.micros())
    }

    /// As much of a module's candidate test as the windower can apply to an entity's own events.
    pub(crate) fn candidate_test(&self, declaration: &Declaration) -> Tally {
        // A window that is no candidate is still part of later ones' history.
        let least = if declaration.history.is_none() { declaration.least } else { Tally::default() };
        let broadcasts = self.side_inputs.broadcasts.iter();
        broadcasts.fold(least, |least, broadcast| Tally { roles: least.roles.without(broadcast.roles), events: 0 })
    }

    pub(crate) fn new_map<K: Clone + Eq + Hash + Serialize + DeserializeOwned, V: Spillable>(&self) -> StateMap<K, V> {
        StateMap::new(self.spill.as_ref(), self.durable)
    }

    pub(crate) fn new_timers<T: Serialize + DeserializeOwned>(&self) -> Timers<T> {
        Timers::spilling(self.spill.as_ref())
    }
}
