//! Decodes the rows below one header.

use std::borrow::Cow;
use std::sync::Arc;

use encoding_rs::UTF_8;

use super::cells::{Quotes, RawCell};
use super::decimal::{self, Commas, NumberStyle};
use super::dialect::{Dialect, Style};
use super::header::{Header, fold};
use super::next_header::HeaderSearch;
use super::notes::Notes;
use crate::format::lines::{self, LineEnd};
use crate::format::syntax::{Frame, LongFrame, RecordSpan, Records, Section, Syntax};
use crate::format::{DecodeError, Decoded, Layout};
use crate::json_text::ObjectWriter;
use crate::row::{Cell, Cells, Kind, Row, Slot, Splitter};
use crate::stream::{FileError, HEAD_BYTES, ReadBuffer};

#[derive(Debug)]
pub(crate) struct Table {
    dialect: Dialect,
    max_record_bytes: usize,
    /// The text of a followed file up to the end of its header, for a later file of the log that has none.
    pub(super) own_header: Option<String>,
    /// `None` for a column that is not wanted.
    columns: Vec<Option<Column>>,
    /// Every column's name, as the layout spells it, and what commas mean in it.
    names: Vec<(String, Commas)>,
    slots: Vec<Slot>,
    nulls: Vec<String>,
    /// What a Zeek or W3C log writes for null, and for empty text.
    null_marks: Option<[String; 2]>,
    /// Why no row below this header can be used.
    error: Option<DecodeError>,
    search: HeaderSearch,
    notes: Arc<Notes>,
}

#[derive(Clone, Copy, Debug)]
struct Column {
    cell: usize,
    commas: Commas,
}

struct CellCount {
    /// Empty cells after the last column do not count.
    cells: usize,
    has_quotes: bool,
}

impl Table {
    /// `header` must be complete. `above` is the text up to its end, and `rows` are the first below it.
    pub(super) fn new(header: &Header, layout: &Layout, above: &[u8], rows: &[u8]) -> Self {
        let above = String::from_utf8_lossy(above);
        let stated = |name: &str| above.lines().find_map(|line| line.strip_prefix(name)?.get(1..));
        let null_marks = [stated("#unset_field").unwrap_or("-"), stated("#empty_field").unwrap_or("(empty)")];
        let null_marks = (header.dialect.style != Style::Table).then(|| null_marks.map(str::to_owned));
        Self::below(header, layout, rows, null_marks, Arc::new(Notes::new(header.title_rows, &layout.fields)))
    }

    /// The table below a second header, which starts at this position of the file.
    fn next(&self, header: &Header, position: u64, layout: &Layout, rows: &[u8]) -> Self {
        let error = match header.is_complete() {
            false => Some(DecodeError::HeaderLacksColumn { position }),
            true => header.repeated(&layout.fields).map(|_| DecodeError::HeaderRepeatsColumn { position }),
        };
        self.notes.next_header.raise();
        Self { error, ..Self::below(header, layout, rows, self.null_marks.clone(), Arc::clone(&self.notes)) }
    }

    fn below(
        header: &Header,
        layout: &Layout,
        rows: &[u8],
        null_marks: Option<[String; 2]>,
        notes: Arc<Notes>,
    ) -> Self {
        let search = HeaderSearch::below(header, layout, rows);
        let own_rows = &rows[..search.find(rows, layout).map_or(rows.len(), |(start, _)| start)];
        let commas = decimal::infer_commas(header.dialect, own_rows);
        let mut columns: Vec<Option<Column>> = vec![None; header.names.len()];
        let (mut slots, mut names) = (Vec::new(), header.names.clone());
        for (named, field) in header.columns.iter().zip(&layout.fields) {
            // Fields of one column share a cell.
            let cell = named.iter().find_map(|&at| columns[at]).map_or(slots.len(), |column| column.cell);
            for &at in named {
                columns[at] = Some(Column { cell, commas: commas[at] });
                let is_its_name = |path: &&String| fold(path) == fold(&header.names[at]);
                names[at].clone_from(layout.paths_of(field).iter().find(is_its_name).unwrap_or(field));
            }
            let cell = if named.is_empty() { layout.fields.len() } else { cell };
            slots.push(Slot { cell, fallback: cell });
        }
        let mut nulls = layout.nulls.clone();
        nulls.extend(null_marks.as_ref().map(|[unset, _]| unset.clone()));
        Self {
            dialect: header.dialect,
            max_record_bytes: layout.max_record_bytes,
            own_header: None,
            columns,
            names: names.into_iter().zip(commas).collect(),
            slots,
            nulls,
            null_marks,
            error: None,
            search,
            notes,
        }
    }

    /// [`Syntax::decode`], compiled for the caller's `each`.
    pub fn decode_each(&self, mut records: Records<'_>, each: &mut impl FnMut(RecordSpan, Decoded<'_>)) {
        let (mut cells, text, layout) = (Cells::new(self.slots.len() + 1), records.valid_text(), records.layout);
        cells.splitter = Some(Arc::new(self.dialect));
        records.for_each(self, |span, record| match (record, text.get(span.start..span.end)) {
            (Err(error), _) => each(span, Err(error)),
            (Ok(_), Some(text)) => each(span, self.decode_row(text, &mut cells)),
            (Ok(raw), None) => {
                let text = layout.decode_text(raw);
                let is_lossy = layout.encoding == UTF_8 && matches!(text, Cow::Owned(_));
                match self.decode_row(&text, &mut cells) {
                    Ok(row) if is_lossy => each(span, DecodeError::if_replaced(raw, row, 0..row.slots.len())),
                    row => each(span, row),
                }
            }
        });
    }

    fn decode_row<'a>(&'a self, record: &'a str, cells: &'a mut Cells) -> Decoded<'a> {
        self.error.map_or(Ok(()), Err)?;
        let mut cut = self.cut(record, Quotes::Doubled, cells);
        if !cut.as_ref().is_ok_and(|cut| !cut.has_quotes) {
            match self.dialect.quotes_in(record.as_bytes()) {
                Quotes::Doubled => self.check_line_breaks(record)?,
                quotes => cut = self.cut(record, quotes, cells),
            }
        }
        match (cut?.cells, self.columns.len()) {
            (count, columns) if count > columns => {
                Err(DecodeError::TooManyCells { cells: count, columns, separator: char::from(self.dialect.separator) })
            }
            _ => Ok(Row { record, cells, slots: &self.slots }),
        }
    }

    /// Cuts a row into cells, and keeps those that are wanted.
    #[inline(always)]
    fn cut(&self, record: &str, quotes: Quotes, cells: &mut Cells) -> Result<CellCount, DecodeError> {
        cells.reset(Kind::Null);
        // The last cell is that of the fields that have no column.
        cells.values[self.slots.len()].kind = Kind::Missing;
        let mut cut = CellCount { cells: 0, has_quotes: false };
        for (index, raw) in self.dialect.cells(record.as_bytes(), quotes).enumerate() {
            let raw = raw.map_err(|at| DecodeError::UnclosedQuote { at })?;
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

    /// Refuses a row whose quotes span lines that look like rows of their own. Two stray quotes are the likely cause,
    /// although a cell into which someone has pasted rows looks the same.
    fn check_line_breaks(&self, record: &str) -> Result<(), DecodeError> {
        let Some(first_end) = memchr::memchr2(b'\n', b'\r', record.as_bytes()) else { return Ok(()) };
        let (first, rest) = record.split_at(first_end);
        let is_wide = |line: &&str| self.dialect.pieces(line.as_bytes()) >= self.columns.len().max(2);
        let first_times = self.dialect.time_columns(first.as_bytes());
        let is_first_wide = is_wide(&first);
        for other in rest.split(['\n', '\r']).filter(|line| is_first_wide && is_wide(line)) {
            if self.dialect.has_time_in(other.as_bytes(), &first_times) {
                let lines = record.split(['\n', '\r']).filter(|line| !line.is_empty()).count();
                self.notes.rows_in_quotes.raise();
                return Err(DecodeError::RowsInQuotes { lines });
            }
            self.notes.joined_lines.raise();
        }
        Ok(())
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
        self.null_marks.as_ref().is_some_and(|[_, empty]| empty == text)
    }

    fn has_decimal_comma(&self, column: Column, text: &str) -> bool {
        let Some(style) = column.commas.style_of(text) else { return false };
        self.notes.commas[column.cell][style as usize].raise();
        style.rewrites()
    }
}

impl Splitter for Dialect {
    fn each_value(&self, record: &str, visit: &mut dyn FnMut(&str)) {
        let quotes = self.quotes_in(record.as_bytes());
        self.cells(record.as_bytes(), quotes).flatten().for_each(|cell| visit(&cell.text(record, quotes)));
    }
}

impl Syntax for Table {
    fn frame(&self, bytes: &[u8], from: usize, at_end: bool) -> Option<Frame> {
        lines::line_frame(bytes, from, at_end, |rest| self.dialect.row_len(rest, self.max_record_bytes, at_end))
    }

    fn whole_len(&self, bytes: &[u8]) -> usize {
        self.end_of_frames(bytes, self.dialect.late_row_start(bytes))
    }

    /// Empty rows, a log's directives and copies of the header are not records.
    #[inline]
    fn is_record(&self, row: &[u8]) -> bool {
        let is_directive = self.dialect.style != Style::Table && row.starts_with(b"#");
        !(is_directive || self.dialect.is_empty_row(row) || self.search.is_repeat(row))
    }

    fn long_frame(&self, start: &[u8], limit: usize) -> Box<dyn LongFrame> {
        lines::long_line(start, limit, LineEnd::FeedOrReturn)
    }

    fn decode(&self, records: Records<'_>, mut each: &mut dyn FnMut(RecordSpan, Decoded<'_>)) {
        self.decode_each(records, &mut each);
    }

    /// Applies `nulls` and decimal commas, so that the object's fields read as the row's do.
    fn write_object(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) {
        let (record, mut text, mut object) = (layout.decode_text(record), String::new(), ObjectWriter::open(out));
        let quotes = self.dialect.quotes_in(record.as_bytes());
        for ((name, commas), raw) in self.names.iter().zip(self.dialect.cells(record.as_bytes(), quotes).flatten()) {
            text.clear();
            raw.write_text(&record, quotes, &mut text);
            if self.nulls.contains(&text) {
                continue;
            } else if self.is_empty_mark(&text) {
                text.clear();
            } else if raw.plain(&record).is_some() && commas.style_of(&text).is_some_and(NumberStyle::rewrites) {
                decimal::write_with_point(&std::mem::take(&mut text), &mut text);
            }
            object.text(name, text.as_str());
        }
        object.close();
    }

    fn section(&self, input: &mut ReadBuffer, len: usize, layout: &Layout) -> Result<Section, FileError> {
        let header = match self.search.find(&input.pending[..len], layout) {
            None => return Ok(Section::Continues(len)),
            Some((0, header)) => header,
            Some((start, _)) => return Ok(Section::Continues(start)),
        };
        input.fill(header.end + HEAD_BYTES)?;
        let rows = &input.pending[header.end..input.pending.len().min(header.end + HEAD_BYTES)];
        let table = self.next(&header, input.position, layout, rows);
        input.discard(header.end);
        Ok(Section::Starts(Box::new(table)))
    }

    fn header(&self) -> Option<&str> {
        self.own_header.as_deref()
    }

    fn notes(&self, _: Option<u8>) -> Vec<String> {
        self.notes.raised()
    }
}
