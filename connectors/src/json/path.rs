//! Follows a dotted path through arrays, keys that hold dots, and JSON that is held in a string.
//!
//! The scanner follows plain objects itself. This walks text that has been validated, and only where that is not enough.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::scanner::{MAX_DEPTH, is_container};
use super::text::{NON_FINITE, string_end, unescape};
use crate::list::{Item, ListWriter};
use crate::row::{Cell, Cells};

/// The values that one name leads to.
pub(super) struct Gathering<'a> {
    name: &'a str,
    nulls: &'a [String],
    list: ListWriter,
    /// The arrays that are open on the way. See [`Item::address`].
    address: Vec<(u32, u32)>,
    /// Whether a value was in an array or is no plain one, so that no plain cell can hold them.
    needs_list: bool,
    is_through_array: bool,
}

impl<'a> Gathering<'a> {
    pub fn new(name: &'a str, nulls: &'a [String]) -> Self {
        let (list, address) = Default::default();
        Self { name, nulls, list, address, needs_list: false, is_through_array: false }
    }

    /// Takes what `rest`, which is the end of the name, leads to from `value`. Says whether it leads anywhere.
    pub fn follow(&mut self, value: &str, rest: Option<&str>, depth: usize) -> bool {
        let Some(rest) = rest else {
            self.take(value);
            return true;
        };
        match value.as_bytes().first() {
            _ if depth > MAX_DEPTH => false,
            Some(b'{') => self.follow_members(value, rest, depth + 1),
            Some(b'[') => {
                let mut hasher = DefaultHasher::new();
                (&self.name[..self.name.len() - rest.len()], self.address.len()).hash(&mut hasher);
                (0..).zip(parts(value)).fold(false, |is_found, (index, item)| {
                    self.address.push((hasher.finish() as u32, index));
                    let leads_on = self.follow(item, Some(rest), depth + 1);
                    self.address.pop();
                    is_found || leads_on
                })
            }
            Some(b'"') => self.follow_text(&content(value), Some(rest), depth + 1),
            _ => false,
        }
    }

    /// The same from the text of a string.
    pub fn follow_text(&mut self, text: &str, rest: Option<&str>, depth: usize) -> bool {
        if rest.is_none() {
            self.take_scalar(text, false, true);
            return true;
        }
        let text = text.trim_ascii();
        is_container(text) && self.follow(text, rest, depth)
    }

    pub fn take_literal(&mut self, text: &str) {
        self.take_scalar(text, true, true);
    }

    /// Shorter keys go first. Of a repeated key, the last counts.
    fn follow_members(&mut self, object: &str, rest: &str, depth: usize) -> bool {
        let (mut parts, mut ways) = (parts(object), Vec::new());
        while let Some((key, value)) = parts.next().zip(parts.next()) {
            if let Some(after) = rest.strip_prefix(&*content(key)).filter(|it| it.is_empty() || it.starts_with('.')) {
                ways.retain(|(other, _)| *other != after);
                ways.push((after, value));
            }
        }
        ways.sort_by_key(|(after, _)| std::cmp::Reverse(after.len()));
        ways.into_iter().any(|(after, value)| self.follow(value, after.strip_prefix('.'), depth))
    }

    fn take(&mut self, value: &str) {
        self.is_through_array |= !self.address.is_empty();
        if value.starts_with(['{', '[']) {
            self.needs_list = true;
            self.list.show(value, parts(value).next().is_some());
        }
        self.take_items(value, true);
    }

    fn take_items(&mut self, value: &str, is_shown: bool) {
        match value.as_bytes().first() {
            Some(b'[') => parts(value).for_each(|item| self.take_items(item, false)),
            Some(b'"') => self.take_scalar(&content(value), false, is_shown),
            Some(b'{' | b'n') => {}
            _ if NON_FINITE.contains(&value.as_bytes()) => {}
            _ => self.take_scalar(value, true, is_shown),
        }
    }

    fn take_scalar(&mut self, text: &str, is_literal: bool, is_shown: bool) {
        if is_literal || !self.nulls.iter().any(|null| null == text) {
            let address = crate::list::address(&self.address);
            let item = Item { text, is_literal, address: &address };
            if is_shown { self.list.push(item) } else { self.list.push_unshown(item) }
        }
    }

    pub fn into_cell(self, cells: &mut Cells) -> Cell {
        if self.list.is_empty() {
            Cell::NULL
        } else if self.needs_list || self.is_through_array {
            cells.rewrite_list(|out| self.list.write(self.is_through_array, out))
        } else {
            self.list.first().map_or(Cell::NULL, |item| match item.is_literal {
                true => cells.rewrite_literal(|out| out.push_str(item.text)),
                false => cells.rewrite(|out| out.push_str(item.text)),
            })
        }
    }
}

/// What a string, with its quotes, means.
fn content(string: &str) -> Cow<'_, str> {
    let written = &string[1..string.len() - 1];
    if !written.contains('\\') {
        return written.into();
    }
    let mut text = String::new();
    unescape(written, &mut text);
    text.into()
}

/// The items of an array, or the keys and values of an object in turn.
fn parts(container: &str) -> impl Iterator<Item = &str> {
    let mut rest = &container[1..container.len() - 1];
    std::iter::from_fn(move || {
        let part;
        rest = rest.trim_start_matches([',', ':', ' ', '\t', '\n', '\r']);
        (part, rest) = rest.split_at(value_len(rest.as_bytes()));
        Some(part).filter(|part| !part.is_empty())
    })
}

/// The length of the valid value that `bytes` start with.
pub(crate) fn value_len(bytes: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b',' | b':' | b' ' | b'\t' | b'\n' | b'\r' if depth == 0 => break,
            b'"' => at = string_end(bytes, at) - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return at + 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    at
}
