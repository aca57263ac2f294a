//! Finds a further header among a table's rows, as there is where exports were joined or a log was started again.
//!
//! One thread does this for a whole file, so it looks only at lines that have one of the header's rarer words.

use std::cmp::Reverse;
use std::collections::HashSet;

use memchr::{memchr2, memmem, memrchr2};

use super::dialect::Style;
use super::header::{dialects, fold, words};
use super::{Dialect, Header};
use crate::Layout;

const WORDS_SOUGHT: usize = 3;
/// Words are chosen among so many, by so many bytes of rows.
const WORDS_TRIED: usize = 32;
const SAMPLE_BYTES: usize = 4096;

#[derive(Debug)]
pub(super) struct HeaderSearch {
    dialect: Dialect,
    row: Vec<u8>,
    /// Folded.
    names: HashSet<String>,
    /// In lower case.
    words: Vec<Vec<u8>>,
}

impl HeaderSearch {
    /// `rows` are the first below the header.
    pub fn below(header: &Header, layout: &Layout, rows: &[u8]) -> Self {
        let sample = rows[..rows.len().min(SAMPLE_BYTES)].to_ascii_lowercase();
        let rarest = |names: &[String]| {
            let all = names.iter().filter_map(|name| words(name).max_by_key(|word| word.len())).take(WORDS_TRIED);
            let mut all: Vec<_> = all.map(|word| layout.encoding.encode(word).0.to_ascii_lowercase()).collect();
            all.sort_by_cached_key(|word| (memmem::find_iter(&sample, word).count(), Reverse(word.len())));
            all
        };
        // A header that can be used has the first of these. One that cannot is likely to have another.
        let (wanted, any) = (rarest(&layout.fields), rarest(&header.names));
        let sought: HashSet<_> = match header.dialect.style {
            Style::Table => wanted.into_iter().take(1).chain(any.into_iter().take(WORDS_SOUGHT)).collect(),
            Style::Zeek | Style::W3c => [b"#fields".to_vec()].into(),
        };
        Self {
            dialect: header.dialect,
            row: header.row.clone(),
            names: header.names.iter().map(|name| fold(name)).filter(|name| !name.is_empty()).collect(),
            words: sought.into_iter().collect(),
        }
    }

    /// Whether the row is the header once more, which changes nothing.
    #[inline]
    pub fn is_repeat(&self, row: &[u8]) -> bool {
        row == self.row
    }

    /// The first other header in these whole rows, and its start.
    pub fn find(&self, rows: &[u8], layout: &Layout) -> Option<(usize, Header)> {
        let (lowered, mut from, mut row_start) = (rows.to_ascii_lowercase(), 0, 0);
        let mut places: Vec<_> = self.words.iter().map(|word| places(&lowered, word).peekable()).collect();
        while let Some(at) = places.iter_mut().filter_map(|places| places.peek().copied()).min() {
            places.iter_mut().for_each(|places| _ = places.next_if_eq(&at));
            if at < from {
                continue;
            }
            let start = memrchr2(b'\n', b'\r', &rows[..at]).map_or(0, |end| end + 1);
            from = memchr2(b'\n', b'\r', &rows[start..]).map_or(rows.len(), |len| start + len);
            let Some(header) = self.header_of(&rows[start..from], layout) else { continue };
            // The line may be inside a quoted cell.
            while row_start < start {
                row_start += self.dialect.row_len(&rows[row_start..], layout.max_record_bytes, true)? + 1;
            }
            if row_start == start {
                return Some((start, Header { end: rows.len().min(from + 1), ..header }));
            }
        }
        None
    }

    fn header_of(&self, line: &[u8], layout: &Layout) -> Option<Header> {
        if line.len() > layout.max_record_bytes || self.is_repeat(line) {
            return None;
        } else if self.dialect.style != Style::Table {
            return Header::of_directive(line, layout);
        } else if self.has_value(line, layout) {
            return None;
        }
        let mut headers = dialects(line).filter_map(|dialect| Header::of_row(line, dialect, layout));
        headers.find(|header| {
            let names: HashSet<_> = header.names.iter().map(|name| fold(name)).filter(|it| !it.is_empty()).collect();
            let known = names.intersection(&self.names).count();
            let has_wanted = header.is_complete() && !layout.fields.is_empty();
            known >= self.names.len().clamp(1, 2) && (has_wanted || known * 2 > names.len())
        })
    }

    /// Whether a cell is a number or a time, and no name. A row that mentions columns, as in an audit table, has one.
    fn has_value(&self, line: &[u8], layout: &Layout) -> bool {
        line.split(|byte| b",;\t|\"".contains(byte)).any(|cell| {
            let digits = cell.iter().filter(|byte| byte.is_ascii_digit()).count();
            digits > cell.iter().filter(|byte| byte.is_ascii_alphabetic()).count()
                && !self.names.contains(&fold(&layout.encoding.decode_without_bom_handling(cell).0))
        })
    }
}

/// Where the word stands on its own.
fn places<'a>(text: &'a [u8], word: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    memmem::find_iter(text, word).filter(move |at| !is_letter(at.wrapping_sub(1)) && !is_letter(at + word.len()))
}
