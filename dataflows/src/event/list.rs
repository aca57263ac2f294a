//! Lists: several values in a cell, or in the entity of an event on its way to a scope.
//!
//! A list is a marker byte that is not valid UTF-8, followed by its items as packed texts. An object is not null and
//! has no text, so it is a list of no items. This is part of the stored format.

use super::text::{push_text, texts};
use crate::condition::Item;

const MARK: u8 = 0xf8;

/// Appends a list.
pub fn push_list(out: &mut Vec<u8>, items: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    out.push(MARK);
    items.into_iter().for_each(|item| push_text(out, item.as_ref()));
}

/// Whether a cell or an entity is a list.
#[inline]
pub fn is_list(value: &[u8]) -> bool {
    value.first() == Some(&MARK)
}

/// The items of a list that are not null, or else the value itself unless it is null.
#[inline]
pub fn each_value(value: &[u8]) -> impl Iterator<Item = &str> {
    let (plain, packed) = if is_list(value) { (&[][..], &value[1..]) } else { (value, &[][..]) };
    std::iter::once(plain).chain(texts(packed)).filter(|it| !it.is_empty()).filter_map(|it| str::from_utf8(it).ok())
}

/// The items of a cell for a condition, if it is a list.
pub(crate) fn list_items(value: &[u8]) -> Option<Vec<Item<'_>>> {
    let item = |text| Some(Item { text: str::from_utf8(text).ok()?, is_literal: false, address: "" });
    is_list(value).then(|| texts(&value[1..]).filter_map(item).collect())
}
