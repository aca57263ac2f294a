//! Makes rows from values that a program has at hand, for records that need no decoding.

use std::fmt::{Display, Write};
use std::sync::Arc;

use super::Layout;
use super::json::values_in_array;
use super::transform::Formulas;
use crate::row::{Cell, Cells, Item, Kind, ListWriter, Row, Splitter};

/// Builds the rows of one layout. A row reads as it would if its values had been decoded from JSON, and has the
/// layout's derived fields.
pub struct RowBuilder {
    /// The values, each followed by a zero byte. It takes the place of a record.
    text: String,
    cells: Cells,
    formulas: Formulas,
}

/// One field of the row that is being built. It is missing unless one of these methods gives it a value.
pub struct FieldWriter<'a> {
    slot: usize,
    text: &'a mut String,
    cells: &'a mut Cells,
}

#[derive(Debug)]
struct Terminated;

impl Splitter for Terminated {
    fn each_value(&self, record: &str, visit: &mut dyn FnMut(&str)) {
        record.split_terminator('\0').for_each(visit);
    }
}

impl RowBuilder {
    /// A builder for the layout's fields.
    pub fn new(layout: &Layout) -> Self {
        let cells = Cells { splitter: Some(Arc::new(Terminated)), ..Cells::new(layout.fields.len()) };
        Self { text: String::new(), cells, formulas: Formulas::new(layout) }
    }

    /// Calls `fill` for each slot that is not derived, and returns the row.
    pub fn build(&mut self, mut fill: impl FnMut(usize, FieldWriter<'_>)) -> Row<'_> {
        self.text.clear();
        self.cells.reset(Kind::Missing);
        for &slot in &self.formulas.read_slots {
            fill(slot, FieldWriter { slot, text: &mut self.text, cells: &mut self.cells });
        }
        self.formulas.compute(&self.text, &mut self.cells);
        self.formulas.row(&self.text, &self.cells)
    }
}

impl FieldWriter<'_> {
    /// A string, or null.
    pub fn text(self, value: Option<impl Display>) {
        self.set(Kind::Text, value);
    }

    /// A number as JSON spells it, or null.
    pub fn number(self, value: Option<impl Display>) {
        self.set(Kind::Literal, value);
    }

    /// An object, given as JSON.
    pub fn object(self, json: &str) {
        self.set(Kind::Nested, Some(json));
    }

    /// An array, given as compact JSON, and the strings among its items.
    pub fn array<'t>(self, json: &str, strings: impl IntoIterator<Item = &'t str>) {
        let mut list = ListWriter::default();
        list.show(json, json != "[]");
        strings.into_iter().for_each(|text| list.push_unshown(Item { text, is_literal: false, address: "" }));
        self.cells.values[self.slot] = self.cells.rewrite_list(|out| list.write(false, out));
    }

    /// What a path finds in the items of an array: each item's index, and its value as valid JSON. All such fields of
    /// a row count as paths through the same array.
    pub fn values_in_array<'j>(self, values: impl Iterator<Item = (u32, &'j str)>) {
        self.cells.values[self.slot] = values_in_array(values, self.cells);
    }

    fn set(self, kind: Kind, value: Option<impl Display>) {
        self.cells.values[self.slot] = value.map_or(Cell::NULL, |value| {
            let start = self.text.len();
            // Writing to a string cannot fail.
            _ = write!(self.text, "{value}\0");
            Cell { kind, start, end: self.text.len() - 1 }
        });
    }
}
