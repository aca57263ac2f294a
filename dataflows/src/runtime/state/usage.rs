//! A scope's state in logical bytes: a formula over what it retains, and so the same for any workers and any machine.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::tables::drop_through;
use crate::event::{PackedEvent, Sign, Time};
use crate::window::Window;

/// The cost of one record beyond its text.
pub(crate) const RECORD_OVERHEAD: u64 = 96;
/// The cost of an entity's folded events, in a global window or a session.
pub(crate) const FOLDED_ENTITY_BYTES: u64 = 512;
/// The cost of one span of an entity's history, for each role.
pub(crate) const SPAN_BYTES: u64 = 160;

/// The most that one event's values can cost once they are remembered. A list can have very many.
pub(crate) const MOST_SIGHTED_BYTES: u64 = 1 << 24;

/// Logical bytes, by category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Usage {
    /// Events in windows that are not final.
    pub windows: u64,
    /// Entity context.
    pub context: u64,
    /// Entities' histories, and the values that they have had.
    pub baselines: u64,
    /// Broadcast events and tables, counted once.
    pub broadcast: u64,
    /// Its share of its sources' event ids.
    pub dedup: u64,
}

impl Usage {
    /// Each category's name and size.
    pub fn categories(self) -> [(&'static str, u64); 5] {
        let Self { windows, context, baselines, broadcast, dedup } = self;
        [
            ("windows", windows),
            ("context", context),
            ("baselines", baselines),
            ("broadcast", broadcast),
            ("dedup", dedup),
        ]
    }

    /// The sum of the categories.
    pub fn total(self) -> u64 {
        self.categories().iter().map(|(_, bytes)| bytes).sum()
    }

    /// What counts against a budget. Ids do not: they are the source's, and no shedding of events would free them.
    pub fn budgeted(self) -> u64 {
        self.total() - self.dedup
    }

    /// Combines each category with that of `other`.
    #[must_use]
    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            windows: combine(self.windows, other.windows),
            context: combine(self.context, other.context),
            baselines: combine(self.baselines, other.baselines),
            broadcast: combine(self.broadcast, other.broadcast),
            dedup: combine(self.dedup, other.dedup),
        }
    }
}

/// An event's size leaves out its entity, so that an alias which moves it changes nothing.
pub(crate) fn event_bytes(cell_bytes: usize) -> u64 {
    RECORD_OVERHEAD + cell_bytes as u64
}

/// The size of the events that one worker retains, by time slice.
pub(crate) struct UsageMeter {
    /// The slice of the last event, and what has been added to it since that slice was looked up.
    current: (Window, i64),
    /// By the slice's end.
    slices: BTreeMap<Time, i64>,
}

impl UsageMeter {
    pub fn new() -> Self {
        Self { current: (Window { start: 0, end: 0 }, 0), slices: BTreeMap::new() }
    }

    #[inline]
    pub fn count(&mut self, event: PackedEvent<'_>, slice_of: impl FnOnce(Time) -> Option<Window>) {
        let bytes = event_bytes(event.cells().len()).cast_signed();
        self.add(event.time(), if event.sign() == Sign::Add { bytes } else { -bytes }, slice_of);
    }

    #[inline]
    pub fn add(&mut self, time: Time, bytes: i64, slice_of: impl FnOnce(Time) -> Option<Window>) {
        if !self.current.0.holds(time) {
            self.settle();
            let Some(slice) = slice_of(time) else { return };
            self.current.0 = slice;
        }
        self.current.1 += bytes;
    }

    fn settle(&mut self) {
        if self.current.1 != 0 {
            *self.slices.entry(self.current.0.end).or_default() += std::mem::take(&mut self.current.1);
        }
    }

    pub fn expire(&mut self, horizon: Time) {
        self.settle();
        drop_through(&mut self.slices, horizon);
    }

    pub fn is_empty(&self) -> bool {
        self.current.1 == 0 && self.slices.is_empty()
    }

    /// The size of the slices that end after `horizon`.
    pub fn bytes_after(&self, horizon: Time) -> i64 {
        let current = if self.current.0.end > horizon { self.current.1 } else { 0 };
        current + self.slices.iter().filter(|(end, _)| **end > horizon).map(|(_, bytes)| bytes).sum::<i64>()
    }

    /// It is negative if an event that was shed is withdrawn as well.
    pub fn bytes(&self) -> i64 {
        self.current.1 + self.slices.values().sum::<i64>()
    }
}
