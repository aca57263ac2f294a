//! CSV records: a table's header is read once, and each row then gives the cells of the wanted columns.

mod cells;
mod decimal;
mod dialect;
mod header;
mod later;
mod remarks;

use std::sync::Arc;

use cells::{Quotes, RawCell};
use decimal::{Commas, Reading};
pub(crate) use dialect::Dialect;
use dialect::Style;
pub(crate) use header::Header;
use later::HeaderSearch;
use remarks::Remarks;

use crate::malformed::Flaw;
use crate::row::{Cell, Cells, Kind, Slot};
use crate::{Layout, Row, write_json_string};

/// How to decode the rows below one header.
#[derive(Debug)]
pub(crate) struct Table {
    pub dialect: Dialect,
    /// `None` for a column that is not wanted.
    columns: Vec<Option<Column>>,
    /// Every column's name, as the layout spells it, and what commas mean in it.
    header: Vec<(String, Commas)>,
    slots: Vec<Slot>,
    nulls: Vec<String>,
    /// What a log writes for no value, and for empty text.
    marks: Option<[String; 2]>,
    /// Why no row below this header can be used.
    flaw: Option<Flaw>,
    search: HeaderSearch,
    remarks: Arc<Remarks>,
}

#[derive(Clone, Copy, Debug)]
struct Column {
    cell: usize,
    commas: Commas,
}

/// What cutting a row has shown.
struct Cut {
    /// Without empty ones after the last column.
    cells: usize,
    has_quotes: bool,
}

impl Table {
    /// `header` must be complete. `above` is the text up to its end, and `rows` are the first below it.
    pub fn new(header: &Header, layout: &Layout, above: &[u8], rows: &[u8]) -> Self {
        let above = String::from_utf8_lossy(above);
        let stated = |name: &str| above.lines().find_map(|line| line.strip_prefix(name)?.get(1..));
        let marks = [stated("#unset_field").unwrap_or("-"), stated("#empty_field").unwrap_or("(empty)")];
        let marks = (header.dialect.style != Style::Table).then(|| marks.map(str::to_owned));
        Self::below(header, layout, rows, marks, Arc::new(Remarks::new(header.title_rows, &layout.fields)))
    }

    /// The table below a further header, which starts at this position of the file.
    pub fn next(&self, header: &Header, position: u64, layout: &Layout, rows: &[u8]) -> Self {
        let flaw = match header.columns.iter().map(Vec::len).find(|&count| count != 1) {
            Some(0) => Some(Flaw::HeaderLacksColumn { position }),
            other => other.map(|_| Flaw::HeaderRepeatsColumn { position }),
        };
        self.remarks.further_header.raise();
        Self { flaw, ..Self::below(header, layout, rows, self.marks.clone(), Arc::clone(&self.remarks)) }
    }

    fn below(header: &Header, layout: &Layout, rows: &[u8], marks: Option<[String; 2]>, remarks: Arc<Remarks>) -> Self {
        let search = HeaderSearch::below(header, layout, rows);
        let own_rows = &rows[..search.find(rows, layout).map_or(rows.len(), |(start, _)| start)];
        let commas = decimal::survey(header.dialect, own_rows);
        let mut columns: Vec<Option<Column>> = vec![None; header.names.len()];
        let (mut slots, mut names) = (Vec::new(), header.names.clone());
        for (named, field) in header.columns.iter().zip(&layout.fields) {
            // Fields of one column share a cell.
            let cell = named.iter().find_map(|&at| columns[at]).map_or(slots.len(), |column| column.cell);
            for &at in named {
                columns[at] = Some(Column { cell, commas: commas[at] });
                names[at].clone_from(field);
            }
            slots.push(Slot { cell, fallback: cell });
        }
        let mut nulls = layout.nulls.clone();
        nulls.extend(marks.as_ref().map(|[unset, _]| unset.clone()));
        let (dialect, header) = (header.dialect, names.into_iter().zip(commas).collect());
        Self { dialect, columns, header, slots, nulls, marks, flaw: None, search, remarks }
    }

    /// The first header in these whole rows that differs from this one, and its start.
    pub fn further_header(&self, rows: &[u8], layout: &Layout) -> Option<(usize, Header)> {
        self.search.find(rows, layout)
    }

    /// Empty rows, directives and copies of the header are no records.
    #[inline]
    pub fn is_record(&self, row: &[u8]) -> bool {
        let is_directive = self.dialect.style != Style::Table && row.starts_with(b"#");
        !(is_directive || self.dialect.is_empty_row(row) || self.search.is_repeat(row))
    }

    pub fn new_cells(&self) -> Cells {
        Cells::new(self.slots.len())
    }

    pub fn decode<'a>(&'a self, record: &'a str, cells: &'a mut Cells) -> Result<Row<'a>, Flaw> {
        self.flaw.map_or(Ok(()), Err)?;
        let mut cut = self.cut(record, Quotes::Doubled, cells);
        if !cut.as_ref().is_ok_and(|cut| !cut.has_quotes) {
            match self.dialect.quotes_in(record.as_bytes()) {
                Quotes::Doubled => self.check_line_breaks(record)?,
                quotes => cut = self.cut(record, quotes, cells),
            }
        }
        match (cut?.cells, self.columns.len()) {
            (count, columns) if count > columns => {
                Err(Flaw::TooManyCells { cells: count, columns, separator: char::from(self.dialect.separator) })
            }
            _ => Ok(Row { record, cells, slots: &self.slots }),
        }
    }

    #[inline(always)]
    fn cut(&self, record: &str, quotes: Quotes, cells: &mut Cells) -> Result<Cut, Flaw> {
        cells.reset(Kind::Null);
        let mut cut = Cut { cells: 0, has_quotes: false };
        for (index, raw) in self.dialect.cells(record.as_bytes(), quotes).enumerate() {
            let raw = raw.map_err(|at| Flaw::UnclosedQuote { at })?;
            cut.has_quotes |= raw.closing_quote.is_some();
            match self.columns.get(index) {
                Some(Some(column)) => self.keep(*column, raw, quotes, record, cells),
                None if raw.is_blank(record) => continue,
                _ => {}
            }
            cut.cells = index + 1;
        }
        Ok(cut)
    }

    /// Two stray quotes can make one sound row of many. Nothing tells that from a cell into which rows were pasted.
    fn check_line_breaks(&self, record: &str) -> Result<(), Flaw> {
        let Some(first_end) = memchr::memchr2(b'\n', b'\r', record.as_bytes()) else { return Ok(()) };
        let (first, rest) = record.split_at(first_end);
        let (first, columns): (Vec<_>, _) = (self.dialect.times(first.as_bytes()).collect(), self.columns.len().max(2));
        let others = rest.split(['\n', '\r']).map(|line| self.dialect.times(line.as_bytes()).collect::<Vec<_>>());
        for other in others.filter(|other| first.len() >= columns && other.len() >= columns) {
            if first.iter().zip(other).any(|(one, other)| *one && other) {
                let lines = record.split(['\n', '\r']).filter(|line| !line.is_empty()).count();
                self.remarks.rows_in_quotes.raise();
                return Err(Flaw::RowsInQuotes { lines });
            }
            self.remarks.joined_lines.raise();
        }
        Ok(())
    }

    /// Appends all cells of a sound row as a JSON object, whose fields read as the row's do.
    pub fn write_object(&self, record: &str, out: &mut Vec<u8>) {
        let (mut text, start, quotes) = (String::new(), out.len(), self.dialect.quotes_in(record.as_bytes()));
        for ((name, commas), raw) in self.header.iter().zip(self.dialect.cells(record.as_bytes(), quotes).flatten()) {
            text.clear();
            raw.write_text(record, quotes, &mut text);
            if self.nulls.contains(&text) {
                continue;
            } else if self.is_empty_mark(&text) {
                text.clear();
            } else if raw.plain(record).is_some() && commas.reading(&text).is_some_and(Reading::rewrites) {
                decimal::write_with_point(&std::mem::take(&mut text), &mut text);
            }
            out.push(if out.len() == start { b'{' } else { b',' });
            write_json_string(name, out);
            out.push(b':');
            write_json_string(&text, out);
        }
        out.extend_from_slice(if out.len() == start { b"{}" } else { b"}" });
    }

    fn keep(&self, column: Column, raw: RawCell, quotes: Quotes, record: &str, cells: &mut Cells) {
        let is_null = |text: &str| self.nulls.iter().any(|null| null == text);
        cells.values[column.cell] = match raw.plain(record) {
            Some(range) => match &record[range.clone()] {
                text if is_null(text) => return,
                text if self.is_empty_mark(text) => Cell { kind: Kind::Text, start: range.end, end: range.end },
                text if self.has_decimal_comma(column, text) => {
                    cells.rewrite(|out| decimal::write_with_point(text, out))
                }
                _ => Cell { kind: Kind::Text, start: range.start, end: range.end },
            },
            None => match cells.rewrite(|out| raw.write_text(record, quotes, out)) {
                cell if is_null(&cells.rewritten[cell.start..]) => return,
                cell => cell,
            },
        };
    }

    fn is_empty_mark(&self, text: &str) -> bool {
        self.marks.as_ref().is_some_and(|[_, empty]| empty == text)
    }

    fn has_decimal_comma(&self, column: Column, text: &str) -> bool {
        let Some(reading) = column.commas.reading(text) else { return false };
        self.remarks.commas[column.cell][reading as usize].raise();
        reading.rewrites()
    }

    pub fn notes(&self) -> Vec<String> {
        self.remarks.due()
    }
}
