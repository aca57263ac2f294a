//! The storage behind a row. A decoder fills it anew for each record, and so allocates nothing.

use std::sync::Arc;

use super::change::{Change, Origin};
use super::escaped::EscapedStrings;
use super::values::Splitter;

/// What a [`Cell`] holds, and in which text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Missing,
    Null,
    /// Text that stands in the record as it reads.
    Text,
    /// Text in [`Cells::rewritten`].
    Rewritten,
    /// Text that is not empty, in [`Cells::escaped`]. The cell starts at its number there.
    Escaped,
    /// A [`Kind::Literal`] in [`Cells::rewritten`].
    RewrittenLiteral,
    /// A JSON number, `true` or `false`.
    Literal,
    /// A JSON object, or an array that the decoder has yet to turn into a list.
    Nested,
    /// A [list](super::list) in [`Cells::rewritten`].
    List,
}

/// One value, as a range of the record or of [`Cells::rewritten`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cell {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

impl Cell {
    pub const NULL: Self = Self { kind: Kind::Null, start: 0, end: 0 };
}

#[derive(Debug, Default)]
pub(crate) struct Cells {
    pub values: Vec<Cell>,
    /// The values that do not stand in the record as they read, such as strings with escapes.
    pub rewritten: String,
    pub escaped: EscapedStrings,
    pub has_lists: bool,
    /// Whether the record was converted to JSON, and bytes that are not valid in its encoding were replaced.
    pub is_lossy: bool,
    /// See [`Row::non_numbers`](super::Row::non_numbers).
    pub non_numbers: Vec<(usize, String)>,
    pub change: Option<Change>,
    /// Only in change data.
    pub details: Option<Box<ChangeDetails>>,
    /// `None` if the record is JSON.
    pub splitter: Option<Arc<dyn Splitter>>,
}

impl Cells {
    pub fn new(count: usize) -> Self {
        Self { values: vec![Cell::default(); count], ..Self::default() }
    }

    #[inline]
    pub fn reset(&mut self, kind: Kind) {
        self.values.iter_mut().for_each(|cell| cell.kind = kind);
        self.clear_texts();
    }

    #[inline]
    pub fn clear_texts(&mut self) {
        self.rewritten.clear();
        self.has_lists = false;
    }

    /// Copies the text that the cells of `other` refer to, so that they are valid here. Call `reset` first.
    pub fn inherit(&mut self, other: &Self) {
        self.rewritten.push_str(&other.rewritten);
        self.escaped.copy(&other.escaped);
        self.has_lists = other.has_lists;
        if self.splitter.is_none() {
            self.splitter.clone_from(&other.splitter);
        }
    }

    /// The text of a cell of any kind that holds a string.
    pub fn string<'a>(&'a self, record: &'a str, cell: Cell) -> &'a str {
        if cell.kind == Kind::Escaped { self.escaped.text(cell.start, record) } else { self.content(record, cell) }
    }

    /// Not for [`Kind::Escaped`].
    #[inline(always)]
    pub fn content<'a>(&'a self, record: &'a str, cell: Cell) -> &'a str {
        let is_rewritten = matches!(cell.kind, Kind::Rewritten | Kind::RewrittenLiteral | Kind::List);
        &(if is_rewritten { &self.rewritten } else { record })[cell.start..cell.end]
    }

    pub fn set_origin(&mut self, slot: usize, origin: Origin) {
        if let Some(details) = &mut self.details {
            details.origins[slot] = origin;
        }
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

    pub fn rewrite_list(&mut self, write: impl FnOnce(&mut String)) -> Cell {
        self.has_lists = true;
        Cell { kind: Kind::List, ..self.rewrite(write) }
    }
}

/// The cell that holds a slot's value, and the one that does if the first is missing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub cell: usize,
    pub fallback: usize,
}

impl Slot {
    /// Its one or two cells.
    pub fn nodes(self) -> impl Iterator<Item = usize> {
        [self.cell].into_iter().chain((self.fallback != self.cell).then_some(self.fallback))
    }
}

/// What a change has besides its fields.
#[derive(Debug)]
pub(crate) struct ChangeDetails {
    pub changed_at: Option<i64>,
    /// By slot.
    pub origins: Vec<Origin>,
    /// For an update, the old row. For a delete, its row without the zeros that the connector may have made up.
    pub second: Option<Cells>,
    /// Whether `second` was filled for this record.
    pub has_second: bool,
}

impl ChangeDetails {
    pub fn new(slots: usize, second: Option<Cells>) -> Box<Self> {
        Box::new(Self { changed_at: None, origins: vec![Origin::Column; slots], second, has_second: false })
    }
}
