//! Packed cells as the fields of a condition.

use std::marker::PhantomData;

use super::list::{is_list, list_items};
use super::text::EMPTY_TEXT;
use crate::condition::{Fields, Item};

/// The fields whose slots, from 0 up to `slots`, have the cells that `cell` returns.
pub(crate) fn cell_fields<'a>(slots: usize, cell: impl Fn(usize) -> &'a [u8]) -> impl Fields {
    CellFields { slots, cell, cells: PhantomData }
}

struct CellFields<'a, F> {
    slots: usize,
    cell: F,
    cells: PhantomData<&'a [u8]>,
}

impl<'a, F: Fn(usize) -> &'a [u8]> Fields for CellFields<'a, F> {
    fn text(&self, slot: usize) -> Option<&str> {
        str::from_utf8((self.cell)(slot)).ok().filter(|text| !text.is_empty())
    }

    fn is_empty_text(&self, slot: usize) -> bool {
        (self.cell)(slot) == EMPTY_TEXT
    }

    fn is_filled(&self, slot: usize) -> bool {
        is_list((self.cell)(slot))
    }

    fn has_lists(&self) -> bool {
        (0..self.slots).any(|slot| self.is_filled(slot))
    }

    fn items(&self, slot: usize) -> Option<Vec<Item<'_>>> {
        list_items((self.cell)(slot))
    }
}
