//! Where JSON records start and end.
//!
//! A *frame* is a record, or none, with the punctuation before it. Its extent depends only on the bytes from its start
//! on, and is found without looking back. So a search can be fed in pieces, and reading can resume after any frame.

use std::ops::Range;
use std::sync::Arc;

use super::document::{ValueEnd, is_between_values};
use super::line::Line;
use super::wrapper::Wrapper;

/// How the records of a file or a message are laid out.
#[derive(Clone, Debug)]
pub(crate) enum Framing {
    /// Each line is an object, several of them, or an array of them.
    Lines,
    /// Objects and arrays of objects, on any number of lines.
    Document,
    /// The same, and an object that has an array in this field stands for that array's items.
    Wrapped(Arc<str>),
}

impl Framing {
    pub fn search(&self) -> Search {
        let before = match self {
            Self::Lines => Before::Line(Line::default()),
            Self::Document => Before::Document,
            Self::Wrapped(field) => Before::Wrapper(Wrapper::new(field)),
        };
        Search { before, value: None, extent: Extent::default(), seen: 0 }
    }

    /// The record of the frame at `from`, which may be empty, and where the next frame starts.
    /// With `at_end`, no bytes follow these.
    pub fn frame(&self, bytes: &[u8], from: usize, at_end: bool) -> Option<(Range<usize>, usize)> {
        let (rest, mut search) = (bytes.get(from..).filter(|rest| !rest.is_empty())?, self.search());
        let len = search.find(rest).or(at_end.then_some(rest.len()))?;
        let record = search.record().unwrap_or(len..len);
        Some((from + record.start..from + record.end, from + len))
    }

    /// All the records of `bytes`.
    pub fn records(&self, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let frames = std::iter::successors(self.frame(bytes, 0, true), |(_, next)| self.frame(bytes, *next, true));
        frames.map(|(record, _)| record).filter(|record| !record.is_empty())
    }
}

/// What is known of a frame's record, counted from the frame's start.
#[derive(Debug, Default)]
pub(super) struct Extent {
    /// It only ever moves to the byte that was just seen, or past it.
    pub start: usize,
    /// `None` is as far as the frame goes.
    pub end: Option<usize>,
    pub is_record: bool,
}

impl Extent {
    pub fn begin(&mut self, start: usize) {
        *self = Self { start, end: None, is_record: true };
    }
}

/// What a byte means for its frame.
pub(super) enum Step {
    Inside,
    /// It starts the record, which ends the frame.
    StartsValue,
    IsLast,
    /// It belongs to the next frame. This is never said of a frame's first byte.
    IsBeyond,
}

#[derive(Debug)]
enum Before {
    Line(Line),
    Document,
    Wrapper(Wrapper),
}

/// A search for the end of one frame.
#[derive(Debug)]
pub(crate) struct Search {
    before: Before,
    /// Takes over once it is clear that a value is the record.
    value: Option<ValueEnd>,
    extent: Extent,
    seen: usize,
}

impl Search {
    /// How many bytes of this piece belong to the frame, if it ends among them.
    pub fn find(&mut self, piece: &[u8]) -> Option<usize> {
        let len = self.find_end(piece);
        self.seen += len.unwrap_or(piece.len());
        len
    }

    fn find_end(&mut self, piece: &[u8]) -> Option<usize> {
        if let Some(value) = &mut self.value {
            return value.find(piece);
        }
        for (index, &byte) in piece.iter().enumerate() {
            let at = self.seen + index;
            let step = match &mut self.before {
                Before::Line(line) => line.step(byte, at, &mut self.extent),
                Before::Document if is_between_values(byte) => Step::Inside,
                Before::Document => Step::StartsValue,
                Before::Wrapper(wrapper) => wrapper.step(byte, at, &mut self.extent),
            };
            match step {
                Step::Inside => {}
                Step::IsLast => return Some(index + 1),
                Step::IsBeyond => return Some(index),
                Step::StartsValue => {
                    self.extent.begin(at);
                    let value = self.value.insert(ValueEnd::new(matches!(self.before, Before::Line(_))));
                    return value.find(&piece[index..]).map(|len| index + len);
                }
            }
        }
        None
    }

    /// The record, if the frame were to end here.
    pub fn record(&self) -> Option<Range<usize>> {
        self.extent.is_record.then(|| self.extent.start..self.extent.end.unwrap_or(self.seen))
    }

    /// Nothing before this can be part of the record.
    pub fn earliest_start(&self) -> usize {
        self.extent.start
    }
}
