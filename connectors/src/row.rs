//! A decoded record: the wanted fields, as ranges of the record's text wherever that needs no rewriting.

use crate::debezium::{Change, Details, Origin};
use crate::json::{write_compact, write_json_string};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Missing,
    Null,
    /// Text that stands in the record as it reads.
    Text,
    /// Text in [`Cells::rewritten`].
    Rewritten,
    /// A [`Kind::Literal`] in [`Cells::rewritten`].
    RewrittenLiteral,
    /// A JSON number, `true` or `false`.
    Literal,
    /// A JSON object or array.
    Nested,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cell {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

impl Cell {
    pub const NULL: Self = Self { kind: Kind::Null, start: 0, end: 0 };
}

/// The space that a decoder fills anew for each record.
#[derive(Debug)]
pub(crate) struct Cells {
    pub values: Vec<Cell>,
    pub rewritten: String,
    pub change: Option<Change>,
    /// Only for Debezium.
    pub details: Option<Box<Details>>,
}

impl Cells {
    pub fn new(count: usize) -> Self {
        Self { values: vec![Cell::default(); count], rewritten: String::new(), change: None, details: None }
    }

    #[inline]
    pub fn reset(&mut self, kind: Kind) {
        self.values.iter_mut().for_each(|cell| cell.kind = kind);
        self.rewritten.clear();
    }

    /// The cell for the text that `write` appends.
    pub fn rewrite(&mut self, write: impl FnOnce(&mut String)) -> Cell {
        let start = self.rewritten.len();
        write(&mut self.rewritten);
        Cell { kind: Kind::Rewritten, start, end: self.rewritten.len() }
    }

    pub fn rewrite_literal(&mut self, write: impl FnOnce(&mut String)) -> Cell {
        Cell { kind: Kind::RewrittenLiteral, ..self.rewrite(write) }
    }
}

/// The cell that holds a slot's value, and the one that does if the first is missing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub cell: usize,
    pub fallback: usize,
}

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
    /// `None` for what is missing, null, empty, an object, an array or one of the layout's `nulls`.
    #[inline(always)]
    pub fn text(&self, slot: usize) -> Option<&str> {
        let cell = self.cell(slot);
        match cell.kind {
            Kind::Text | Kind::Literal | Kind::Rewritten | Kind::RewrittenLiteral if cell.start < cell.end => {
                Some(self.content(cell))
            }
            _ => None,
        }
    }

    /// The same as bytes, which saves checking that it starts and ends between characters.
    #[inline(always)]
    pub fn bytes(&self, slot: usize) -> Option<&[u8]> {
        let cell = self.cell(slot);
        let text = match cell.kind {
            Kind::Text | Kind::Literal => self.record,
            Kind::Rewritten | Kind::RewrittenLiteral => &self.cells.rewritten,
            _ => return None,
        };
        text.as_bytes().get(cell.start..cell.end).filter(|bytes| !bytes.is_empty())
    }

    /// Appends the field as JSON on one line, a CSV cell as a string. Appends nothing for null or missing.
    pub fn write_json(&self, slot: usize, out: &mut Vec<u8>) {
        let cell = self.cell(slot);
        match cell.kind {
            Kind::Missing | Kind::Null => {}
            Kind::Text | Kind::Rewritten => write_json_string(self.content(cell), out),
            Kind::Literal | Kind::RewrittenLiteral => out.extend_from_slice(self.content(cell).as_bytes()),
            Kind::Nested => write_compact(self.content(cell), out),
        }
    }

    /// Whether the record has the name at all, even with null. A CSV row has every name of its header, and
    /// any row its derived fields.
    #[inline]
    pub fn has(&self, slot: usize) -> bool {
        self.cell(slot).kind != Kind::Missing
    }

    /// What a Debezium record says has happened; `None` in other formats. Those that are about no row decode too.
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

    /// The row to take entities from. That of a delete lacks the zeros that the connector may have invented.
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
        self.text(slot).filter(|_| matches!(self.cell(slot).kind, Kind::Text | Kind::Rewritten))
    }

    /// An object or array, as written.
    pub(crate) fn nested(&self, slot: usize) -> Option<&str> {
        Some(self.cell(slot)).filter(|cell| cell.kind == Kind::Nested).map(|cell| self.content(cell))
    }

    #[inline(always)]
    pub(crate) fn cell(&self, slot: usize) -> Cell {
        let Some(slot) = self.slots.get(slot) else { return Cell::default() };
        let cell = self.cells.values[slot.cell];
        if cell.kind == Kind::Missing { self.cells.values[slot.fallback] } else { cell }
    }

    #[inline(always)]
    fn content(&self, cell: Cell) -> &str {
        let text = if matches!(cell.kind, Kind::Rewritten | Kind::RewrittenLiteral) {
            &self.cells.rewritten
        } else {
            self.record
        };
        &text[cell.start..cell.end]
    }
}
