//! A decoded record: its wanted fields, as ranges of the record's own text wherever that is possible.

mod cells;
mod change;
mod escaped;
mod formula;
mod list;
mod values;

pub(crate) use cells::{Cell, Cells, ChangeDetails, Kind, Slot};
pub use change::{Change, Origin};
pub use formula::{Computed, DerivedField, Formula};
use list::Items;
pub(crate) use list::address;
pub use list::{Item, ListWriter};
pub(crate) use values::Splitter;

use crate::json_text::{whole_number, write_compact, write_json_string};

/// The wanted fields of one record, by slot. A slot that the layout lacks reads as missing.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(crate) record: &'a str,
    pub(crate) cells: &'a Cells,
    pub(crate) slots: &'a [Slot],
}

impl Row<'_> {
    /// The field's text: strings unescaped, numbers as written, `true` or `false`.
    ///
    /// `None` for what is missing, null, empty, an object or one of the layout's `nulls`. A list has the text of its
    /// item if it has just one.
    #[inline(always)]
    pub fn text(&self, slot: usize) -> Option<&str> {
        let cell = self.cell(slot);
        match cell.kind {
            Kind::Text | Kind::Literal | Kind::Rewritten | Kind::RewrittenLiteral if cell.start < cell.end => {
                Some(self.content(cell))
            }
            Kind::List | Kind::Escaped => self.indirect_text(cell),
            _ => None,
        }
    }

    /// [`Row::text`] as bytes, which saves checking that it starts and ends between characters.
    #[inline(always)]
    pub fn bytes(&self, slot: usize) -> Option<&[u8]> {
        let cell = self.cell(slot);
        let text = match cell.kind {
            Kind::Text | Kind::Literal => self.record,
            Kind::Rewritten | Kind::RewrittenLiteral => &self.cells.rewritten,
            Kind::List | Kind::Escaped => return self.indirect_text(cell).map(str::as_bytes),
            _ => return None,
        };
        text.as_bytes().get(cell.start..cell.end).filter(|bytes| !bytes.is_empty())
    }

    /// Whether the field is an empty string or cell, or a list that holds one. [`Row::text`] treats those as null.
    pub fn is_empty_text(&self, slot: usize) -> bool {
        let cell = self.cell(slot);
        matches!(cell.kind, Kind::Text | Kind::Rewritten) && cell.start == cell.end
            || self.items(slot).is_some_and(|mut items| items.any(|item| item.text.is_empty()))
    }

    /// The values that a derived field needed as numbers but that are none, each with its slot.
    #[inline]
    pub fn non_numbers(&self) -> &[(usize, String)] {
        &self.cells.non_numbers
    }

    /// The field as a key. That is its text, except that `17.0` and `1.7e1` become `17`, which is written to `space`.
    #[inline(always)]
    pub fn key<'k>(&'k self, slot: usize, space: &'k mut String) -> Option<&'k [u8]> {
        let bytes = self.bytes(slot)?;
        // A whole number that is not in plain digits ends in a zero or has an exponent.
        let may_differ = || bytes.last() == Some(&b'0') || bytes.iter().any(|byte| *byte > b'9');
        match self.cell(slot).kind {
            Kind::Text | Kind::Rewritten => Some(bytes),
            _ if may_differ() && !bytes.iter().all(u8::is_ascii_digit) => self.plain_key(slot, space),
            _ => Some(bytes),
        }
    }

    #[inline(never)]
    fn plain_key<'k>(&'k self, slot: usize, space: &'k mut String) -> Option<&'k [u8]> {
        let (text, is_literal) = (self.text(slot)?, self.is_literal(slot));
        let Some(digits) = is_literal.then(|| whole_number(text)).flatten() else { return Some(text.as_bytes()) };
        *space = digits;
        Some(space.as_bytes())
    }

    /// Whether the field's text is that of a JSON number, `true` or `false`.
    pub fn is_literal(&self, slot: usize) -> bool {
        let first = self.items(slot).and_then(|mut items| items.next());
        first.is_some_and(|item| item.is_literal)
            || matches!(self.cell(slot).kind, Kind::Literal | Kind::RewrittenLiteral)
    }

    /// Whether any field may be a list.
    #[inline(always)]
    pub fn has_lists(&self) -> bool {
        self.cells.has_lists
    }

    /// The values of a field that is a list: an array, or what its path finds in the items of one.
    pub fn items(&self, slot: usize) -> Option<impl Iterator<Item = Item<'_>>> {
        Some(self.cell(slot)).filter(|cell| cell.kind == Kind::List).map(|cell| Items(self.content(cell)))
    }

    /// Whether the field is an object or a list that is not empty, and so is not null even if it has no text.
    pub fn is_filled(&self, slot: usize) -> bool {
        let cell = self.cell(slot);
        match cell.kind {
            Kind::Nested => self.content(cell)[1..].trim_ascii_start().len() > 1,
            Kind::List => Items(self.content(cell)).shown().0,
            _ => false,
        }
    }

    /// The text of a string with escapes, or of a list's only item.
    #[cold]
    fn indirect_text(&self, cell: Cell) -> Option<&str> {
        if cell.kind == Kind::Escaped {
            return Some(self.cells.escaped.text(cell.start, self.record));
        }
        Items(self.content(cell)).sole().map(|item| item.text).filter(|text| !text.is_empty())
    }

    /// Appends the field as JSON on one line, a CSV cell as a string. Appends nothing for null or missing.
    pub fn write_json(&self, slot: usize, out: &mut Vec<u8>) {
        let cell = self.cell(slot);
        match cell.kind {
            Kind::Missing | Kind::Null => {}
            Kind::Text | Kind::Rewritten => write_json_string(self.content(cell), out),
            Kind::Escaped => write_json_string(self.cells.string(self.record, cell), out),
            Kind::Literal | Kind::RewrittenLiteral => out.extend_from_slice(self.content(cell).as_bytes()),
            Kind::Nested => write_compact(self.content(cell), out),
            Kind::List => out.extend_from_slice(Items(self.content(cell)).shown().1.as_bytes()),
        }
    }

    /// Whether the record has the field at all, even as null. A CSV row has every column of its header, and every row
    /// has its derived fields.
    #[inline]
    pub fn has(&self, slot: usize) -> bool {
        self.cell(slot).kind != Kind::Missing
    }

    /// Visits every value of the record, wanted or not, at any depth: strings unescaped, and all else as written.
    pub fn each_value(&self, visit: &mut dyn FnMut(&str)) {
        match &self.cells.splitter {
            Some(splitter) => splitter.each_value(self.record, visit),
            None => values::each_in_json(self.record, visit),
        }
    }

    /// What has happened in the database; `None` unless the format [has changes](crate::Format::has_changes).
    #[inline]
    pub fn change(&self) -> Option<Change> {
        self.cells.change
    }

    /// When the database made the change, in microseconds; failing that, when Debezium read it.
    pub fn changed_at(&self) -> Option<i64> {
        self.cells.details.as_ref()?.changed_at
    }

    /// Where in a change the field comes from.
    pub fn origin(&self, slot: usize) -> Origin {
        self.cells.details.as_ref().and_then(|it| it.origins.get(slot).copied()).unwrap_or(Origin::Column)
    }

    /// The row as it was before an update, if the change tells and the layout asks for it.
    pub fn old(&self) -> Option<Self> {
        self.second().filter(|_| self.change() == Some(Change::Update))
    }

    /// The row to take entities from. For a delete, it leaves out the zeros that the connector may have made up.
    #[inline(always)]
    pub fn for_entities(&self) -> Self {
        if self.change() == Some(Change::Delete) { self.second().unwrap_or(*self) } else { *self }
    }

    fn second(&self) -> Option<Self> {
        let details = self.cells.details.as_ref().filter(|details| details.has_second)?;
        Some(Row { cells: details.second.as_ref()?, ..*self })
    }

    /// The text of a JSON string.
    pub(crate) fn string(&self, slot: usize) -> Option<&str> {
        self.text(slot).filter(|_| matches!(self.cell(slot).kind, Kind::Text | Kind::Rewritten | Kind::Escaped))
    }

    /// An object or array, as written.
    pub fn nested(&self, slot: usize) -> Option<&str> {
        let cell = self.cell(slot);
        match cell.kind {
            Kind::Nested => Some(self.content(cell)),
            Kind::List => Some(Items(self.content(cell)).shown().1),
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn cell(&self, slot: usize) -> Cell {
        let Some(slot) = self.slots.get(slot) else { return Cell::default() };
        let cell = self.cells.values[slot.cell];
        if cell.kind == Kind::Missing { self.cells.values[slot.fallback] } else { cell }
    }

    #[inline(always)]
    fn content(&self, cell: Cell) -> &str {
        self.cells.content(self.record, cell)
    }
}
