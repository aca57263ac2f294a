//! Fields that are computed from a record's other fields. The caller supplies the formulas.

use std::fmt::Debug;
use std::sync::Arc;

use super::Row;

/// A slot of a [`Layout`](crate::Layout) that is computed, and not looked for in the record.
#[derive(Clone, Debug)]
pub struct DerivedField {
    /// The slot that it fills.
    pub slot: usize,
    /// It may read the record's own fields and the derived fields before it.
    pub formula: Arc<dyn Formula>,
}

/// Computes a field. The same row must always give the same result.
pub trait Formula: Debug + Send + Sync {
    /// Writes the value's text to `out`, which is empty, and says what kind of value it is. A field that it
    /// needs as a number but that is none is added to `non_numbers`, with its slot.
    fn compute(&self, row: &Row<'_>, out: &mut String, non_numbers: &mut Vec<(usize, String)>) -> Computed;
}

/// The kind of value that a [`Formula`] gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Computed {
    /// Null. What was written is ignored.
    Null,
    /// Any text.
    Text,
    /// A JSON number, `true` or `false`.
    Literal,
    /// What a [`ListWriter`](crate::ListWriter) wrote.
    List,
    /// The value of this other slot, as it is.
    SameAs(usize),
}
