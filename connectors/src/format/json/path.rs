//! Follows a dotted path through arrays, keys that hold dots, and JSON that is held in a string.
//!
//! The scanner follows plain objects itself. This walks text that has been validated, and only where that is not
//! enough.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::extent::ValueEnd;
use super::names::{Fork, Names, Route};
use super::scanner::{MAX_DEPTH, is_container};
use crate::json_text::{NON_FINITE, string_end, unescape};
use crate::row::{self, Cell, Cells, Item, Kind, ListWriter, Slot};

/// Makes lists of arrays, follows the paths that the scanner could not, and applies `nulls`.
#[inline(never)]
pub(super) fn complete(names: &Names, record: &str, cells: &mut Cells) {
    names.routes.iter().for_each(|route| complete_route(names, route, record, cells));
    names.choices.iter().for_each(|choice| choice.make(cells));
}

#[inline(always)]
pub(super) fn complete_route(names: &Names, route: &Route, record: &str, cells: &mut Cells) {
    let Slot { cell, fallback } = route.slot;
    let node = if cells.values[cell].kind == Kind::Missing { fallback } else { cell };
    let found = cells.values[node];
    match found.kind {
        Kind::Missing => {
            let is_open = |fork: &Fork| fork.is_open(record, cells);
            if route.forks.iter().any(is_open) {
                follow_forks(names, route, record, cells);
            }
        }
        Kind::Text | Kind::Rewritten | Kind::Escaped
            if names.nulls.iter().any(|it| it == cells.string(record, found)) =>
        {
            cells.values[node] = Cell::NULL;
        }
        Kind::Nested if record[found.start..].starts_with('[') => {
            let mut collector = Collector::new(&route.name, &names.nulls);
            collector.follow(cells.content(record, found), None, 0);
            cells.values[node] = collector.into_cell(cells);
        }
        _ => {}
    }
}

#[cold]
fn follow_forks(names: &Names, route: &Route, record: &str, cells: &mut Cells) {
    let mut collector = Collector::new(&route.name, &names.nulls);
    let is_found = route.forks.iter().filter(|fork| fork.is_open(record, cells)).any(|fork| {
        let (cell, rest) = (cells.values[fork.node], route.name.get(fork.rest..));
        match cell.kind {
            Kind::Nested => collector.follow(cells.content(record, cell), rest, 0),
            Kind::Text | Kind::Rewritten | Kind::Escaped => collector.follow_text(cells.string(record, cell), rest, 0),
            Kind::Literal if rest.is_none() => {
                collector.take_literal(cells.content(record, cell));
                true
            }
            _ => rest.is_none(),
        }
    });
    if is_found {
        cells.values[route.slot.fallback] = collector.into_cell(cells);
    }
}

/// The cell for the values that a path has found in an array, each with the index of its item.
pub(crate) fn values_in_array<'a>(values: impl Iterator<Item = (u32, &'a str)>, cells: &mut Cells) -> Cell {
    let mut collector = Collector::new("", &[]);
    for (index, value) in values {
        collector.address.push((0, index));
        collector.take(value);
        collector.address.pop();
    }
    collector.into_cell(cells)
}

/// Collects the values that one name leads to.
struct Collector<'a> {
    name: &'a str,
    nulls: &'a [String],
    list: ListWriter,
    /// The arrays that are open on the way. See [`Item::address`].
    address: Vec<(u32, u32)>,
    /// Whether a value is an object or an array, which a plain cell cannot hold.
    needs_list: bool,
    /// Whether a value was found inside an array.
    is_through_array: bool,
}

impl<'a> Collector<'a> {
    fn new(name: &'a str, nulls: &'a [String]) -> Self {
        let (list, address) = Default::default();
        Self { name, nulls, list, address, needs_list: false, is_through_array: false }
    }

    /// Collects what the `rest` of the name leads to from `value`. Returns whether it leads anywhere.
    fn follow(&mut self, value: &str, rest: Option<&str>, depth: usize) -> bool {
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

    /// Like `follow`, from the content of a string, which may itself be JSON.
    fn follow_text(&mut self, text: &str, rest: Option<&str>, depth: usize) -> bool {
        if rest.is_none() {
            self.take_scalar(text, false, true);
            return true;
        }
        let text = text.trim_ascii();
        is_container(text) && self.follow(text, rest, depth)
    }

    fn take_literal(&mut self, text: &str) {
        self.take_scalar(text, true, true);
    }

    /// Tries each key that the rest of the name starts with, the shortest first. Of a repeated key, the last counts.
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
            let address = row::address(&self.address);
            let item = Item { text, is_literal, address: &address };
            if is_shown { self.list.push(item) } else { self.list.push_unshown(item) }
        }
    }

    fn into_cell(self, cells: &mut Cells) -> Cell {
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

/// The content of a string, without its quotes and escapes.
pub(in crate::format) fn content(string: &str) -> Cow<'_, str> {
    let written = &string[1..string.len() - 1];
    if !written.contains('\\') {
        return written.into();
    }
    let mut text = String::new();
    unescape(written, &mut text);
    text.into()
}

/// The items of an array, or the keys and values of an object in turn.
pub(in crate::format) fn parts(container: &str) -> impl Iterator<Item = &str> {
    let mut rest = &container[1..container.len() - 1];
    std::iter::from_fn(move || {
        let part;
        rest = rest.trim_start_matches([',', ':', ' ', '\t', '\n', '\r']);
        let len = match rest.as_bytes().first()? {
            b'"' => Some(string_end(rest.as_bytes(), 0)),
            b'{' | b'[' => ValueEnd::default().find(rest.as_bytes()),
            _ => rest.find([',', ' ', '\t', '\n', '\r']),
        };
        (part, rest) = rest.split_at(len.unwrap_or(rest.len()));
        Some(part)
    })
}
