//! The texts that a test of a detection looks at.

use crate::condition::Fields;

/// What a test looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::condition) enum Subject {
    Field(usize),
    EveryValue,
}

impl Subject {
    pub fn slot(self) -> Option<usize> {
        if let Self::Field(slot) = self { Some(slot) } else { None }
    }

    /// Visits its texts, which may be empty.
    #[inline]
    pub fn each_text(self, fields: &(impl Fields + ?Sized), visit: &mut dyn FnMut(&str)) {
        let Self::Field(slot) = self else { return fields.each_value(visit) };
        if let Some(text) = fields.text(slot) {
            return visit(text);
        }
        match fields.items(slot) {
            Some(items) if !items.is_empty() => items.iter().for_each(|item| visit(item.text)),
            _ if fields.is_empty_text(slot) => visit(""),
            _ => fields.json(slot).filter(|_| fields.is_filled(slot)).into_iter().for_each(visit),
        }
    }
}
