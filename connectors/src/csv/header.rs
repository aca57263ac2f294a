//! Finds a table's header and separator: the first row, cut in the likeliest way, that has every wanted name.

use std::cmp::Reverse;

use super::{Dialect, encoding};

/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 50;

/// Tied counts go to the earlier one. A bar is tried last, as it is common inside names.
const SEPARATORS: [u8; 4] = *b",;\t|";

#[derive(Debug)]
pub(crate) struct Header {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// For each wanted field, the columns that have its name.
    pub columns: Vec<Vec<usize>>,
    /// How many rows that are not empty stand above it.
    pub title_rows: usize,
    /// Where the rows below it start.
    pub end: usize,
}

impl Header {
    /// The header, or else the row that comes nearest to being one. `None` if `head` has no whole row.
    pub fn find(head: &[u8], fields: &[String], limit: usize, at_end: bool) -> Option<Self> {
        let mut best: Option<Self> = None;
        let (mut start, mut title_rows) = (0, 0);
        while start < head.len() && title_rows <= MAX_TITLE_ROWS {
            let rest = &head[start..];
            let Some(len) = memchr::memchr2(b'\n', b'\r', rest).or(at_end.then_some(rest.len())) else { break };
            let line = &rest[..len];
            if !line.iter().all(|byte| SEPARATORS.contains(byte) || byte.is_ascii_whitespace()) {
                for dialect in dialects(line) {
                    let Some(len) = dialect.row_len(rest, limit, at_end) else { return best };
                    let Some(names) = names(dialect, &rest[..len]) else { continue };
                    let columns = fields.iter().map(|field| columns_named(field, &names)).collect();
                    let header = Self { dialect, names, columns, title_rows, end: head.len().min(start + len + 1) };
                    if header.is_complete() {
                        return Some(header);
                    }
                    if best.as_ref().is_none_or(|best| header.rank() > best.rank()) {
                        best = Some(header);
                    }
                }
                title_rows += 1;
            }
            start += len + 1;
        }
        best
    }

    /// The text that it was found in, up to its end.
    pub fn text(&self, head: &[u8]) -> String {
        format!("{}\n", encoding::lenient(&head[..self.end]).trim_end_matches(['\r', '\n']))
    }

    /// Whether `head` starts with rows that fit below this header, and so has none of its own.
    pub fn is_continued_by(&self, head: &[u8], fields: &[String], limit: usize, at_end: bool) -> bool {
        // The first row may be the rest of one that a truncation has cut.
        let (mut rest, mut tries) = (head, 2);
        while tries > 0
            && !rest.is_empty()
            && let Some(len) = self.dialect.row_len(rest, limit, at_end)
        {
            if !self.dialect.is_empty_row(&rest[..len]) {
                let cells = names(self.dialect, &rest[..len]).unwrap_or_default();
                let is_title = cells.len() > 1 && cells[1..].iter().all(String::is_empty);
                if fields.iter().any(|field| !columns_named(field, &cells).is_empty()) {
                    return false;
                } else if cells.len() == self.names.len() && !is_title {
                    // Titles above a header of the file's own look no different from such a rest.
                    return tries == 2 || !Self::find(head, fields, limit, at_end).is_some_and(|it| it.is_complete());
                }
                tries -= 1;
            }
            rest = rest.get(len + 1..).unwrap_or_default();
        }
        false
    }

    pub fn is_complete(&self) -> bool {
        self.columns.iter().all(|columns| !columns.is_empty())
    }

    /// Whether it is a single cell with no wanted name, so that the header may still follow.
    pub fn looks_like_title(&self) -> bool {
        !self.is_complete() && self.rank() == (0, false)
    }

    fn rank(&self) -> (usize, bool) {
        (self.columns.iter().filter(|columns| !columns.is_empty()).count(), self.names.len() > 1)
    }

    /// The wanted fields that no column has.
    pub fn missing(&self, fields: &[String]) -> Vec<String> {
        let absent = fields.iter().zip(&self.columns).filter(|(_, columns)| columns.is_empty());
        absent.map(|(field, _)| field.clone()).collect()
    }
}

/// The ways to cut `line`, likeliest first.
fn dialects(line: &[u8]) -> impl Iterator<Item = Dialect> {
    let count = |separator: u8| memchr::memchr_iter(separator, line).count();
    let mut separators = SEPARATORS;
    separators[..3].sort_by_key(|&separator| Reverse(count(separator)));
    let likeliest = if count(separators[0]) == 0 && count(b'|') > 0 { b'|' } else { separators[0] };
    let others = separators.into_iter().filter(move |&separator| separator != likeliest && count(separator) > 0);
    std::iter::once(likeliest).chain(others).flat_map(move |separator| {
        let spaced = memchr::memmem::find_iter(line, &[separator, b' ']).count();
        let padded = (spaced > 0 && spaced == count(separator)).then_some(Dialect { separator, padded: true });
        // The unpadded form still follows, for a pipeline that names columns with their spaces.
        padded.into_iter().chain([Dialect { separator, padded: false }])
    })
}

fn names(dialect: Dialect, row: &[u8]) -> Option<Vec<String>> {
    let row = encoding::lenient(row);
    dialect.cells(row.as_bytes()).map(|cell| cell.ok().map(|cell| cell.text(&row))).collect()
}

/// The columns with exactly this name, or else the only one that differs just in case and spacing.
fn columns_named(field: &str, names: &[String]) -> Vec<usize> {
    let matching = |test: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| test(&names[at])).collect::<Vec<_>>();
    let exact = matching(&|name| name == field);
    if !exact.is_empty() || field.trim() != field {
        return exact;
    }
    let folded = fold(field);
    Some(matching(&|name| fold(name) == folded)).filter(|similar| similar.len() == 1).unwrap_or_default()
}

fn fold(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '_' | '\u{feff}'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase()
}
