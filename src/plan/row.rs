//! Lets conditions and expressions read the fields of a decoded record.

use corrflow_connectors::Row;
use corrflow_dataflows::condition::{Fields, Item};
use corrflow_dataflows::number::Number;

/// A record, and a function that is called with the slot and text of each value that should be a number but is not.
pub(crate) struct RowFields<'a, F>(pub &'a Row<'a>, pub F);

impl<F: Fn(usize, &str)> Fields for RowFields<'_, F> {
    #[inline(always)]
    fn text(&self, slot: usize) -> Option<&str> {
        self.0.text(slot)
    }

    fn is_empty_text(&self, slot: usize) -> bool {
        self.0.is_empty_text(slot)
    }

    #[inline]
    fn number(&self, slot: usize) -> Option<Number> {
        let number = self.0.text(slot).and_then(Number::read);
        if number.is_none() {
            self.report_unless_null(slot);
        }
        number
    }

    fn not_a_number(&self, slot: usize, text: &str) {
        self.1(slot, text);
    }

    fn is_filled(&self, slot: usize) -> bool {
        self.0.is_filled(slot)
    }

    #[inline(always)]
    fn has_lists(&self) -> bool {
        self.0.has_lists()
    }

    fn items(&self, slot: usize) -> Option<Vec<Item<'_>>> {
        Some(self.0.items(slot)?.collect())
    }

    fn has(&self, slot: usize) -> bool {
        self.0.has(slot)
    }

    fn json(&self, slot: usize) -> Option<&str> {
        self.0.nested(slot)
    }

    fn each_value(&self, visit: &mut dyn FnMut(&str)) {
        self.0.each_value(visit);
    }
}

impl<F: Fn(usize, &str)> RowFields<'_, F> {
    /// A null is not worth a warning. An object is, although it has no text either.
    #[inline(never)]
    fn report_unless_null(&self, slot: usize) {
        if let Some(text) = self.0.text(slot) {
            self.1(slot, text);
        } else if self.0.is_filled(slot) {
            let mut json = Vec::new();
            self.0.write_json(slot, &mut json);
            self.1(slot, &String::from_utf8_lossy(&json));
        }
    }
}
