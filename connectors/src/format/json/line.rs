//! Finds the records of one line: an object, objects back to back, or the items of an array.
//!
//! A damaged line stays one record, so that no object inside it passes for an event. It ends early only where another
//! record clearly starts: at a `{` that follows padding or `}`.

use super::extent::{Extent, Step, is_padding};

#[derive(Debug, Default)]
pub(super) struct Line {
    state: State,
    previous: u8,
    /// The last byte outside strings that was not white space.
    last: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
enum State {
    #[default]
    Before,
    Object {
        depth: usize,
    },
    String {
        depth: usize,
        is_escaped: bool,
    },
    /// The object ended at this index.
    After(usize),
    Damaged {
        is_array: bool,
    },
}

const DAMAGED: State = State::Damaged { is_array: false };

impl Line {
    #[inline]
    pub fn step(&mut self, byte: u8, at: usize, extent: &mut Extent) -> Step {
        if matches!(byte, b'\n' | b'\r') {
            extent.end.get_or_insert(at);
            return Step::IsLast;
        }
        let (previous, last) = (std::mem::replace(&mut self.previous, byte), self.last);
        if byte == b'{' && self.ends_before_object(previous) {
            return Step::IsBeyond;
        }
        self.state = match (self.state, byte) {
            (State::String { depth, is_escaped: false }, b'"') => State::Object { depth },
            (State::String { depth, is_escaped }, _) => {
                self.state = State::String { depth, is_escaped: !is_escaped && byte == b'\\' };
                return Step::Inside;
            }
            (_, b' ' | b'\t') => return Step::Inside,
            (State::Before, _) if is_padding(byte) => {
                *extent = Extent { start: at + 1, ..Extent::default() };
                State::Before
            }
            (State::Before, b'[' | b',' | b']') => {
                // A line that ends in its opening bracket was cut.
                extent.is_record = byte == b'[';
                State::Before
            }
            (State::Before, _) if last == Some(b',') || last == Some(b'[') && byte == b'{' => return Step::StartsValue,
            (State::Before, b'{') => {
                extent.begin(if last.is_some() { at } else { 0 });
                State::Object { depth: 1 }
            }
            (State::Before, _) => {
                extent.is_record = true;
                State::Damaged { is_array: last == Some(b'[') }
            }
            (State::Object { .. }, _) if last == Some(b'"') && !b",:]}".contains(&byte) => DAMAGED,
            (State::Object { depth }, b'"') => State::String { depth, is_escaped: false },
            (State::Object { depth }, b'{' | b'[') => State::Object { depth: depth + 1 },
            (State::Object { depth: 1 }, b'}' | b']') => State::After(at + 1),
            (State::Object { depth }, b'}' | b']') => State::Object { depth: depth - 1 },
            (State::After(end), b',' | b']') => {
                extent.end = Some(end);
                State::After(end)
            }
            (State::After(_), _) if is_padding(byte) || byte == b'[' && extent.end.is_some() => return Step::IsBeyond,
            (State::After(_), _) => {
                extent.end = None;
                DAMAGED
            }
            (state, _) => state,
        };
        self.last = Some(byte);
        Step::Inside
    }

    fn ends_before_object(&self, previous: u8) -> bool {
        match self.state {
            State::Before => false,
            State::After(_) => true,
            State::String { .. } => is_padding(previous),
            State::Damaged { is_array: true } if self.last == Some(b',') => true,
            State::Object { .. } | State::Damaged { .. } => is_padding(previous) || previous == b'}',
        }
    }
}
