//! Reads the text of a cell, which depends on how its row writes quotes.

use std::ops::Range;

use memchr::{memchr, memchr2};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quotes {
    /// A quote inside a quoted cell is `""`.
    Doubled,
    /// It is `\"`. Other backslashes stay as written, as they do in the file's rows that have no such quote.
    Escaped,
    /// Quotes are text like any other.
    Literal,
}

impl Quotes {
    /// The quote that ends a cell whose text goes on at `at`.
    #[inline]
    pub fn closing(self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            let rest = bytes.get(at..)?;
            at += if self == Self::Escaped { memchr2(b'"', b'\\', rest) } else { memchr(b'"', rest) }?;
            if bytes[at] == b'"' && (self == Self::Escaped || bytes.get(at + 1) != Some(&b'"')) {
                return Some(at);
            }
            at += 2;
        }
    }
}

/// One cell of a row, as written.
#[derive(Clone, Copy, Debug)]
pub(super) struct RawCell {
    pub start: usize,
    pub end: usize,
    /// The index of the closing quote, if the cell is quoted.
    pub closing_quote: Option<usize>,
}

impl RawCell {
    /// The range of `row` that is the cell's text, unless quotes stand in the middle of it.
    #[inline(always)]
    pub fn plain(self, row: &str) -> Option<Range<usize>> {
        let Some(close) = self.closing_quote else { return Some(self.start..self.end) };
        (close + 1 == self.end && !row[self.start + 1..close].contains('"')).then_some(self.start + 1..close)
    }

    pub fn is_blank(self, row: &str) -> bool {
        self.plain(row).is_some_and(|range| row[range].trim().is_empty())
    }

    pub fn write_text(self, row: &str, quotes: Quotes, out: &mut String) {
        let Some(close) = self.closing_quote else { return out.push_str(&row[self.start..self.end]) };
        let quote = if quotes == Quotes::Escaped { "\\\"" } else { "\"\"" };
        for (index, part) in row[self.start + 1..close].split(quote).enumerate() {
            out.push_str(if index > 0 { "\"" } else { "" });
            out.push_str(part);
        }
        out.push_str(&row[close + 1..self.end]);
    }

    pub fn text(self, row: &str, quotes: Quotes) -> String {
        let mut text = String::new();
        self.write_text(row, quotes, &mut text);
        text
    }
}
