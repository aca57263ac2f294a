//! An event and an attempt's earlier ones, as the fields of a condition.

use super::Progress;
use crate::condition::Fields;
use crate::event::{Column, Event};

/// What a name reads: the role whose last event has it, or `None` for the event itself, and the column.
pub(crate) type Slot = (Option<usize>, Column);

pub(crate) struct View<'a> {
    pub slots: &'a [Slot],
    pub progress: Option<&'a Progress>,
    pub event: Option<&'a Event>,
}

impl Fields for View<'_> {
    fn text(&self, slot: usize) -> Option<&str> {
        let (earlier, column) = self.slots[slot];
        earlier.map_or(self.event, |role| self.progress?.last(role))?.get(column)
    }
}
