//! Cuts CSV text into rows and cells.
//!
//! Well-formed text reads as with the `csv` crate, against which it is tested. That crate cannot give up on an
//! unclosed quote and go back to the end of its line, and it copies every cell.

use memchr::{memchr, memchr_iter, memchr2, memchr3, memrchr, memrchr2};

use super::cells::{Quotes, RawCell};
use crate::simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub separator: u8,
    /// Spaces after a separator are not part of the cell.
    pub padded: bool,
    pub style: Style,
    /// How many cells the header has; 0 until it is found.
    pub columns: usize,
}

/// In the two kinds of log, a row is one line, and lines that start with `#` are directives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Table,
    Zeek,
    /// The W3C extended log format.
    W3c,
}

impl Dialect {
    pub(super) fn new(separator: u8) -> Self {
        Self { separator, padded: false, style: Style::Table, columns: 0 }
    }

    /// The length, without its line end, of the row that `bytes` start with. `None` if more bytes must tell.
    ///
    /// A row goes on over line breaks inside quotes, provided that each such quote closes at the end of a cell and
    /// the row stays within `limit` bytes. Otherwise the quote is a stray one, and the row is its first line alone.
    pub fn row_len(self, bytes: &[u8], limit: usize, at_end: bool) -> Option<usize> {
        let view = &bytes[..bytes.len().min(limit.saturating_add(1))];
        match if self.style == Style::Table { self.find_row_end(view) } else { RowEnd::FirstLine } {
            RowEnd::At(len) => Some(len),
            RowEnd::NotSeen { .. } if bytes.len() <= limit && !at_end => None,
            RowEnd::NotSeen { in_quotes: false } if bytes.len() <= limit => {
                Some(self.first_line_as_row(bytes, true).unwrap_or(bytes.len()))
            }
            _ => memchr2(b'\n', b'\r', bytes).or(at_end.then_some(bytes.len())),
        }
    }

    fn find_row_end(self, bytes: &[u8]) -> RowEnd {
        // Without a bound, a file of stray quotes could be searched to the size limit from each of its lines.
        const MAX_MULTILINE_CELLS: usize = 256;
        // No cell is taken to hold so many rows. Otherwise a stray quote would hold up a followed file until that had
        // grown by the size limit.
        const ROWS_IN_NO_CELL: usize = 8;
        let (mut at, mut multiline_cells) = (0, 0);
        while let Some(found) = memchr3(b'"', b'\n', b'\r', &bytes[at..]) {
            let open = at + found;
            if bytes[open] != b'"' {
                return RowEnd::At(open);
            }
            at = open + 1;
            if !self.starts_cell(&bytes[..open]) {
                continue;
            }
            let close = self.closing_quote(bytes, at);
            let is_multiline = close.is_none_or(|close| memchr2(b'\n', b'\r', &bytes[open..close]).is_some());
            if is_multiline
                && multiline_cells == 0
                && (self.first_line_as_row(bytes, false).is_some()
                    || self.is_followed_by_rows(&bytes[..close.unwrap_or(bytes.len())], ROWS_IN_NO_CELL, false))
            {
                return RowEnd::FirstLine;
            }
            let Some(close) = close else { return RowEnd::NotSeen { in_quotes: true } };
            at = close + 1;
            multiline_cells += usize::from(is_multiline);
            if is_multiline && (!self.may_end_cell(bytes, close) || multiline_cells > MAX_MULTILINE_CELLS) {
                return RowEnd::FirstLine;
            }
        }
        RowEnd::NotSeen { in_quotes: false }
    }

    /// The length of the first line, if it is a whole row although it leaves a quote open.
    ///
    /// That is so if it writes its quotes as `\"`. It is also so if it and the next line are rows with tabs between
    /// their cells: programs that write tabs seldom quote, and those that do seldom put a whole row inside a cell.
    #[cold]
    fn first_line_as_row(self, bytes: &[u8], at_end: bool) -> Option<usize> {
        let line = &bytes[..memchr2(b'\n', b'\r', bytes)?];
        let is_row = self.strict_cells(line, Quotes::Escaped) == Some(self.columns)
            || self.separator == b'\t' && self.has_all_cells(line) && self.is_followed_by_rows(bytes, 1, at_end);
        is_row.then_some(line.len())
    }

    /// Whether the `count` whole lines after the first look like rows: each has all its cells, and a time in a column
    /// where the first has one.
    #[cold]
    fn is_followed_by_rows(self, bytes: &[u8], count: usize, at_end: bool) -> bool {
        let whole = if at_end { bytes } else { &bytes[..memrchr2(b'\n', b'\r', bytes).unwrap_or(0)] };
        let mut lines = whole.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_empty());
        let times = self.time_columns(lines.next().unwrap_or_default());
        lines.take(count).take_while(|line| self.has_all_cells(line) && self.has_time_in(line, &times)).count() == count
    }

    /// The quote that ends a cell whose text goes on at `at`. A `\"` does so only where a cell can end.
    fn closing_quote(self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            let close = Quotes::Doubled.closing(bytes, at)?;
            if !bytes[..close].ends_with(b"\\") || self.may_end_cell(bytes, close) {
                return Some(close);
            }
            at = close + 1;
        }
    }

    /// The start of a row that is as near the end of `bytes` as can be found without following every quote in them.
    pub fn late_row_start(self, bytes: &[u8]) -> usize {
        const LINES_TO_TRY: usize = 16;
        let line_start = |at: usize| memrchr2(b'\n', b'\r', &bytes[..at]).map_or(0, |end| end + 1);
        let Some(first_quote) = memchr(b'"', bytes).filter(|_| self.style == Style::Table) else {
            return line_start(bytes.len());
        };
        let mut start = bytes.len();
        for _ in 0..LINES_TO_TRY {
            let Some(quote) = memrchr(b'"', &bytes[..start]) else { break };
            start = line_start(quote);
            // If a quote were open before this line, it would close inside a cell and so count as a stray one.
            if self.closing_quote(bytes, start).is_some_and(|close| !self.may_end_cell(bytes, close)) {
                return start;
            }
        }
        line_start(first_quote)
    }

    fn may_end_cell(self, bytes: &[u8], quote: usize) -> bool {
        bytes.get(quote + 1).is_none_or(|next| [self.separator, b'\n', b'\r'].contains(next))
    }

    fn starts_cell(self, before: &[u8]) -> bool {
        before.iter().rfind(|&&byte| !(self.padded && byte == b' ')).is_none_or(|&byte| byte == self.separator)
    }

    /// How many cells the line has if quotes are ignored.
    pub fn pieces(self, line: &[u8]) -> usize {
        memchr_iter(self.separator, line).count() + 1
    }

    fn has_all_cells(self, line: &[u8]) -> bool {
        self.columns > 1 && self.pieces(line) == self.columns
    }

    /// For each of the line's [pieces](Self::pieces), whether it has enough digits to be a time.
    pub fn time_columns(self, line: &[u8]) -> Vec<bool> {
        const DIGITS: usize = 6;
        let pieces = line.split(|byte| *byte == self.separator);
        pieces.map(|piece| piece.iter().filter(|byte| byte.is_ascii_digit()).count() >= DIGITS).collect()
    }

    /// Whether the line has a time in one of another line's [`time_columns`](Self::time_columns).
    pub fn has_time_in(self, line: &[u8], columns: &[bool]) -> bool {
        self.time_columns(line).iter().zip(columns).any(|(own, other)| *own && *other)
    }

    /// The cells of one row. The last item is an error, with the quote's index, if a quote is not closed.
    pub(super) fn cells(self, row: &[u8], quotes: Quotes) -> impl Iterator<Item = Result<RawCell, usize>> {
        // CloudFront separates the names of its header with spaces, and its cells with tabs.
        let separator = if self.style == Style::W3c && row.contains(&b'\t') { b'\t' } else { self.separator };
        let mut next = 0;
        std::iter::from_fn(move || {
            let mut start = next;
            while self.padded && row.get(start) == Some(&b' ') {
                start += 1;
            }
            let mut quote = None;
            if row.get(start..)?.first() == Some(&b'"') && quotes != Quotes::Literal {
                quote = quotes.closing(row, start + 1);
                if quote.is_none() {
                    next = row.len() + 1;
                    return Some(Err(start));
                }
            }
            let end = simd::find(row, quote.unwrap_or(start), separator);
            next = end + 1;
            Some(Ok(RawCell { start, end, closing_quote: quote }))
        })
    }

    /// What quotes mean in this row. A row that is valid by RFC 4180 and has all its cells is read by that.
    pub(super) fn quotes_in(self, row: &[u8]) -> Quotes {
        let fits = |quotes| self.strict_cells(row, quotes).is_some_and(|cells| cells <= self.columns);
        let lacks_cells = || self.cells(row, Quotes::Doubled).flatten().count() < self.columns;
        if self.style == Style::Zeek {
            Quotes::Literal
        } else if memchr(b'\\', row).is_some() && !fits(Quotes::Doubled) && fits(Quotes::Escaped) {
            Quotes::Escaped
        } else if self.separator == b'\t' && self.has_all_cells(row) && lacks_cells() {
            Quotes::Literal
        } else {
            Quotes::Doubled
        }
    }

    /// How many cells a row has, without empty ones past the header's, if quotes stand only around whole cells.
    fn strict_cells(self, row: &[u8], quotes: Quotes) -> Option<usize> {
        self.cells(row, quotes).try_fold(0, |count, cell| {
            let RawCell { start, end, closing_quote } = cell.ok()?;
            let is_strict = closing_quote.map_or_else(|| !row[start..end].contains(&b'"'), |close| close + 1 == end);
            is_strict.then_some(count + usize::from(count < self.columns || start < end))
        })
    }

    /// Whether the row has only separators and white space, as spreadsheets write for an empty row.
    pub fn is_empty_row(self, row: &[u8]) -> bool {
        row.iter().all(|&byte| byte == self.separator || byte.is_ascii_whitespace())
    }
}

enum RowEnd {
    At(usize),
    /// The row has a stray quote, so it ends with its first line.
    FirstLine,
    NotSeen {
        in_quotes: bool,
    },
}
