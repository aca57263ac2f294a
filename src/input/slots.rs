//! A decoded record as the fields of a condition.

use corrflow_connectors::Row;
use corrflow_dataflows::condition::{Fields, Item};

pub(crate) struct Slots<'a>(pub &'a Row<'a>);

impl Fields for Slots<'_> {
    #[inline(always)]
    fn text(&self, slot: usize) -> Option<&str> {
        self.0.text(slot)
    }

    fn is_filled(&self, slot: usize) -> bool {
        self.0.is_filled(slot)
    }

    #[inline(always)]
    fn has_lists(&self) -> bool {
        self.0.has_lists()
    }

    fn items(&self, slot: usize) -> Option<Vec<Item<'_>>> {
        let items = self.0.items(slot)?;
        Some(items.map(|it| Item { text: it.text, is_literal: it.is_literal, address: it.address }).collect())
    }
}
