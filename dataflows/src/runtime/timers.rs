//! Things to look at again when the watermark reaches a time.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::time::Time;

/// Items, by the time at which each is due.
pub struct Timers<T>(BTreeMap<Time, SmallVec<[T; 1]>>);

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Timers<T> {
    /// Adds an item.
    pub fn set(&mut self, at: Time, item: T) {
        self.0.entry(at).or_default().push(item);
    }

    /// Sets a timer unless `armed`, the item's earliest one, comes no later. Whoever is woken early sets the next.
    pub fn arm(&mut self, armed: &mut Option<Time>, at: Time, item: impl FnOnce() -> T) {
        if armed.is_none_or(|armed| at < armed) {
            *armed = Some(at);
            self.set(at, item());
        }
    }

    /// When the earliest is due.
    pub fn next(&self) -> Option<Time> {
        self.0.first_key_value().map(|(at, _)| *at)
    }

    /// Takes the earliest items that are due by `time`.
    pub fn pop(&mut self, time: Time) -> Option<SmallVec<[T; 1]>> {
        self.0.first_entry().filter(|first| *first.key() <= time).map(|first| first.remove())
    }
}

/// The earliest of some deadlines.
pub(crate) fn earliest<const N: usize>(deadlines: [Option<i64>; N]) -> Option<i64> {
    deadlines.into_iter().flatten().min()
}
