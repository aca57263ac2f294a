//! Helpers for the tables and maps that hold state.

use std::collections::BTreeMap;
use std::hash::Hash;

use crate::event::Time;

/// How many keys of a large table are loaded into the processor's cache together, before they are looked up.
pub(crate) const PREFETCH_BATCH: usize = 32;

/// Spreads a 32-bit hash over the 64 bits that a table looks at.
#[inline]
pub(crate) fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The capacity to shrink a table to, if it is mostly empty: a burst of keys must not hold memory for ever.
///
/// A table that was full and has been emptied reports a fraction of its size as its capacity, hence the low bound.
pub(crate) fn shrunk_capacity(length: usize, capacity: usize) -> Option<usize> {
    (capacity > 64 && length < capacity / 8).then_some(length * 2)
}

/// Frees the memory of a map that is mostly empty.
pub(crate) fn trim<K: Eq + Hash, V>(map: &mut foldhash::HashMap<K, V>) {
    if let Some(capacity) = shrunk_capacity(map.len(), map.capacity()) {
        map.shrink_to(capacity);
    }
}

/// Drops the entries of a map by time up to `until`, inclusive.
pub(crate) fn drop_through<V>(map: &mut BTreeMap<Time, V>, until: Time) {
    while let Some(first) = map.first_entry().filter(|first| *first.key() <= until) {
        first.remove();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_was_full_is_trimmed_once_it_is_empty() {
        let hash = |key: &u32| spread(key.wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b)) >> 7;
        for size in [896, 1792, 3584] {
            let mut table = hashbrown::HashTable::with_capacity(size);
            (0..size as u32).for_each(|key| _ = table.insert_unique(hash(&key), key, hash));
            (0..size as u32).for_each(|key| _ = table.find_entry(hash(&key), |it| *it == key).unwrap().remove());
            assert!(table.capacity() < size, "removals left no marks");
            assert_eq!(shrunk_capacity(table.len(), table.capacity()), Some(0), "{} of {size}", table.capacity());
        }
    }
}
