//! The steps after decoding, for a layout whose slots are not simply fields of the record.

use super::lines::MESSAGE;
use super::{DecodeError, Decoded, Layout};
use crate::row::{Cell, Cells, Computed, DerivedField, Kind, Origin, Row, Slot};

/// Makes the layout's row from the fields that a decoder has picked out of `record`.
pub(crate) trait Transform {
    fn apply<'a>(&'a mut self, record: &[u8], decoded: Decoded<'a>) -> Decoded<'a>;
}

/// Runs the format's [`Transform`], and then refuses a row whose values have lost bytes to a wrong encoding.
pub(crate) struct PostProcessor {
    transform: Option<Box<dyn Transform>>,
    /// The slots in which a replaced byte makes the record malformed. A log's message is not among them: anyone can put
    /// such a byte there, and the line must not escape the rules by that.
    exact_slots: Vec<usize>,
}

impl PostProcessor {
    /// `None` if there is nothing to do, as is usual.
    pub fn of(layout: &Layout) -> Option<Self> {
        let transform = layout.message_format().0.transform(layout);
        let exact_slots = (0..layout.fields.len()).filter(|&slot| !layout.is_log() || layout.fields[slot] != MESSAGE);
        (transform.is_some() || !layout.is_plain_json()).then(|| Self { transform, exact_slots: exact_slots.collect() })
    }

    pub fn apply<'a>(&'a mut self, record: &[u8], mut row: Decoded<'a>) -> Decoded<'a> {
        let is_lossy = row.is_ok_and(|row| row.cells.is_lossy);
        if let Some(transform) = &mut self.transform {
            row = transform.apply(record, row);
        }
        if is_lossy { DecodeError::if_replaced(record, row?, self.exact_slots.iter().copied()) } else { row }
    }
}

/// The transform that adds the layout's derived fields, if it has any.
pub(super) fn derived_fields(layout: &Layout) -> Option<Box<dyn Transform>> {
    let transform = || AddDerived { formulas: Formulas::new(layout), cells: Cells::new(layout.fields.len()) };
    (!layout.derived.is_empty()).then(|| Box::new(transform()) as _)
}

struct AddDerived {
    formulas: Formulas,
    cells: Cells,
}

impl Transform for AddDerived {
    fn apply<'a>(&'a mut self, _: &[u8], decoded: Decoded<'a>) -> Decoded<'a> {
        let decoded = decoded?;
        self.cells.reset(Kind::Missing);
        self.cells.inherit(decoded.cells);
        for (from, &slot) in self.formulas.read_slots.iter().enumerate() {
            self.cells.values[slot] = decoded.cell(from);
        }
        self.formulas.compute(decoded.record, &mut self.cells);
        Ok(self.formulas.row(decoded.record, &self.cells))
    }
}

/// Computes derived fields in cells that are laid out as the layout's slots are, one cell for each.
pub(super) struct Formulas {
    /// The slot of each field that the decoder reads.
    pub read_slots: Vec<usize>,
    derived: Vec<DerivedField>,
    slots: Vec<Slot>,
    /// Reused for the text of each value.
    text: String,
}

impl Formulas {
    pub fn new(layout: &Layout) -> Self {
        let slots = (0..layout.fields.len()).map(|cell| Slot { cell, fallback: cell }).collect();
        Self { read_slots: layout.read_slots().collect(), derived: layout.derived.clone(), slots, text: String::new() }
    }

    pub fn row<'a>(&'a self, record: &'a str, cells: &'a Cells) -> Row<'a> {
        Row { record, cells, slots: &self.slots }
    }

    pub fn compute(&mut self, record: &str, cells: &mut Cells) {
        let (text, mut non_numbers) = (&mut self.text, Vec::new());
        for DerivedField { slot, formula } in &self.derived {
            text.clear();
            let row = Row { record, cells, slots: &self.slots };
            let computed = formula.compute(&row, text, &mut non_numbers);
            // A formula that only chooses among fields, as `coalesce` does, has the origin of the one that it chose.
            let chosen = match computed {
                Computed::SameAs(other) => Some(other),
                _ if row.change().is_none() => None,
                _ => self.read_slots.iter().copied().find(|slot| row.text(*slot) == Some(text.as_str())),
            };
            let origin = chosen.map_or(Origin::Column, |slot| row.origin(slot));
            cells.values[*slot] = match computed {
                Computed::SameAs(other) if row.has(other) => row.cell(other),
                Computed::Null | Computed::SameAs(_) => Cell::NULL,
                Computed::Text => cells.rewrite(|out| out.push_str(text)),
                Computed::Literal => cells.rewrite_literal(|out| out.push_str(text)),
                Computed::List => cells.rewrite_list(|out| out.push_str(text)),
            };
            cells.set_origin(*slot, origin);
        }
        cells.non_numbers = non_numbers;
    }
}
