//! Finds a table's header and separator: the first row, cut in the likeliest way, that has every wanted name.

use std::cmp::Reverse;

use super::cells::Quotes;
use super::dialect::{Dialect, Style};
use crate::format::Layout;

/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 50;

/// Of two that are equally frequent in a line, the earlier is tried first. A bar is tried last, as it is common inside
/// names.
const SEPARATORS: [u8; 4] = *b",;\t|";

#[derive(Debug)]
pub(super) struct Header {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// For each wanted field, the columns that have its name.
    pub columns: Vec<Vec<usize>>,
    /// For each wanted field, whether the header may lack it.
    pub is_optional: Vec<bool>,
    /// The header as it was written.
    pub row: Vec<u8>,
    /// How many rows that are not empty stand above it.
    pub title_rows: usize,
    /// Where the rows below it start.
    pub end: usize,
}

impl Header {
    /// The header, or else the row that comes nearest to being one. `None` if `head` has no whole row.
    pub fn find(head: &[u8], layout: &Layout, at_end: bool) -> Option<Self> {
        let mut best: Option<Self> = None;
        let mut title_rows = 0;
        for (start, line) in lines(head, at_end).filter(|(_, line)| !is_blank(line)).take(MAX_TITLE_ROWS + 1) {
            if let Some(header) = Self::among_directives(&head[start..], layout, at_end) {
                return Some(Self { title_rows, end: start + header.end, ..header });
            }
            for dialect in dialects(line) {
                let Some(len) = dialect.row_len(&head[start..], layout.max_record_bytes, at_end) else { return best };
                let Some(header) = Self::of_row(&head[start..start + len], dialect, layout) else { continue };
                let header = Self { title_rows, end: head.len().min(start + len + 1), ..header };
                if header.is_complete() {
                    return Some(header);
                }
                if best.as_ref().is_none_or(|best| header.rank() > best.rank()) {
                    best = Some(header);
                }
            }
            title_rows += 1;
        }
        best
    }

    fn among_directives(head: &[u8], layout: &Layout, at_end: bool) -> Option<Self> {
        let lines = lines(head, at_end).filter(|(_, line)| !is_blank(line));
        lines.take_while(|(_, line)| line.starts_with(b"#")).take(MAX_TITLE_ROWS + 1).find_map(|(start, line)| {
            Some(Self { end: head.len().min(start + line.len() + 1), ..Self::of_directive(line, layout)? })
        })
    }

    /// Reads Zeek's `#fields` line, in which the separator follows that word, or a web server's `#Fields:` line.
    pub(super) fn of_directive(line: &[u8], layout: &Layout) -> Option<Self> {
        let (names, separator, style) = match (line.strip_prefix(b"#fields"), line.strip_prefix(b"#Fields:")) {
            (Some([separator @ (b'\t' | b',' | b';' | b'|' | b' '), names @ ..]), _) => {
                (names, *separator, Style::Zeek)
            }
            (_, Some(names)) => (names.trim_ascii(), b' ', Style::W3c),
            _ => return None,
        };
        let header = Self::of_row(names, Dialect { style, ..Dialect::new(separator) }, layout)?;
        Some(Self { row: line.to_vec(), ..header })
    }

    pub(super) fn of_row(row: &[u8], dialect: Dialect, layout: &Layout) -> Option<Self> {
        let text = layout.decode_text(row);
        let text = text.trim_start_matches('\u{feff}');
        let cells = dialect.cells(text.as_bytes(), Quotes::Doubled);
        let names: Vec<_> = cells.map(|cell| Some(cell.ok()?.text(text, Quotes::Doubled))).collect::<Option<_>>()?;
        let columns_of = |field| {
            let mut found = layout.paths_of(field).iter().map(|path| columns_named(path, &names));
            found.find(|columns| !columns.is_empty()).unwrap_or_default()
        };
        let columns = layout.fields.iter().map(columns_of).collect();
        let is_optional = layout.fields.iter().map(|field| layout.paths.contains_key(field)).collect();
        let dialect = Dialect { columns: names.len(), ..dialect };
        Some(Self { dialect, names, columns, is_optional, row: row.to_vec(), title_rows: 0, end: 0 })
    }

    /// The file's text up to the header's end.
    pub fn text(&self, head: &[u8], layout: &Layout) -> String {
        let text = layout.decode_text(&head[..self.end]);
        format!("{}\n", text.trim_end_matches(['\r', '\n']))
    }

    /// Whether `head` starts with rows that fit below this header, and so has none of its own.
    pub fn is_continued_by(&self, head: &[u8], layout: &Layout, at_end: bool) -> bool {
        // The first row may be the rest of one that a truncation has cut.
        let (mut rest, mut tries) = (head, 2);
        while tries > 0
            && !rest.is_empty()
            && let Some(len) = self.dialect.row_len(rest, layout.max_record_bytes, at_end)
        {
            if !self.dialect.is_empty_row(&rest[..len]) {
                let row = Self::of_row(&rest[..len], self.dialect, layout);
                let cells = row.as_ref().map_or(&[][..], |row| &row.names);
                let is_title = cells.len() > 1 && cells[1..].iter().all(String::is_empty);
                let has_all = cells.get(self.names.len()..).is_some_and(|more| more.iter().all(String::is_empty));
                let is_directive = self.dialect.style != Style::Table && rest.starts_with(b"#");
                if is_directive || row.as_ref().is_some_and(|row| row.rank().0 > 0) {
                    return false;
                } else if has_all && !is_title {
                    // A title looks just like the rest of a cut row, so check that no header follows.
                    return tries == 2 || !Self::find(head, layout, at_end).is_some_and(|it| it.is_complete());
                }
                tries -= 1;
            }
            rest = rest.get(len + 1..).unwrap_or_default();
        }
        false
    }

    pub fn is_complete(&self) -> bool {
        let has_any = self.columns.is_empty() || self.rank().0 > 0;
        has_any
            && self.columns.iter().zip(&self.is_optional).all(|(columns, may_lack)| *may_lack || !columns.is_empty())
    }

    /// Whether it is a single cell or a comment with no wanted name, so that the header may still follow.
    pub fn looks_like_title(&self) -> bool {
        let is_comment = self.dialect.style == Style::Table && self.row.starts_with(b"#");
        !self.is_complete() && (self.rank() == (0, false) || is_comment && self.rank().0 == 0)
    }

    /// How likely it is to be the header: by how many wanted names it has, and then by having several cells.
    fn rank(&self) -> (usize, bool) {
        (self.columns.iter().filter(|columns| !columns.is_empty()).count(), self.names.len() > 1)
    }

    /// The wanted fields that no column has.
    pub fn missing(&self, fields: &[String]) -> Vec<String> {
        let is_needed =
            |at: usize| !self.is_optional[at] || self.is_optional.iter().all(|it| *it) && self.rank().0 == 0;
        (0..fields.len())
            .filter(|at| self.columns[*at].is_empty() && is_needed(*at))
            .map(|at| fields[at].clone())
            .collect()
    }

    /// A wanted field that several columns are named for, and the first two of them, counted from 1.
    pub fn repeated(&self, fields: &[String]) -> Option<(String, [usize; 2])> {
        let mut all = fields.iter().zip(&self.columns);
        all.find_map(|(field, columns)| Some((field.clone(), columns.first_chunk()?.map(|column| column + 1))))
    }
}

/// The whole lines, each with its start.
fn lines(bytes: &[u8], at_end: bool) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = 0;
    memchr::memchr2_iter(b'\n', b'\r', bytes).chain(at_end.then_some(bytes.len())).map(move |end| {
        let start = std::mem::replace(&mut start, end + 1);
        (start, &bytes[start..end])
    })
}

fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| SEPARATORS.contains(byte) || byte.is_ascii_whitespace())
}

/// The ways to cut `line`, likeliest first.
pub(super) fn dialects(line: &[u8]) -> impl Iterator<Item = Dialect> {
    let count = |separator: u8| memchr::memchr_iter(separator, line).count();
    let mut separators = SEPARATORS;
    separators[..3].sort_by_key(|&separator| Reverse(count(separator)));
    let likeliest = if count(separators[0]) == 0 && count(b'|') > 0 { b'|' } else { separators[0] };
    let others = separators.into_iter().filter(move |&separator| separator != likeliest && count(separator) > 0);
    std::iter::once(likeliest).chain(others).flat_map(move |separator| {
        let spaced = memchr::memmem::find_iter(line, &[separator, b' ']).count();
        let padded = Dialect { padded: true, ..Dialect::new(separator) };
        // The unpadded form still follows, for a pipeline that names columns with their spaces.
        (spaced > 0 && spaced == count(separator)).then_some(padded).into_iter().chain([Dialect::new(separator)])
    })
}

/// The columns with exactly this name, or else the only one that differs just in case and spacing.
fn columns_named(field: &str, names: &[String]) -> Vec<usize> {
    let matching = |test: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| test(&names[at])).collect::<Vec<_>>();
    let exact = matching(&|name| name == field);
    if !exact.is_empty() || field.trim() != field {
        return exact;
    }
    let folded = fold(field);
    let similar = matching(&|name| fold(name) == folded);
    // If all are spelled the same, the column is repeated. If not, there is no telling which is meant.
    if similar.iter().all(|&at| names[at] == names[similar[0]]) { similar } else { Vec::new() }
}

/// A name without differences of case and spacing.
pub(super) fn fold(name: &str) -> String {
    words(name).collect::<Vec<_>>().join("_").to_lowercase()
}

pub(super) fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| c.is_whitespace() || matches!(c, '_' | '\u{feff}')).filter(|word| !word.is_empty())
}
