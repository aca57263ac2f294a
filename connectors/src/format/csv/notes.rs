//! What was assumed in reading the tables of one file.

use crate::format::syntax::Note;

#[derive(Debug)]
pub(super) struct Notes {
    title_rows: usize,
    /// For each wanted field, by [`NumberStyle`](super::decimal::NumberStyle).
    pub commas: Vec<[Note; 3]>,
    pub next_header: Note,
    pub joined_lines: Note,
    pub rows_in_quotes: Note,
}

impl Notes {
    pub fn new(title_rows: usize, fields: &[String]) -> Self {
        let commas = |name: &String| {
            let left = format!(
                "column {name:?} has cells like 1,234, whose comma may mark decimals or thousands, so they were read \
                 as text; write them as 1.234 or 1234"
            );
            let point = format!("column {name:?} was read with points between thousands, so 1.234 is 1234");
            [left, format!("column {name:?} was read with decimal commas, so 1,5 is 1.5"), point].map(Note::new)
        };
        Self {
            title_rows,
            commas: fields.iter().map(commas).collect(),
            next_header: Note::new("it has another header further down, by which the rows below that were read"),
            rows_in_quotes: Note::new(
                "quotes join lines that look like rows of their own, so those were quarantined as one; if \
                 they are stray quotes, remove them",
            ),
            joined_lines: Note::new(
                "a quoted cell spans lines that each have all the cells of a row; they were read as one record, so \
                 if its quotes are stray ones, remove them",
            ),
        }
    }

    pub fn raised(&self) -> Vec<String> {
        let title = match self.title_rows {
            0 => None,
            1 => Some("1 row above the header was skipped".to_owned()),
            rows => Some(format!("{rows} rows above the header were skipped")),
        };
        let notes = self.commas.iter().flatten().chain([&self.next_header, &self.joined_lines, &self.rows_in_quotes]);
        title.into_iter().chain(notes.filter_map(Note::if_raised)).collect()
    }
}
