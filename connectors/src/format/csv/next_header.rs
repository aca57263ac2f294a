//! Finds another header among a table's rows, as where exports were concatenated or a log was started again.
//!
//! One thread does this for a whole file, so it looks only at lines that have one of the header's rarer words.

use std::cmp::Reverse;
use std::collections::HashSet;

use memchr::{memchr2, memmem, memrchr2};

use super::dialect::{Dialect, Style};
use super::header::{Header, dialects, fold, words};
use crate::format::Layout;

const WORDS_SOUGHT: usize = 3;
/// The words are chosen among those of so many columns.
const WORDS_TRIED: usize = 32;
/// How rare a word is, is measured in so many bytes of rows.
const SAMPLE_BYTES: usize = 1024;
/// Rows are searched so many bytes at a time, as a file may have a header every few lines.
const BLOCK_BYTES: usize = 4096;

#[derive(Debug)]
pub(super) struct HeaderSearch {
    dialect: Dialect,
    row: Vec<u8>,
    /// The header's names, [folded](fold).
    names: HashSet<String>,
    /// The words to search for, in lower case.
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
        // A usable header has every wanted name, so one of those finds it. The others find most unusable ones.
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
        let (mut block_start, mut row_start) = (0, 0);
        let line_end = |at: usize| memchr2(b'\n', b'\r', &rows[at..]).map_or(rows.len(), |len| at + len);
        while block_start < rows.len() {
            let block = block_start..line_end(rows.len().min(block_start + BLOCK_BYTES));
            block_start = block.end;
            for start in self.likely_lines(&rows[block.clone()]).into_iter().map(|start| block.start + start) {
                let end = line_end(start);
                let Some(header) = self.header_of(&rows[start..end], layout) else { continue };
                // The line may be inside a quoted cell.
                while row_start < start {
                    row_start += self.dialect.row_len(&rows[row_start..], layout.max_record_bytes, true)? + 1;
                }
                if row_start == start {
                    return Some((start, Header { end: rows.len().min(end + 1), ..header }));
                }
            }
        }
        None
    }

    /// The starts of the lines in which one of the words stands on its own, in order.
    fn likely_lines(&self, lines: &[u8]) -> Vec<usize> {
        let (text, mut starts) = (lines.to_ascii_lowercase(), Vec::new());
        let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
        for word in &self.words {
            let mut line_end = 0;
            for at in memmem::find_iter(&text, word) {
                if at >= line_end && !is_letter(at.wrapping_sub(1)) && !is_letter(at + word.len()) {
                    starts.push(memrchr2(b'\n', b'\r', &text[..at]).map_or(0, |end| end + 1));
                    line_end = memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |len| at + len);
                }
            }
        }
        starts.sort_unstable();
        starts.dedup();
        starts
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

    /// Whether the line has a number or a time. That tells a row that mentions columns, as in an audit table, from a
    /// header.
    fn has_value(&self, line: &[u8], layout: &Layout) -> bool {
        line.split(|byte| b",;\t|\"".contains(byte)).any(|cell| {
            let digits = cell.iter().filter(|byte| byte.is_ascii_digit()).count();
            digits > cell.iter().filter(|byte| byte.is_ascii_alphabetic()).count()
                && !self.names.contains(&fold(&layout.decode_text(cell)))
        })
    }
}
