//! Dictionary encoding, for lists with an item for each scope: among thousands of scopes, most have equal items.

use std::hash::Hash;

use foldhash::HashMap;

/// The distinct items in the order in which they first come, and each item's place among those.
pub(crate) fn encode<T: Eq + Hash>(items: impl Iterator<Item = T>) -> (Vec<T>, Vec<u32>) {
    let (mut known, mut codes) = (HashMap::default(), Vec::with_capacity(items.size_hint().0));
    for item in items {
        let next = known.len() as u32;
        codes.push(*known.entry(item).or_insert(next));
    }
    let mut distinct: Vec<_> = known.into_iter().collect();
    distinct.sort_unstable_by_key(|(_, code)| *code);
    (distinct.into_iter().map(|(item, _)| item).collect(), codes)
}
