//! Keyed state: a map whose least recently used entries spill to the disk, and come back when they are asked for.
//!
//! It also tracks which entries have a row in the checkpoint, and which of those rows must change.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smallvec::SmallVec;

use super::spill::{Keyspace, Reservation, Spill, decode_spilled, encode_spilled};
use super::store::{RowState, StateError};
use super::tables::{PREFETCH_BATCH, shrunk_capacity};
use super::timers::Timers;
use crate::event::Key;

/// The mean size of an entry is estimated from a sample of this many.
const SAMPLE: usize = 64;
/// Roughly how much larger a value is in memory than in its serde form.
const IN_MEMORY_FACTOR: usize = 4;
/// Up to this many entries fit a core's cache, so prefetching would not pay. Small in debug builds, for tests.
const CACHED: usize = if cfg!(debug_assertions) { 2 } else { 2048 };

pub(crate) trait Spillable: Serialize + DeserializeOwned {
    /// The least that a value has on the heap.
    const HEAP_BYTES: usize;

    /// Whether it must stay in memory.
    fn is_pinned(&self) -> bool {
        false
    }

    fn row(&self) -> RowState {
        RowState::default()
    }

    /// Reads something from the part of its heap that is needed next, to load that into the cache.
    fn probe(&self) -> i64 {
        0
    }
}

struct Slot<V> {
    value: V,
    /// When it was last asked for, by [`Spilled::clock`].
    used: u32,
    /// The disk has an earlier copy, which this one hides.
    is_on_disk: bool,
}

struct Spilled {
    reservation: Reservation,
    keyspace: Keyspace,
    /// How many entries are on the disk alone.
    len: usize,
    clock: u32,
    /// How many more requests may pass before the size is estimated again.
    credit: usize,
}

pub(crate) struct StateMap<K, V> {
    slots: HashMap<K, Slot<V>, foldhash::fast::RandomState>,
    spilled: Option<Box<Spilled>>,
    durable: bool,
    /// The keys of stored rows whose entries were removed, and those of changed entries that were spilled.
    gone: Timers<K>,
    unsaved: Timers<K>,
}

impl<K: Clone + Eq + Hash + Serialize + DeserializeOwned, V: Spillable> StateMap<K, V> {
    pub fn new(spill: Option<&Spill>, durable: bool) -> Self {
        let spilled = spill.map(Spill::reserve).map(|reservation| {
            Box::new(Spilled { keyspace: reservation.keyspace(), reservation, len: 0, clock: 0, credit: 0 })
        });
        let [gone, unsaved] = [(); 2].map(|()| Timers::spilling(spill));
        Self { slots: HashMap::default(), spilled, durable, gone, unsaved }
    }

    pub fn len(&self) -> usize {
        self.slots.len() + self.spilled.as_ref().map_or(0, |spilled| spilled.len)
    }

    /// Makes sure that these entries, if they exist, are in memory until the next call that takes `&mut self`.
    #[inline]
    pub fn load<'a>(&mut self, keys: impl IntoIterator<Item = &'a K>)
    where
        K: 'a,
    {
        if self.spilled.as_ref().is_some_and(|spilled| spilled.reservation.is_active()) {
            self.spill_if_needed();
            keys.into_iter().for_each(|key| self.fetch(key));
        }
    }

    /// Reads an entry after [`Self::load`].
    pub fn peek(&self, key: &K) -> Option<&V> {
        self.slots.get(key).map(|slot| &slot.value)
    }

    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.load([key]);
        self.slots.get_mut(key).map(|slot| &mut slot.value)
    }

    #[inline]
    pub fn get_or_insert(&mut self, key: K, fresh: impl FnOnce() -> V) -> &mut V {
        self.load([&key]);
        let used = self.spilled.as_ref().map_or(0, |spilled| spilled.clock);
        &mut self.slots.entry(key).or_insert_with(|| Slot { value: fresh(), used, is_on_disk: false }).value
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        self.load([&key]);
        let Entry::Occupied(entry) = self.slots.entry(key) else { return None };
        let (key, slot) = entry.remove_entry();
        if let Some(spilled) = self.spilled.as_ref().filter(|_| slot.is_on_disk) {
            spilled.keyspace.delete(&encode_spilled(&key));
        }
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
        if let Some(spilled) = &mut self.spilled {
            (spilled.keyspace, spilled.len) = (spilled.reservation.keyspace(), 0);
        }
        self.trim();
    }

    /// Gives back the memory of entries that have been removed.
    pub fn trim(&mut self) {
        if let Some(capacity) = shrunk_capacity(self.slots.len(), self.slots.capacity()) {
            self.slots.shrink_to(capacity);
        }
        self.spilled.iter_mut().filter(|_| self.slots.is_empty()).for_each(|spilled| spilled.reservation.set(0));
    }

    /// The entries in memory, which include all that are pinned.
    pub fn resident(&self) -> impl Iterator<Item = (&K, &V)> {
        self.slots.iter().map(|(key, slot)| (key, &slot.value))
    }

    /// Visits all entries, and brings none into memory.
    pub fn each(&self, mut visit: impl FnMut(&K, &V)) {
        self.resident().for_each(|(key, value)| visit(key, value));
        if let Some(spilled) = self.spilled.as_ref().filter(|spilled| spilled.len > 0) {
            spilled.keyspace.scan(&[], None, |key, value| {
                let key = decode_spilled(key);
                if !self.slots.contains_key(&key) {
                    visit(&key, &decode_spilled(value));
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
            for key in keys.iter() {
                self.get_mut(key).filter(|value| value.row().changed).map_or(Ok(()), |it| write(key, Some(it)))?;
            }
        }
        Ok(())
    }

    fn fetch(&mut self, key: &K) {
        let Some(spilled) = &mut self.spilled else { return };
        spilled.clock = spilled.clock.wrapping_add(1);
        if let Some(slot) = self.slots.get_mut(key) {
            slot.used = spilled.clock;
        } else if let Some(bytes) = (spilled.len > 0).then(|| spilled.keyspace.get(&encode_spilled(key))).flatten() {
            (spilled.len, spilled.credit) = (spilled.len - 1, spilled.credit.saturating_sub(bytes.len() / 64));
            let slot = Slot { value: decode_spilled(&bytes), used: spilled.clock, is_on_disk: true };
            self.slots.insert(key.clone(), slot);
        }
    }

    /// Now and then estimates the size, and if that is too large spills the older half of the entries.
    fn spill_if_needed(&mut self) {
        let Some(spilled) = &mut self.spilled else { return };
        if let Some(credit) = spilled.credit.checked_sub(1) {
            spilled.credit = credit;
            return;
        }
        let sampled: usize =
            self.slots.iter().take(SAMPLE).map(|(key, slot)| encode_spilled(&(key, &slot.value)).len()).sum();
        let mean = sampled / self.slots.len().clamp(1, SAMPLE);
        // A hash table is between half full and full.
        let each = 2 * size_of::<(K, Slot<V>)>() + V::HEAP_BYTES + IN_MEMORY_FACTOR * mean;
        spilled.credit = (sampled / 16).max(4 * SAMPLE);
        if spilled.reservation.is_over(self.slots.len() * each) {
            let age = |slot: &Slot<V>| spilled.clock.wrapping_sub(slot.used);
            let mut ages: Vec<_> = self.slots.values().filter(|slot| !slot.value.is_pinned()).map(age).collect();
            let middle = ages.len() / 2;
            let oldest_kept = if ages.is_empty() { u32::MAX } else { *ages.select_nth_unstable(middle).1 };
            let mut pairs = Vec::with_capacity(ages.len() - middle);
            let old = self.slots.extract_if(|_, slot| age(slot) >= oldest_kept && !slot.value.is_pinned());
            // Everything last used before spilling started has the same age, so take no more than half.
            for (key, slot) in old.take(ages.len() - middle) {
                pairs.push((encode_spilled(&key), encode_spilled(&slot.value)));
                if self.durable && slot.value.row().changed {
                    self.unsaved.set(0, key);
                }
            }
            pairs.sort_unstable();
            spilled.len += pairs.len();
            spilled.keyspace.put(pairs);
            spilled.reservation.set(self.slots.len() * each);
            // Pinned entries stay, so wait longer before going through them again.
            spilled.credit = spilled.credit.max(self.slots.len() / 8);
        }
        spilled.credit = spilled.credit.min(spilled.reservation.allowance() / 256);
    }
}

impl<V: Spillable> StateMap<Key, V> {
    /// Loads some entries into the processor's cache. Each step is taken for all of them before the next, so that their
    /// cache misses overlap. A plain lookup would wait for three misses in a row.
    #[inline]
    pub fn prefetch<'a>(&self, names: impl Iterator<Item = &'a str>) {
        if self.slots.len() <= CACHED {
            return;
        }
        let hashes: SmallVec<[u64; PREFETCH_BATCH]> = names.map(|name| self.slots.hasher().hash_one(name)).collect();
        // Comparing keys would stall on the slot, and prefetching a wrong one does no harm.
        let find = |hash: &u64| self.slots.raw_entry().from_hash(*hash, |_| true);
        let found: SmallVec<[_; PREFETCH_BATCH]> = hashes.iter().filter_map(find).collect();
        black_box(found.iter().fold(0, |read, (key, slot)| read ^ key.len() ^ slot.used as usize));
        black_box(found.iter().fold(0, |read, (_, slot)| read ^ slot.value.probe()));
    }
}
