//! Finds the items of the array that a document holds in one field, without holding the document.
//!
//! A search starts at the top level, or just after an item. The `,` or `]` that follows an item tells the two apart.
//! An object that lacks the field is a record itself, so nothing but a wrapper's other fields is passed over.

use std::sync::Arc;

use super::document::{ValueEnd, is_between_values, is_padding};
use super::framing::{Extent, Framing, Step};
use super::{Decoder, LineBreaks, Names};

/// An escape takes up to this many bytes for one of the key's.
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

/// The value for `records` if `head` is the start of JSON whose objects have none of `fields`, but hold an array of
/// objects that have one. With no `fields`, any array of objects will do.
pub(crate) fn wrapping_field(head: &[u8], fields: &[String]) -> Option<String> {
    const MOST_TRIED: usize = 16;
    let mut arrays = Vec::new();
    let mut is_wanted = false;
    each_key(head, |path, value| {
        is_wanted |= fields.iter().any(|field| field == path);
        let holds_objects = value.strip_prefix(b"[").is_some_and(|items| items.trim_ascii_start().starts_with(b"{"));
        if holds_objects && arrays.len() < MOST_TRIED && !arrays.iter().any(|known| known == path) {
            arrays.push(path.to_owned());
        }
    });
    let names = Names::new(fields);
    let mut decoder = Decoder::new(&names, LineBreaks::AreSpace);
    let mut has_field = |item: &[u8]| {
        decoder.decode(&names, item).is_ok_and(|row| (0..fields.len()).any(|slot| row.has(slot)) || fields.is_empty())
    };
    arrays.into_iter().filter(|_| !is_wanted).find(|path| {
        let framing = Framing::Wrapped(path.as_str().into());
        framing.records(head).take(MOST_TRIED).any(|item| has_field(&head[item]))
    })
}

/// Calls `each` with the dotted path of every key that is not deep down, and the bytes from its value on.
fn each_key(bytes: &[u8], mut each: impl FnMut(&str, &[u8])) {
    const MAX_PATH_BYTES: usize = 256;
    // For each open object, the length of the path that leads to it.
    let (mut path, mut open, mut at) = (String::new(), Vec::new(), 0);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' => open.push(path.len()),
            b'}' => path.truncate(open.pop().unwrap_or(0)),
            b'"' => {
                at = super::text::string_end(bytes, start);
                let (Some(value), Some(&outer)) = (bytes[at..].trim_ascii_start().strip_prefix(b":"), open.last())
                else {
                    continue;
                };
                path.truncate(outer);
                path.extend((outer > 0).then_some('.'));
                path += &serde_json::from_slice::<String>(&bytes[start..at]).unwrap_or_default();
                if path.len() <= MAX_PATH_BYTES {
                    each(&path, value.trim_ascii_start());
                }
            }
            _ => {}
        }
    }
}
