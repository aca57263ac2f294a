//! An event and an attempt's earlier ones, as the fields of a condition.

use super::Progress;
use crate::condition::{Fields, Item};
use crate::event::{Column, EMPTY_TEXT, Event, is_list, list_items, may_have_lists};

/// What a name reads: the role whose last event has it, or `None` for the event itself, and the column.
pub(crate) type Slot = (Option<usize>, Column);

pub(crate) struct AttemptFields<'a> {
    pub slots: &'a [Slot],
    pub progress: Option<&'a Progress>,
    pub event: Option<&'a Event>,
}

impl AttemptFields<'_> {
    fn event_of(&self, slot: usize) -> Option<&Event> {
        self.slots[slot].0.map_or(self.event, |role| self.progress?.last(role))
    }

    fn bytes(&self, slot: usize) -> &[u8] {
        self.event_of(slot).map_or(&[], |event| event.bytes(self.slots[slot].1))
    }
}

impl Fields for AttemptFields<'_> {
    fn is_empty_text(&self, slot: usize) -> bool {
        self.bytes(slot) == EMPTY_TEXT
    }

    fn is_filled(&self, slot: usize) -> bool {
        is_list(self.bytes(slot))
    }

    fn has_lists(&self) -> bool {
        (0..self.slots.len()).filter_map(|slot| self.event_of(slot)).any(|event| may_have_lists(&event.cells))
    }

    fn items(&self, slot: usize) -> Option<Vec<Item<'_>>> {
        list_items(self.bytes(slot))
    }

    fn text(&self, slot: usize) -> Option<&str> {
        self.event_of(slot)?.get(self.slots[slot].1)
    }
}
