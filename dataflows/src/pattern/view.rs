//! An event and an attempt's earlier ones, as the fields of a condition.

use super::Progress;
use crate::condition::{Fields, Item};
use crate::event::{Column, Event};
use crate::list::{self, is_list};
use crate::packed::EMPTY_TEXT;

/// What a name reads: the role whose last event has it, or `None` for the event itself, and the column.
pub(crate) type Slot = (Option<usize>, Column);

pub(crate) struct View<'a> {
    pub slots: &'a [Slot],
    pub progress: Option<&'a Progress>,
    pub event: Option<&'a Event>,
}

impl View<'_> {
    fn event_of(&self, slot: usize) -> Option<&Event> {
        self.slots[slot].0.map_or(self.event, |role| self.progress?.last(role))
    }

    fn bytes(&self, slot: usize) -> &[u8] {
        self.event_of(slot).map_or(&[], |event| event.bytes(self.slots[slot].1))
    }
}

impl Fields for View<'_> {
    fn is_empty_text(&self, slot: usize) -> bool {
        self.bytes(slot) == EMPTY_TEXT
    }

    fn is_filled(&self, slot: usize) -> bool {
        is_list(self.bytes(slot))
    }

    fn has_lists(&self) -> bool {
        (0..self.slots.len()).filter_map(|slot| self.event_of(slot)).any(|event| list::may_be_among(&event.cells))
    }

    fn items(&self, slot: usize) -> Option<Vec<Item<'_>>> {
        list::items(self.bytes(slot))
    }

    fn text(&self, slot: usize) -> Option<&str> {
        self.event_of(slot)?.get(self.slots[slot].1)
    }
}
