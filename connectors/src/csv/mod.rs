//! CSV records: a table's header is read once, and each row then gives the cells of the wanted columns.

mod decimal;
mod dialect;
mod encoding;
mod header;

use std::borrow::Cow;

use decimal::{CommaNumber, Commas};
pub(crate) use dialect::Dialect;
use dialect::RawCell;
pub(crate) use header::Header;

use crate::malformed::Flaw;
use crate::notes::Note;
use crate::row::{Cell, Cells, Kind, Slot};
use crate::{Layout, Row, write_json_string};

/// How to decode the rows of one file.
#[derive(Debug)]
pub(crate) struct Table {
    pub dialect: Dialect,
    /// `None` for a column that is not wanted.
    columns: Vec<Option<Column>>,
    /// Every column's name, as the layout spells it, and what commas mean in it.
    header: Vec<(String, Commas)>,
    slots: Vec<Slot>,
    nulls: Vec<String>,
    shows_utf8: bool,
    title_rows: usize,
    western: Note,
}

#[derive(Debug)]
struct Column {
    cell: usize,
    commas: Commas,
    decimal_comma: Note,
    ambiguous_comma: Note,
}

impl Table {
    /// `header` must be complete, and have been found in `head`.
    pub fn new(header: &Header, layout: &Layout, head: &[u8]) -> Self {
        let commas = decimal::survey(header.dialect, header.names.len(), &head[header.end..]);
        let mut columns: Vec<Option<Column>> = header.names.iter().map(|_| None).collect();
        let (mut slots, mut names) = (Vec::new(), header.names.clone());
        for (named, field) in header.columns.iter().zip(&layout.fields) {
            // Columns of one name share a cell, and so do fields of one column.
            let cell = named.iter().find_map(|&at| columns[at].as_ref()).map_or(slots.len(), |column| column.cell);
            for &at in named {
                columns[at] = Some(Column::new(&header.names[at], cell, commas[at]));
                names[at].clone_from(field);
            }
            slots.push(Slot { cell, fallback: cell });
        }
        Self {
            dialect: header.dialect,
            columns,
            header: names.into_iter().zip(commas).collect(),
            slots,
            nulls: layout.nulls.clone(),
            shows_utf8: encoding::shows_utf8(head),
            title_rows: header.title_rows,
            western: Note::new("rows that are not UTF-8 were read as Windows-1252; if that is wrong, save it as UTF-8"),
        }
    }

    pub fn new_cells(&self) -> Cells {
        Cells::new(self.slots.len())
    }

    /// A row's bytes as text.
    pub fn text<'a>(&self, row: &'a [u8]) -> Result<Cow<'a, str>, Flaw> {
        str::from_utf8(row).map(Cow::Borrowed).or_else(|error| {
            let text = encoding::western(row).filter(|_| !self.shows_utf8).ok_or(error)?;
            self.western.raise();
            Ok(text)
        })
    }

    pub fn decode<'a>(&'a self, record: &'a str, cells: &'a mut Cells) -> Result<Row<'a>, Flaw> {
        cells.reset(Kind::Null);
        let mut count = 0;
        for raw in self.dialect.cells(record.as_bytes()) {
            let raw = raw.map_err(|at| Flaw::UnclosedQuote { at })?;
            if let Some(Some(column)) = self.columns.get(count) {
                self.keep(column, raw, record, cells);
            }
            count += 1;
        }
        if count > self.columns.len() {
            let separator = char::from(self.dialect.separator);
            return Err(Flaw::TooManyCells { cells: count, columns: self.columns.len(), separator });
        }
        Ok(Row { record, cells, slots: &self.slots })
    }

    /// Appends all cells of a sound row as a JSON object, whose fields read as the row's do.
    pub fn write_object(&self, record: &str, out: &mut Vec<u8>) {
        let (mut text, start) = (String::new(), out.len());
        for ((name, commas), raw) in self.header.iter().zip(self.dialect.cells(record.as_bytes()).flatten()) {
            text.clear();
            raw.write_text(record, &mut text);
            if self.nulls.contains(&text) {
                continue;
            }
            if raw.plain(record).is_some() && is_decimal(*commas, &text) == Some(true) {
                decimal::write_with_point(&std::mem::take(&mut text), &mut text);
            }
            out.push(if out.len() == start { b'{' } else { b',' });
            write_json_string(name, out);
            out.push(b':');
            write_json_string(&text, out);
        }
        out.extend_from_slice(if out.len() == start { b"{}" } else { b"}" });
    }

    fn keep(&self, column: &Column, raw: RawCell, record: &str, cells: &mut Cells) {
        let is_null = |text: &str| self.nulls.iter().any(|null| null == text);
        cells.values[column.cell] = match raw.plain(record) {
            Some(range) => match &record[range.clone()] {
                text if is_null(text) => return,
                text if column.has_decimal_comma(text) => cells.rewrite(|out| decimal::write_with_point(text, out)),
                _ => Cell { kind: Kind::Text, start: range.start, end: range.end },
            },
            None => match cells.rewrite(|out| raw.write_text(record, out)) {
                cell if is_null(&cells.rewritten[cell.start..]) => return,
                cell => cell,
            },
        };
    }

    pub fn notes(&self) -> Vec<String> {
        let title = match self.title_rows {
            0 => None,
            1 => Some("1 row above the header was skipped".to_owned()),
            rows => Some(format!("{rows} rows above the header were skipped")),
        };
        let commas = self.columns.iter().flatten().flat_map(|column| [&column.decimal_comma, &column.ambiguous_comma]);
        title.into_iter().chain(commas.chain([&self.western]).filter_map(Note::if_raised)).collect()
    }
}

impl Column {
    fn new(name: &str, cell: usize, commas: Commas) -> Self {
        Self {
            cell,
            commas,
            decimal_comma: Note::new(format!("column {name:?} was read with decimal commas, so 1,5 is 1.5")),
            ambiguous_comma: Note::new(format!(
                "column {name:?} has cells like 1,234, whose comma may mark decimals or thousands, so they were read \
                 as text; write them as 1.234 or 1234"
            )),
        }
    }

    fn has_decimal_comma(&self, text: &str) -> bool {
        let Some(is_decimal) = is_decimal(self.commas, text) else { return false };
        if is_decimal { &self.decimal_comma } else { &self.ambiguous_comma }.raise();
        is_decimal
    }
}

/// Whether the comma in a number marks decimals; `None` if `text` is no such number.
fn is_decimal(commas: Commas, text: &str) -> Option<bool> {
    let number = (commas != Commas::Text).then(|| CommaNumber::of(text))??;
    Some(number == CommaNumber::Certain || commas == Commas::Decimal)
}
