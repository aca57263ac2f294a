//! Finds where JSON records start and end.
//!
//! A frame is a record with the punctuation before it. The search for its end never looks back, so it can be fed in
//! pieces, and a long frame need not be held in memory.

use std::ops::Range;
use std::sync::Arc;

use super::extent::{Extent, Step, ValueEnd, is_between_values};
use super::line::Line;
use super::wrapper::Wrapper;
use crate::format::syntax::Frame;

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
    /// The framing of records that may span lines, given the layout's `records`.
    pub fn of_documents(records: Option<&str>) -> Self {
        records.map_or(Self::Document, |field| Self::Wrapped(field.into()))
    }

    pub(super) fn search(&self) -> FrameSearch {
        let prefix = match self {
            Self::Lines => Prefix::Line(Line::default()),
            Self::Document => Prefix::Document,
            Self::Wrapped(field) => Prefix::Wrapper(Wrapper::new(field)),
        };
        FrameSearch { prefix, value: None, extent: Extent::default(), seen: 0 }
    }

    /// The frame at `from`, if it is whole. `at_end` says that no bytes follow these.
    pub fn frame(&self, bytes: &[u8], from: usize, at_end: bool) -> Option<Frame> {
        let (rest, mut search) = (bytes.get(from..).filter(|rest| !rest.is_empty())?, self.search());
        let len = search.find(rest).or(at_end.then_some(rest.len()))?;
        let record = search.record().unwrap_or(len..len);
        Some(Frame { record: from + record.start..from + record.end, next: from + len })
    }

    /// All the records of `bytes`.
    pub fn records(&self, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let frames = std::iter::successors(self.frame(bytes, 0, true), |frame| self.frame(bytes, frame.next, true));
        frames.map(|frame| frame.record).filter(|record| !record.is_empty())
    }

    /// The records of a message, if it is a batch. `None` if it is one record, whether well-formed or not.
    pub fn split(&self, message: &[u8]) -> Option<Vec<Range<usize>>> {
        let body = message.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message);
        let (parts, skipped): (Vec<_>, _) = (self.records(body).collect(), message.len() - body.len());
        let is_object = |part: &Range<usize>| body[part.start] == b'{';
        let is_whole = |part: &Range<usize>| is_object(part) && body[part.end - 1] == b'}';
        let first = body.len() - body.trim_ascii_start().len();
        let is_batch = match &parts[..] {
            [] => matches!(body.trim_ascii(), [b'[', .., b']'] | [b'{', .., b'}']),
            [only] if *only == (first..body.trim_ascii_end().len()) => false,
            // An object inside a damaged one must not pass for an event.
            [head, ..] if head.start == first => is_whole(head) && parts.iter().all(is_object),
            _ => parts.iter().any(is_object),
        };
        is_batch.then(|| parts.into_iter().map(|part| part.start + skipped..part.end + skipped).collect())
    }
}

/// The state of a search until the record is known to be one plain value.
#[derive(Debug)]
enum Prefix {
    Line(Line),
    Document,
    Wrapper(Wrapper),
}

/// A search for the end of one frame.
#[derive(Debug)]
pub(super) struct FrameSearch {
    prefix: Prefix,
    /// Takes over once it is clear that a value is the record.
    value: Option<ValueEnd>,
    extent: Extent,
    seen: usize,
}

impl FrameSearch {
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
            let step = match &mut self.prefix {
                Prefix::Line(line) => line.step(byte, at, &mut self.extent),
                Prefix::Document if is_between_values(byte) => Step::Inside,
                Prefix::Document => Step::StartsValue,
                Prefix::Wrapper(wrapper) => wrapper.step(byte, at, &mut self.extent),
            };
            match step {
                Step::Inside => {}
                Step::IsLast => return Some(index + 1),
                Step::IsBeyond => return Some(index),
                Step::StartsValue => {
                    self.extent.begin(at);
                    let value = self.value.insert(ValueEnd::new(matches!(self.prefix, Prefix::Line(_))));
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
