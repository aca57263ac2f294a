//! Conditions on fields that are lists. A test is true if it is true of an item.
//!
//! A test that reads several lists is tried on each *combination* of their items, but lists that run through the same
//! array are paired: `items.price * items.quantity` takes both from one item. Records without lists never come here.

use std::cmp::Ordering;
use std::ops::ControlFlow;

pub use corrflow_times::Item;

use super::Fields;
use super::exclusion::is_inequality;
use super::tree::{Check, Test, any_is};

/// The most combinations that are tried, beyond one for each item. Past that, a test is null.
pub(crate) const MAX_COMBINATIONS: usize = 250_000;
/// The length of an array's name in an address, and of an index.
const STEP: usize = 8;

/// Orders two items by their index in an array that both are in. They are equal if no array tells them apart.
fn by_address(one: &Item<'_>, other: &Item<'_>) -> Ordering {
    let steps = one.address.as_bytes().chunks_exact(2 * STEP).zip(other.address.as_bytes().chunks_exact(2 * STEP));
    let mut shared = steps.take_while(|(one, other)| one[..STEP] == other[..STEP]);
    shared.find(|(one, other)| one != other).map_or(Ordering::Equal, |(one, other)| one.cmp(other))
}

/// Those of `items` that can be combined with `chosen`.
fn partners<'l, 'i>(chosen: &Item<'_>, items: &'l [Item<'i>]) -> &'l [Item<'i>] {
    let rest = &items[items.partition_point(|item| by_address(item, chosen).is_lt())..];
    &rest[..rest.partition_point(|item| by_address(item, chosen).is_eq())]
}

/// A record in which some lists read as one of their items.
pub struct Combination<'a> {
    fields: &'a dyn Fields,
    /// `None` for a list that has no item to go with the others.
    picks: Vec<(usize, Option<Item<'a>>)>,
}

type Visit<'v> = &'v mut dyn FnMut(&Combination<'_>) -> ControlFlow<()>;

impl<'a> Combination<'a> {
    /// Visits each combination of the lists among `slots`, or the record itself if they have no items.
    /// Says whether there were few enough.
    pub fn each(fields: &'a dyn Fields, slots: &[usize], visit: Visit<'_>) -> bool {
        let mut lists = Vec::<(usize, Vec<Item<'a>>)>::new();
        for &slot in slots {
            if lists.iter().all(|(other, _)| *other != slot) {
                lists.extend(fields.items(slot).filter(|items| !items.is_empty()).map(|items| (slot, items)));
            }
        }
        let mut left = MAX_COMBINATIONS + lists.iter().map(|(_, items)| items.len()).sum::<usize>();
        _ = Self { fields, picks: Vec::new() }.pick(&lists, &mut |combination| {
            left -= 1;
            if left == 0 { ControlFlow::Break(()) } else { visit(combination) }
        });
        left > 0
    }

    fn pick(&mut self, lists: &[(usize, Vec<Item<'a>>)], visit: Visit<'_>) -> ControlFlow<()> {
        let (earlier, is_first) = (&lists[..self.picks.len()], self.address().is_none());
        let Some((slot, items)) = lists.get(earlier.len()) else {
            return if is_first && !lists.is_empty() { ControlFlow::Continue(()) } else { visit(self) };
        };
        let picked = self.picks.iter().filter_map(|(_, item)| *item);
        let items = picked.fold(&items[..], |items, picked| partners(&picked, items));
        // An item that goes with one of an earlier list has been visited with that.
        let is_new =
            |item: &&Item<'_>| !is_first || earlier.iter().all(|(_, others)| partners(item, others).is_empty());
        for item in items.iter().filter(is_new).copied().map(Some).chain((is_first || items.is_empty()).then_some(None))
        {
            self.picks.push((*slot, item));
            let flow = self.pick(lists, visit);
            self.picks.pop();
            flow?;
        }
        ControlFlow::Continue(())
    }

    /// The item that a list reads as.
    pub fn item(&self, slot: usize) -> Option<Item<'a>> {
        self.picked(slot)?
    }

    /// The longest address among its items, if it has any.
    pub fn address(&self) -> Option<&'a str> {
        self.picks.iter().filter_map(|(_, item)| Some(item.as_ref()?.address)).max_by_key(|address| address.len())
    }

    fn picked(&self, slot: usize) -> Option<Option<Item<'a>>> {
        self.picks.iter().find(|(other, _)| *other == slot).map(|(_, item)| *item)
    }
}

impl Fields for Combination<'_> {
    fn text(&self, slot: usize) -> Option<&str> {
        match self.picked(slot) {
            Some(item) => item.map(|item| item.text).filter(|text| !text.is_empty()),
            None => self.fields.text(slot),
        }
    }

    fn is_empty_text(&self, slot: usize) -> bool {
        self.picked(slot).map_or_else(|| self.fields.is_empty_text(slot), |it| it.is_some_and(|it| it.text.is_empty()))
    }

    fn not_a_number(&self, slot: usize, text: &str) {
        self.fields.not_a_number(slot, text);
    }

    fn is_filled(&self, slot: usize) -> bool {
        self.fields.is_filled(slot)
    }

    fn has_lists(&self) -> bool {
        true
    }

    fn items(&self, slot: usize) -> Option<Vec<Item<'_>>> {
        self.fields.items(slot)
    }
}

impl Test {
    /// Its truth for a record that may have lists.
    #[inline]
    pub(super) fn decide(&self, fields: &impl Fields) -> Option<bool> {
        if fields.has_lists() { self.over_items(fields) } else { self.evaluate(fields) }
    }

    #[inline(never)]
    fn over_items(&self, fields: &dyn Fields) -> Option<bool> {
        match self {
            Self::Not(test) => test.over_items(fields).map(|truth| !truth),
            Self::All(tests) => any_is(false, tests, |test| test.over_items(fields)).map(|any| !any),
            Self::Any(tests) => any_is(true, tests, |test| test.over_items(fields)),
            Self::Detection(root) => Some(root.holds(fields)),
            _ => {
                // `<>` is the negation of `=`, and `IS NULL` that of `IS NOT NULL`.
                let (decisive, mut slots, mut found) = (!is_inequality(self) && !self.is_null_test(), Vec::new(), None);
                self.reads(&mut |slot, _| slots.push(slot));
                let is_whole = Combination::each(fields, &slots, &mut |combination| {
                    found = self.evaluate(combination).or(found);
                    if found == Some(decisive) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                });
                found.filter(|_| is_whole)
            }
        }
    }

    fn is_null_test(&self) -> bool {
        match self {
            Self::Check(check) => matches!(**check, Check::IsNull(_)),
            _ => matches!(self, Self::TextIsNull(_) | Self::NumberIsNull(_)),
        }
    }
}
