//! Finds the items of the array that a document holds in one field, without holding the document.
//!
//! A search starts at the top level, or just after an item. The `,` or `]` that follows an item tells the two apart.
//! An object that lacks the field is a record itself, so only a wrapper's other fields are ever skipped.

use std::sync::Arc;

use super::extent::{Extent, Step, ValueEnd, is_between_values, is_padding};

/// One byte of a key takes at most this many when it is escaped.
const ESCAPE_BYTES: usize = 6;

#[derive(Debug)]
pub(super) struct Wrapper {
    field: Arc<str>,
    /// How many parts the field's path has, and how many objects on that path are open.
    parts: usize,
    level: usize,
    state: State,
    /// The last string, with its quotes, or enough of it to see that it is not on the path.
    key: Vec<u8>,
    /// The last byte outside strings that was not white space.
    last: u8,
}

#[derive(Debug)]
enum State {
    Start,
    Between,
    BeforeItem,
    BeforeValue(Member),
    String {
        is_escaped: bool,
    },
    Skipping(ValueEnd),
    /// In a line that is not JSON.
    Text,
}

#[derive(Clone, Copy, Debug)]
enum Member {
    Records,
    OnPath,
    Other,
}

impl Wrapper {
    pub fn new(field: &Arc<str>) -> Self {
        let parts = field.bytes().filter(|byte| *byte == b'.').count() + 1;
        Self { field: Arc::clone(field), parts, level: 0, state: State::Start, key: Vec::new(), last: 0 }
    }

    pub fn step(&mut self, byte: u8, at: usize, extent: &mut Extent) -> Step {
        let is_line_break = matches!(byte, b'\n' | b'\r');
        self.state = match (&mut self.state, byte) {
            (State::Text, _) if is_line_break => return Step::IsBeyond,
            (State::Text, _) => State::Text,
            (State::String { .. }, _) if is_line_break => State::Between,
            (&mut State::String { is_escaped }, _) => {
                self.key.extend((self.key.len() < ESCAPE_BYTES * self.field.len() + 2).then_some(byte));
                match byte {
                    b'"' if !is_escaped => State::Between,
                    _ => State::String { is_escaped: !is_escaped && byte == b'\\' },
                }
            }
            (State::Skipping(value), _) => match value.find(&[byte]) {
                None => return Step::Inside,
                Some(0) => return self.between(byte, at, extent),
                Some(_) => State::Between,
            },
            _ if byte.is_ascii_whitespace() || is_padding(byte) => return Step::Inside,
            (State::Start | State::BeforeItem, b',') => State::BeforeItem,
            (State::Start | State::BeforeItem, b']') => {
                (self.level, self.last) = (self.parts, byte);
                State::Between
            }
            (State::BeforeItem, _) => return Step::StartsValue,
            (State::BeforeValue(Member::Records), b'[' | b'n') => {
                extent.is_record = false;
                if byte == b'[' { State::BeforeItem } else { State::Between }
            }
            (State::BeforeValue(Member::Records | Member::Other), b'{' | b'[') => {
                let mut value = ValueEnd::default();
                value.find(&[byte]);
                self.last = b'}';
                State::Skipping(value)
            }
            _ => return self.between(byte, at, extent),
        };
        Step::Inside
    }

    /// Takes a byte of the objects on the path, or of what lies between documents.
    fn between(&mut self, byte: u8, at: usize, extent: &mut Extent) -> Step {
        let last = std::mem::replace(&mut self.last, byte);
        self.state = State::Between;
        match byte {
            b'{' if (1..self.parts).contains(&self.level) && b":[,".contains(&last) => self.level += 1,
            b'{' if extent.is_record => return Step::IsBeyond,
            b'{' => {
                self.level = 1;
                extent.begin(at);
            }
            _ if self.level == 0 && is_between_values(byte) => {}
            _ if self.level == 0 => {
                self.state = State::Text;
                extent.begin(at);
            }
            b'}' if self.level == 1 && extent.is_record => return Step::IsLast,
            b'}' => self.level -= 1,
            b'"' => {
                self.key.clear();
                self.key.push(byte);
                self.state = State::String { is_escaped: false };
            }
            b':' => self.state = State::BeforeValue(self.member()),
            _ => {}
        }
        Step::Inside
    }

    fn member(&self) -> Member {
        let Ok(key) = serde_json::from_slice::<String>(&self.key) else { return Member::Other };
        let is_on_path = self.field.split('.').nth(self.level - 1) == Some(&key);
        match is_on_path {
            true if self.level < self.parts => Member::OnPath,
            _ if is_on_path || key == *self.field => Member::Records,
            _ => Member::Other,
        }
    }
}
