//! Joins the parts of container log lines into records.
//!
//! A record stands where its last part does, so the other stream's lines never wait for it. What is open at a position
//! follows from all lines before it, so a reader that seeks reads those again.

use super::Chunk;
use super::chunk::JoinedRecord;
use crate::text::cri::{Line, STREAMS};

/// A line that a file ends in the midst of has the position of that end, plus 1 for `stdout` and 2 for `stderr`. So each
/// record has a position of its own, from which reading can go on.
pub(super) const PAST_END: u64 = STREAMS.len() as u64;

#[derive(Default)]
pub(super) struct Joiner {
    /// For each stream, the parts so far.
    open: [Option<Parts>; 2],
}

#[derive(Default)]
struct Parts {
    /// Whole lines, with a line feed between them; or the start of a record that is too long.
    lines: Vec<u8>,
    last_position: u64,
    is_too_long: bool,
}

/// Records, and the text that they lie in.
#[derive(Default)]
pub(super) struct Joined {
    pub bytes: Vec<u8>,
    pub records: Vec<JoinedRecord>,
}

impl Joiner {
    pub fn is_open(&self) -> bool {
        self.open.iter().any(Option::is_some)
    }

    /// The records that end in these lines.
    pub fn join(&mut self, lines: &Chunk, limit: usize) -> Joined {
        let mut joined = Joined { bytes: Vec::with_capacity(lines.len()), records: Vec::new() };
        lines.lines(|span, is_too_long| {
            let (text, position, after) = (lines.raw(span), lines.position_of(span), lines.position_after(span));
            let line = Line::read(text).filter(|line| line.is_partial || self.open[line.stream].is_some());
            let Some(Line { stream, is_partial, .. }) = line else {
                return joined.push(text, position, after, is_too_long);
            };
            self.open[stream].get_or_insert_default().add(text, position, is_too_long, limit);
            if let Some(parts) = self.open[stream].take_if(|_| !is_partial) {
                joined.push(&parts.lines, position, after, parts.is_too_long);
            }
        });
        joined
    }

    /// What is open at the file's `end`, as far as its positions are no greater than `bound`.
    pub fn finish(&mut self, end: u64, bound: u64) -> Joined {
        let mut joined = Joined::default();
        for (after, open) in (end + 1..=bound).zip(&mut self.open) {
            if let Some(parts) = open.take() {
                joined.push(&parts.lines, parts.last_position, after, parts.is_too_long);
            }
        }
        joined
    }
}

impl Parts {
    fn add(&mut self, line: &[u8], position: u64, is_too_long: bool, limit: usize) {
        if !self.is_too_long {
            self.lines.extend((!self.lines.is_empty()).then_some(b'\n'));
            self.lines.extend_from_slice(line);
        }
        if self.lines.len() > limit {
            (self.lines, self.is_too_long) = (Chunk::excerpt(&self.lines, limit).to_vec(), true);
        }
        (self.last_position, self.is_too_long) = (position, self.is_too_long || is_too_long);
    }
}

impl Joined {
    fn push(&mut self, text: &[u8], last_line: u64, after: u64, is_too_long: bool) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(text);
        self.records.push(JoinedRecord { range: start..self.bytes.len(), last_line, after, is_too_long });
    }
}
