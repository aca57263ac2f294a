//! A field that has several values: an array, or what a path finds in the items of one.
//!
//! A list is stored as text, like any rewritten cell. Each item is its kind, its address, `:`, its length, `:` and its
//! text. After the items come a mark that tells whether the list is null, and the JSON that evidence shows for it.

use std::fmt::Write;

pub use corrflow_times::Item;

use crate::json_text::{write_compact, write_json_string};

const TEXT: char = 't';
const LITERAL: char = 'l';
const FILLED: char = '+';
const NULL: char = '-';

/// The [`Item::address`] of a value inside these arrays, each given as a hash of its name and an index.
pub(crate) fn address(steps: &[(u32, u32)]) -> String {
    steps.iter().fold(String::new(), |mut address, (array, index)| {
        _ = write!(address, "{array:08x}{index:08x}");
        address
    })
}

/// The items of a list, in order.
#[derive(Clone, Debug)]
pub(crate) struct Items<'a>(pub &'a str);

impl<'a> Iterator for Items<'a> {
    type Item = Item<'a>;

    fn next(&mut self) -> Option<Item<'a>> {
        let (address, rest) = self.0.strip_prefix([TEXT, LITERAL])?.split_once(':')?;
        let (len, rest) = rest.split_once(':')?;
        let (text, rest) = rest.split_at_checked(len.parse().ok()?)?;
        let is_literal = std::mem::replace(&mut self.0, rest).starts_with(LITERAL);
        Some(Item { text, is_literal, address })
    }
}

impl<'a> Items<'a> {
    /// A list of one item reads as that item.
    #[cold]
    pub fn sole(mut self) -> Option<Item<'a>> {
        self.next().filter(|_| self.next().is_none())
    }

    /// Whether the list is not null, and its JSON.
    pub fn shown(mut self) -> (bool, &'a str) {
        self.by_ref().for_each(drop);
        (self.0.starts_with(FILLED), self.0.get(1..).unwrap_or_default())
    }
}

/// Writes a list, as a [`Formula`](crate::Formula) does for [`Computed::List`](crate::Computed::List).
#[derive(Debug, Default)]
pub struct ListWriter {
    items: String,
    /// The values that evidence shows, each after a comma.
    json: Vec<u8>,
    is_filled: bool,
}

impl ListWriter {
    /// Adds an item.
    pub fn push(&mut self, item: Item<'_>) {
        self.push_unshown(item);
        self.is_filled |= !item.text.is_empty();
        self.json.push(b',');
        match item.is_literal {
            true => self.json.extend_from_slice(item.text.as_bytes()),
            false => write_json_string(item.text, &mut self.json),
        }
    }

    /// Whether nothing was added.
    pub fn is_empty(&self) -> bool {
        self.json.is_empty()
    }

    /// Appends the list.
    pub fn finish(&self, out: &mut String) {
        self.write(true, out);
    }

    /// Adds an item that evidence leaves out, because it [shows](Self::show) the value that holds the item.
    pub(crate) fn push_unshown(&mut self, Item { text, is_literal, address }: Item<'_>) {
        _ = write!(self.items, "{}{address}:{}:{text}", if is_literal { LITERAL } else { TEXT }, text.len());
    }

    /// Adds an object or an array to the evidence.
    pub(crate) fn show(&mut self, value: &str, is_filled: bool) {
        self.is_filled |= is_filled;
        self.json.push(b',');
        write_compact(value, &mut self.json);
    }

    pub(crate) fn first(&self) -> Option<Item<'_>> {
        Items(&self.items).next()
    }

    /// Appends the list. Without `brackets`, its JSON must consist of exactly one value.
    pub(crate) fn write(&self, brackets: bool, out: &mut String) {
        let json = String::from_utf8_lossy(self.json.get(1..).unwrap_or_default());
        let (open, close) = if brackets { ("[", "]") } else { ("", "") };
        _ = write!(out, "{}{}{open}{json}{close}", self.items, if self.is_filled { FILLED } else { NULL });
    }
}
