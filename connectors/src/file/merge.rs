//! Merges the lines of a log whose writer has split long ones, as container runtimes do.
//!
//! A merged record stands where its last line does, so lines of the other stream never wait for it. Which records are
//! open at a position follows from all the lines before it, so a reader that seeks must read those again.

use super::chunk::Chunk;
use crate::format::{LinePart, ReadLinePart, excerpt};

/// How far past a file's end a position can be. A record that is still open at the end is followed by the position of
/// that end, plus 1 for standard output or 2 for standard error. So each record has its own position to resume from.
pub(super) const PAST_END: u64 = 2;

pub(super) struct LineMerger {
    read_part: ReadLinePart,
    /// The unfinished record of each stream.
    open: [Option<OpenRecord>; PAST_END as usize],
}

#[derive(Default)]
struct OpenRecord {
    /// Whole lines with line feeds between them, or the excerpt of a record that is too long.
    lines: Vec<u8>,
    last_position: u64,
    is_too_long: bool,
}

impl LineMerger {
    pub fn new(read_part: ReadLinePart) -> Self {
        Self { read_part, open: Default::default() }
    }

    pub fn is_open(&self) -> bool {
        self.open.iter().any(Option::is_some)
    }

    /// Adds to `merged` the records that end in these lines.
    pub fn merge(&mut self, lines: &Chunk, limit: usize, merged: &mut Chunk) {
        lines.for_each_span(|span, is_too_long| {
            let (text, position, after) = (lines.raw(span), lines.position_of(span), lines.position_after(span));
            let part = (self.read_part)(text).filter(|part| part.is_partial || self.open[part.stream].is_some());
            let Some(LinePart { stream, is_partial }) = part else {
                return merged.push(text, position, after, is_too_long);
            };
            self.open[stream].get_or_insert_default().add(text, position, is_too_long, limit);
            if let Some(record) = self.open[stream].take_if(|_| !is_partial) {
                merged.push(&record.lines, position, after, record.is_too_long);
            }
        });
    }

    /// Adds to `merged` the records that are open at the file's `end`, unless the position after one exceeds `bound`.
    pub fn finish(&mut self, end: u64, bound: u64, merged: &mut Chunk) {
        for (after, open) in (end + 1..=bound).zip(&mut self.open) {
            if let Some(record) = open.take() {
                merged.push(&record.lines, record.last_position, after, record.is_too_long);
            }
        }
    }
}

impl OpenRecord {
    fn add(&mut self, line: &[u8], position: u64, is_too_long: bool, limit: usize) {
        if !self.is_too_long {
            self.lines.extend((!self.lines.is_empty()).then_some(b'\n'));
            self.lines.extend_from_slice(line);
        }
        if self.lines.len() > limit {
            (self.lines, self.is_too_long) = (excerpt(&self.lines, limit).to_vec(), true);
        }
        (self.last_position, self.is_too_long) = (position, self.is_too_long || is_too_long);
    }
}
