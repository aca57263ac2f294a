//! Event-time timers: items to look at again when the watermark reaches a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::DerefMut;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smallvec::SmallVec;

use super::spill::{Keyspace, Reservation, Spill, decode_spilled, encode_spilled};
use crate::event::{Time, earliest};

/// The most items in a page.
const PAGE: usize = 512;

/// Items, by the time at which each is due.
pub struct Timers<T> {
    near: BTreeMap<Time, SmallVec<[T; 1]>>,
    pages: Option<Box<Pages<T>>>,
}

/// Timers on the disk. Each page is in the order of time, and comes back when its first item is next.
struct Pages<T> {
    reservation: Reservation,
    keyspace: Keyspace,
    /// Each page's first time, and its number.
    index: BTreeSet<(Time, u64)>,
    written: u64,
    /// How many items are in memory.
    near: usize,
    /// Function pointers, so that timers which never spill need no serde bounds.
    encode: fn(&Page<T>) -> Vec<u8>,
    decode: fn(&[u8]) -> Page<T>,
}

type Page<T> = Vec<(Time, T)>;

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self { near: BTreeMap::new(), pages: None }
    }
}

impl<T> Timers<T> {
    /// Timers that spill when memory is short, if there is a disk.
    pub(crate) fn spilling(spill: Option<&Spill>) -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        let pages = spill.map(Spill::reserve).map(|reservation| {
            let (keyspace, index) = (reservation.keyspace(), BTreeSet::new());
            let encode: fn(&Page<T>) -> _ = |page| encode_spilled(page);
            Box::new(Pages { reservation, keyspace, index, written: 0, near: 0, encode, decode: decode_spilled })
        });
        Self { near: BTreeMap::new(), pages }
    }

    /// Adds an item.
    pub fn set(&mut self, at: Time, item: T) {
        self.near.entry(at).or_default().push(item);
        let Some(pages) = &mut self.pages else { return };
        pages.near += 1;
        if pages.reservation.is_active()
            && pages.near % (pages.reservation.allowance() >> 16).clamp(1, PAGE) == 0
            && pages.is_over(self.near.len())
        {
            pages.write(std::mem::take(&mut self.near));
        }
    }

    /// Sets a timer, unless the item's earliest one, `armed`, comes no later. An item that fires early sets its next.
    pub fn arm(&mut self, armed: &mut Option<Time>, at: Time, item: impl FnOnce() -> T) {
        if armed.is_none_or(|armed| at < armed) {
            *armed = Some(at);
            self.set(at, item());
        }
    }

    /// When the earliest is due.
    pub fn next(&self) -> Option<Time> {
        let far = self.pages.as_ref().and_then(|pages| pages.index.first()).map(|(at, _)| *at);
        earliest([self.near.first_key_value().map(|(at, _)| *at), far])
    }

    /// Takes some of the earliest items, if they are due by `time`.
    pub fn pop(&mut self, time: Time) -> Option<impl IntoIterator<Item = T> + DerefMut<Target = [T]> + use<T>> {
        let at = self.next().filter(|at| *at <= time)?;
        let Some(pages) = &mut self.pages else { return self.near.pop_first().map(|(_, items)| items) };
        if !pages.index.is_empty() && !self.near.contains_key(&at) {
            pages.read_first().into_iter().for_each(|(at, item)| self.near.entry(at).or_default().push(item));
        }
        let (_, items) = self.near.pop_first()?;
        pages.near -= items.len();
        if pages.reservation.is_active() {
            pages.is_over(self.near.len());
        }
        Some(items)
    }
}

impl<T> Pages<T> {
    /// The estimate assumes that vectors and the tree's nodes are half full.
    fn is_over(&mut self, times: usize) -> bool {
        self.reservation.is_over(2 * (self.near * size_of::<T>() + times * size_of::<(Time, SmallVec<[T; 1]>)>()))
    }

    fn write(&mut self, timers: BTreeMap<Time, SmallVec<[T; 1]>>) {
        let mut items = timers.into_iter().flat_map(|(at, items)| items.into_iter().map(move |item| (at, item)));
        self.keyspace.put(std::iter::from_fn(|| {
            let page: Page<T> = items.by_ref().take(PAGE).collect();
            self.written += 1;
            self.index.insert((page.first()?.0, self.written));
            Some((self.written.to_be_bytes(), (self.encode)(&page)))
        }));
        self.near = 0;
        self.reservation.set(0);
    }

    fn read_first(&mut self) -> Page<T> {
        let Some(key) = self.index.pop_first().map(|(_, number)| number.to_be_bytes()) else { return Vec::new() };
        let page = (self.decode)(&self.keyspace.get(&key).unwrap_or_default());
        self.keyspace.delete(&key);
        self.near += page.len();
        page
    }
}
