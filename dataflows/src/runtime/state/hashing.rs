//! What the hash tables of the runtime have in common.

/// How many keys of a large table are loaded into the processor's cache together, before they are looked up.
pub(crate) const PREFETCH_BATCH: usize = 32;

/// Stretches a short hash over all the bits that a table looks at.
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
