//! Cuts CSV text into rows and cells.
//!
//! Well-formed text reads as with the `csv` crate, against which it is tested. That crate cannot give up on an
//! unclosed quote and go back to the end of its line, and it copies every cell.

use memchr::{memchr, memchr2, memchr3, memrchr, memrchr2};

use crate::words;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub separator: u8,
    /// Spaces after a separator are not part of the cell.
    pub padded: bool,
}

/// One cell of a row, as written.
#[derive(Clone, Copy, Debug)]
pub(super) struct RawCell {
    pub start: usize,
    pub end: usize,
    /// The index of the closing quote, if the cell is quoted.
    pub closing_quote: Option<usize>,
}

impl Dialect {
    /// The length, without its line end, of the row that `bytes` start with. `None` if more bytes must tell.
    ///
    /// A row goes on over line breaks inside quotes, provided that each such quote closes at the end of a cell and
    /// the row stays within `limit` bytes. Otherwise the quote is a stray one, and the row is its first line alone.
    pub fn row_len(self, bytes: &[u8], limit: usize, at_end: bool) -> Option<usize> {
        let view = &bytes[..bytes.len().min(limit.saturating_add(1))];
        match self.search(view) {
            Search::Ends(len) => Some(len),
            Search::RunsOut { .. } if bytes.len() <= limit && !at_end => None,
            Search::RunsOut { in_quotes: false } if bytes.len() <= limit => Some(bytes.len()),
            _ => memchr2(b'\n', b'\r', bytes).or(at_end.then_some(bytes.len())),
        }
    }

    fn search(self, bytes: &[u8]) -> Search {
        // Without a bound, a file of stray quotes could be searched to the size limit from each of its lines.
        const MAX_BROKEN_CELLS: usize = 256;
        let (mut at, mut broken_cells) = (0, 0);
        while let Some(found) = memchr3(b'"', b'\n', b'\r', &bytes[at..]) {
            let open = at + found;
            if bytes[open] != b'"' {
                return Search::Ends(open);
            }
            at = open + 1;
            if !self.starts_cell(&bytes[..open]) {
                continue;
            }
            let Some(close) = closing_quote(bytes, at) else { return Search::RunsOut { in_quotes: true } };
            at = close + 1;
            if memchr2(b'\n', b'\r', &bytes[open..close]).is_some() {
                broken_cells += 1;
                if !self.may_end_cell(bytes, close) || broken_cells > MAX_BROKEN_CELLS {
                    return Search::StrayQuote;
                }
            }
        }
        Search::RunsOut { in_quotes: false }
    }

    /// The start of some row, as near the end of `bytes` as can be told without following every quote from their start.
    pub fn late_row_start(self, bytes: &[u8]) -> usize {
        const LINES_TO_TRY: usize = 16;
        let line_start = |at: usize| memrchr2(b'\n', b'\r', &bytes[..at]).map_or(0, |end| end + 1);
        let Some(first_quote) = memchr(b'"', bytes) else { return line_start(bytes.len()) };
        let mut start = bytes.len();
        for _ in 0..LINES_TO_TRY {
            let Some(quote) = memrchr(b'"', &bytes[..start]) else { break };
            start = line_start(quote);
            // A quote that was open before this line would close badly, so it would be a stray one.
            if closing_quote(bytes, start).is_some_and(|close| !self.may_end_cell(bytes, close)) {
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

    /// The cells of one row. The last item is an error, with the quote's index, if a quote is not closed.
    pub(super) fn cells(self, row: &[u8]) -> impl Iterator<Item = Result<RawCell, usize>> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let mut start = next;
            while self.padded && row.get(start) == Some(&b' ') {
                start += 1;
            }
            let mut quote = None;
            if row.get(start..)?.first() == Some(&b'"') {
                quote = closing_quote(row, start + 1);
                if quote.is_none() {
                    next = row.len() + 1;
                    return Some(Err(start));
                }
            }
            let end = words::find(row, quote.unwrap_or(start), self.separator);
            next = end + 1;
            Some(Ok(RawCell { start, end, closing_quote: quote }))
        })
    }

    /// Whether the row has only separators and white space, as spreadsheets write for an empty row.
    pub fn is_empty_row(self, row: &[u8]) -> bool {
        row.iter().all(|&byte| byte == self.separator || byte.is_ascii_whitespace())
    }
}

enum Search {
    Ends(usize),
    StrayQuote,
    RunsOut { in_quotes: bool },
}

/// The quote that ends a cell whose text goes on at `at`.
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

impl RawCell {
    /// The range of `row` that is the cell's text, unless quotes stand in the middle of it.
    #[inline(always)]
    pub fn plain(self, row: &str) -> Option<std::ops::Range<usize>> {
        let Some(close) = self.closing_quote else { return Some(self.start..self.end) };
        (close + 1 == self.end && !row[self.start + 1..close].contains('"')).then_some(self.start + 1..close)
    }

    pub fn write_text(self, row: &str, out: &mut String) {
        let Some(close) = self.closing_quote else { return out.push_str(&row[self.start..self.end]) };
        for (index, part) in row[self.start + 1..close].split("\"\"").enumerate() {
            out.push_str(if index > 0 { "\"" } else { "" });
            out.push_str(part);
        }
        out.push_str(&row[close + 1..self.end]);
    }

    pub fn text(self, row: &str) -> String {
        let mut text = String::new();
        self.write_text(row, &mut text);
        text
    }
}
