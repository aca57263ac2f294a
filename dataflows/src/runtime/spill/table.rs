//! A map whose least recently used entries move to the disk, and come back when they are asked for.
//!
//! It also knows which entries have a row in the checkpoint, and which rows must change.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smallvec::SmallVec;

use super::{Claim, Space, freeze, thaw};
use crate::event::Key;
use crate::runtime::store::{RowState, StateError};
use crate::runtime::timers::Timers;
use crate::runtime::{Rules, WARMED, trim_table};

/// The entries' size is estimated from so many of them.
const SAMPLE: usize = 64;
/// Roughly how much larger a value is in memory than in its serde form.
const SWELLING: usize = 4;
/// So many entries stay in a core's cache unaided. Tests are small, and must warm too.
const CACHED: usize = if cfg!(debug_assertions) { 2 } else { 2048 };

pub(crate) trait Spillable: Serialize + DeserializeOwned {
    /// What even the smallest value has on the heap.
    const HEAP_BYTES: usize;

    /// Whether it must stay in memory.
    fn is_pinned(&self) -> bool {
        false
    }

    fn row(&self) -> RowState {
        RowState::default()
    }

    /// Anything that is read from the part of its heap that will be needed next.
    fn probe(&self) -> i64 {
        0
    }
}

struct Slot<V> {
    value: V,
    /// When it was last asked for, by [`Cold::clock`].
    used: u32,
    /// The disk has an earlier copy, which this one hides.
    is_on_disk: bool,
}

struct Cold {
    claim: Claim,
    space: Space,
    /// How many entries are on the disk alone.
    len: usize,
    clock: u32,
    /// How many more requests may pass before the size is estimated again.
    credit: usize,
}

pub(crate) struct Table<K, V> {
    slots: HashMap<K, Slot<V>, foldhash::fast::RandomState>,
    cold: Option<Box<Cold>>,
    durable: bool,
    /// Stored rows whose entries have been removed since, and entries that were spilled with a changed row.
    gone: Timers<K>,
    unsaved: Timers<K>,
}

impl<K: Clone + Eq + Hash + Serialize + DeserializeOwned, V: Spillable> Table<K, V> {
    pub fn new(rules: &Rules) -> Self {
        let cold = rules.spill.as_ref().map(|spill| spill.claim());
        let cold = cold.map(|claim| Box::new(Cold { space: claim.space(), claim, len: 0, clock: 0, credit: 0 }));
        let [gone, unsaved] = [(); 2].map(|()| Timers::spilling(rules));
        Self { slots: HashMap::default(), cold, durable: rules.durable, gone, unsaved }
    }

    pub fn len(&self) -> usize {
        self.slots.len() + self.cold.as_ref().map_or(0, |cold| cold.len)
    }

    /// Makes sure that these entries, if they exist, are in memory until the next call that takes `&mut self`.
    #[inline]
    pub fn bring<'a>(&mut self, keys: impl IntoIterator<Item = &'a K>)
    where
        K: 'a,
    {
        if self.cold.as_ref().is_some_and(|cold| cold.claim.is_active()) {
            self.relieve();
            keys.into_iter().for_each(|key| self.fetch(key));
        }
    }

    /// An entry that has been [brought](Self::bring).
    pub fn peek(&self, key: &K) -> Option<&V> {
        self.slots.get(key).map(|slot| &slot.value)
    }

    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.bring([key]);
        self.slots.get_mut(key).map(|slot| &mut slot.value)
    }

    #[inline]
    pub fn get_or_insert(&mut self, key: K, fresh: impl FnOnce() -> V) -> &mut V {
        self.bring([&key]);
        let used = self.cold.as_ref().map_or(0, |cold| cold.clock);
        &mut self.slots.entry(key).or_insert_with(|| Slot { value: fresh(), used, is_on_disk: false }).value
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        self.bring([&key]);
        let Entry::Occupied(entry) = self.slots.entry(key) else { return None };
        let (key, slot) = entry.remove_entry();
        self.cold.iter().filter(|_| slot.is_on_disk).for_each(|cold| cold.space.delete(&freeze(&key)));
        if slot.value.row().stored {
            self.gone.set(0, key);
        }
        Some(slot.value)
    }

    pub fn clear(&mut self) {
        let mut gone = std::mem::take(&mut self.gone);
        if self.durable {
            self.each(|key, value| {
                if value.row().stored {
                    gone.set(0, key.clone());
                }
            });
        }
        (self.gone, self.slots) = (gone, HashMap::default());
        self.cold.iter_mut().for_each(|cold| (cold.space, cold.len) = (cold.claim.space(), 0));
        self.trim();
    }

    /// Gives back the memory of entries that have been removed.
    pub fn trim(&mut self) {
        if let Some(capacity) = trim_table(self.slots.len(), self.slots.capacity()) {
            self.slots.shrink_to(capacity);
        }
        self.cold.iter_mut().filter(|_| self.slots.is_empty()).for_each(|cold| cold.claim.set(0));
    }

    /// The entries in memory, which include all that are pinned.
    pub fn resident(&self) -> impl Iterator<Item = (&K, &V)> {
        self.slots.iter().map(|(key, slot)| (key, &slot.value))
    }

    /// Visits all entries, and brings none into memory.
    pub fn each(&self, mut visit: impl FnMut(&K, &V)) {
        self.resident().for_each(|(key, value)| visit(key, value));
        if let Some(cold) = self.cold.as_ref().filter(|cold| cold.len > 0) {
            cold.space.scan(&[], None, |key, value| {
                let key = thaw(key);
                if !self.slots.contains_key(&key) {
                    visit(&key, &thaw(value));
                }
            });
        }
    }

    /// Visits the keys whose rows must go, with `None`, and then the entries whose rows have changed.
    pub fn save(
        &mut self,
        mut write: impl FnMut(&K, Option<&mut V>) -> Result<(), StateError>,
    ) -> Result<(), StateError> {
        while let Some(keys) = self.gone.pop(0) {
            keys.iter().try_for_each(|key| write(key, None))?;
        }
        let mut changed = self.slots.iter_mut().filter(|(_, slot)| slot.value.row().changed);
        changed.try_for_each(|(key, slot)| write(key, Some(&mut slot.value)))?;
        while let Some(keys) = self.unsaved.pop(0) {
            for key in &keys {
                self.get_mut(key).filter(|value| value.row().changed).map_or(Ok(()), |it| write(key, Some(it)))?;
            }
        }
        Ok(())
    }

    fn fetch(&mut self, key: &K) {
        let Some(cold) = &mut self.cold else { return };
        cold.clock = cold.clock.wrapping_add(1);
        if let Some(slot) = self.slots.get_mut(key) {
            slot.used = cold.clock;
        } else if let Some(bytes) = (cold.len > 0).then(|| cold.space.get(&freeze(key))).flatten() {
            (cold.len, cold.credit) = (cold.len - 1, cold.credit.saturating_sub(bytes.len() / 64));
            self.slots.insert(key.clone(), Slot { value: thaw(&bytes), used: cold.clock, is_on_disk: true });
        }
    }

    /// Now and then estimates the size, and if that is too large spills the older half of the entries.
    fn relieve(&mut self) {
        let Some(cold) = &mut self.cold else { return };
        if let Some(credit) = cold.credit.checked_sub(1) {
            cold.credit = credit;
            return;
        }
        let sampled: usize = self.slots.iter().take(SAMPLE).map(|(key, slot)| freeze(&(key, &slot.value)).len()).sum();
        let mean = sampled / self.slots.len().clamp(1, SAMPLE);
        // A hash table is between half full and full.
        let each = 2 * size_of::<(K, Slot<V>)>() + V::HEAP_BYTES + SWELLING * mean;
        cold.credit = (sampled / 16).max(4 * SAMPLE);
        if cold.claim.is_over(self.slots.len() * each) {
            let age = |slot: &Slot<V>| cold.clock.wrapping_sub(slot.used);
            let mut ages: Vec<_> = self.slots.values().filter(|slot| !slot.value.is_pinned()).map(age).collect();
            let middle = ages.len() / 2;
            let oldest_kept = if ages.is_empty() { u32::MAX } else { *ages.select_nth_unstable(middle).1 };
            let mut pairs = Vec::with_capacity(ages.len() - middle);
            let old = self.slots.extract_if(|_, slot| age(slot) >= oldest_kept && !slot.value.is_pinned());
            // All that was last used before spilling started is of one age.
            for (key, slot) in old.take(ages.len() - middle) {
                pairs.push((freeze(&key), freeze(&slot.value)));
                if self.durable && slot.value.row().changed {
                    self.unsaved.set(0, key);
                }
            }
            pairs.sort_unstable();
            cold.len += pairs.len();
            cold.space.put(pairs);
            cold.claim.set(self.slots.len() * each);
            // What is pinned must not be gone through again and again.
            cold.credit = cold.credit.max(self.slots.len() / 8);
        }
        cold.credit = cold.credit.min(cold.claim.allowance() / 256);
    }
}

impl<V: Spillable> Table<Key, V> {
    /// Loads some entries into the processor's cache. Each step is taken for all of them before the next, so that their
    /// misses overlap, where a lookup would wait for three in a row.
    #[inline]
    pub fn warm<'a>(&self, names: impl Iterator<Item = &'a str>) {
        if self.slots.len() <= CACHED {
            return;
        }
        let hashes: SmallVec<[u64; WARMED]> = names.map(|name| self.slots.hasher().hash_one(name)).collect();
        // Comparing keys would wait for the slot, and a wrong one does no harm.
        let find = |hash: &u64| self.slots.raw_entry().from_hash(*hash, |_| true);
        let found: SmallVec<[_; WARMED]> = hashes.iter().filter_map(find).collect();
        black_box(found.iter().fold(0, |read, (key, slot)| read ^ key.len() ^ slot.used as usize));
        black_box(found.iter().fold(0, |read, (_, slot)| read ^ slot.value.probe()));
    }
}
