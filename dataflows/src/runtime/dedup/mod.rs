//! Deduplication: the event ids that a source remembers.
//!
//! Ids are appended to segments, each with its event's time and arrival, and a hash table points into those. An id
//! counts as forgotten as soon as the horizon passes it. Its memory is freed later, with its whole segment.

mod spilled;

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::state::{Horizon, RecordTimes, Spill, Store, shrunk_capacity, spread};
use crate::event::{MINUS_INFINITY, Time, push_text, split_text};
use spilled::SpilledIds;

const SEGMENT_BYTES: usize = 1 << 18;
const NOTHING: RecordTimes = RecordTimes { time: MINUS_INFINITY, arrival: MINUS_INFINITY };
const EMPTY_SEGMENT: Segment = Segment { bytes: Vec::new(), newest: NOTHING, saved: 0 };

/// An id with the time and arrival of its event.
#[derive(Clone, Copy, Debug)]
pub struct SeenId<'a> {
    /// The id.
    pub id: &'a [u8],
    /// Its event's time and arrival.
    pub when: RecordTimes,
}

impl<'a> SeenId<'a> {
    /// Appends it: time and arrival in little-endian, then the id as a text. This is part of the stored format.
    #[inline]
    pub fn pack(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.when.time.to_le_bytes());
        out.extend_from_slice(&self.when.arrival.to_le_bytes());
        push_text(out, self.id);
    }

    /// Reads the first id in `bytes`, and returns it with the rest.
    #[inline]
    pub fn unpack(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (time, rest) = bytes.split_first_chunk()?;
        let (arrival, rest) = rest.split_first_chunk()?;
        let (id, rest) = split_text(rest)?;
        let when = RecordTimes { time: Time::from_le_bytes(*time), arrival: Time::from_le_bytes(*arrival) };
        Some((Self { id, when }, rest))
    }
}

struct Segment {
    bytes: Vec<u8>,
    newest: RecordTimes,
    /// How many of its bytes the last checkpoint holds.
    saved: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Slot {
    hash: u32,
    segment: u32,
    at: u32,
}

/// One worker's share of a source's ids.
pub struct Dedup {
    table: HashTable<Slot>,
    hasher: foldhash::fast::RandomState,
    /// Expired segments stay as empty ones, whose numbers `free` hands out again.
    segments: Vec<Segment>,
    free: Vec<u32>,
    open: Option<u32>,
    spilled: Option<SpilledIds>,
    /// If there are checkpoints: the parts of spilled segments that the last one lacks.
    unsaved: Option<Vec<(RecordTimes, Vec<u8>)>>,
}

impl Dedup {
    /// No ids yet. `durable` says whether they will be saved.
    pub fn new(spill: Option<&Spill>, durable: bool) -> Self {
        let (table, hasher, segments, free, open) = Default::default();
        let (spilled, unsaved) = (spill.map(|spill| SpilledIds::new(spill.reserve())), durable.then(Vec::new));
        Self { table, hasher, segments, free, open, spilled, unsaved }
    }

    /// If the id is a duplicate, returns the time and arrival of the original. Otherwise remembers it.
    #[inline]
    pub fn original(&mut self, seen: SeenId<'_>, horizon: impl FnOnce() -> Horizon) -> Option<RecordTimes> {
        let mut original = None;
        let is_new = self.remember(seen, |earlier| horizon().has_passed(*original.insert(earlier)));
        original.filter(|_| !is_new)
    }

    #[inline]
    fn remember(&mut self, seen: SeenId<'_>, replaces: impl FnOnce(RecordTimes) -> bool) -> bool {
        let segment = self.open_segment();
        let hash = self.hasher.hash_one(seen.id) as u32;
        let slot = Slot { hash, segment, at: self.segments[segment as usize].bytes.len() as u32 };
        let read = |slot: &Slot| SeenId::unpack(&self.segments[slot.segment as usize].bytes[slot.at as usize..]);
        let same = |slot: &Slot| slot.hash == hash && read(slot).is_some_and(|(other, _)| other.id == seen.id);
        match self.table.entry(spread(hash), same, |slot| spread(slot.hash)) {
            Entry::Vacant(entry) => {
                match self.spilled.as_ref().and_then(|spilled| spilled.get(seen.id)).is_none_or(replaces) {
                    true => drop(entry.insert(slot)),
                    false => return false,
                }
            }
            Entry::Occupied(mut entry) => match read(entry.get()).is_none_or(|(earlier, _)| replaces(earlier.when)) {
                true => *entry.get_mut() = slot,
                false => return false,
            },
        }
        let Segment { bytes, newest, .. } = &mut self.segments[segment as usize];
        seen.pack(bytes);
        *newest = newest.max(seen.when);
        true
    }

    #[inline]
    fn open_segment(&mut self) -> u32 {
        let has_room = |open: &u32| self.segments[*open as usize].bytes.len() < SEGMENT_BYTES;
        if let Some(open) = self.open.filter(has_room) {
            return open;
        }
        let open = self.free.pop().unwrap_or_else(|| {
            self.segments.push(EMPTY_SEGMENT);
            self.segments.len() as u32 - 1
        });
        self.segments[open as usize].bytes.reserve_exact(SEGMENT_BYTES + 256);
        *self.open.insert(open)
    }

    /// Frees the segments that hold only forgotten ids, and spills the others if memory is short.
    pub fn expire(&mut self, horizon: Horizon) {
        for (number, segment) in (0..).zip(&mut self.segments) {
            if segment.bytes.is_empty() || !horizon.has_passed(segment.newest) {
                continue;
            }
            let Segment { bytes, .. } = std::mem::replace(segment, EMPTY_SEGMENT);
            let mut at = 0;
            while let Some((seen, rest)) = SeenId::unpack(&bytes[at..]) {
                let slot = Slot { hash: self.hasher.hash_one(seen.id) as u32, segment: number, at: at as u32 };
                if let Ok(entry) = self.table.find_entry(spread(slot.hash), |other| *other == slot) {
                    entry.remove();
                }
                at = bytes.len() - rest.len();
            }
            self.open.take_if(|open| *open == number);
            self.free.push(number);
        }
        if let Some(capacity) = shrunk_capacity(self.table.len(), self.table.capacity()) {
            self.table.shrink_to(capacity, |slot| spread(slot.hash));
        }
        self.spilled.iter_mut().for_each(|spilled| spilled.expire(horizon));
        self.spill_if_needed();
    }

    fn spill_if_needed(&mut self) {
        let Some(spilled) = self.spilled.as_mut().filter(|spilled| spilled.is_active()) else { return };
        // The table is at least half full, and spilling needs a list of all ids.
        let beside_segments = self.table.len() * (2 * size_of::<Slot>() + size_of::<SeenId<'_>>());
        let bytes = self.segments.iter().map(|segment| segment.bytes.len()).sum::<usize>() + beside_segments;
        if !spilled.is_over(bytes) {
            return;
        }
        let read = |slot: Slot| SeenId::unpack(&self.segments[slot.segment as usize].bytes[slot.at as usize..]);
        let mut ids = Vec::with_capacity(self.table.len());
        ids.extend(std::mem::take(&mut self.table).into_iter().filter_map(read).map(|(seen, _)| seen));
        spilled.put(ids, bytes);
        self.unsaved.iter_mut().for_each(|unsaved| unsaved.extend(take_unsaved(&mut self.segments)));
        (self.segments, self.free, self.open) = Default::default();
    }

    /// How much a save would write; nothing if there are no checkpoints.
    pub fn unsaved_bytes(&self) -> usize {
        let in_memory = self.segments.iter().map(|segment| segment.bytes.len() - segment.saved);
        self.unsaved.as_ref().map_or(0, |spilled| spilled.iter().map(|(_, bytes)| bytes.len()).chain(in_memory).sum())
    }

    /// Writes the ids that are new since the last call.
    pub fn save(&mut self, horizon: Horizon, store: &mut dyn Store) {
        let spilled = self.unsaved.as_mut().map(std::mem::take).unwrap_or_default();
        for (newest, bytes) in spilled.into_iter().chain(take_unsaved(&mut self.segments)) {
            store.append(newest, bytes);
        }
        store.expire(horizon);
    }

    /// Restores the ids of a stored segment that this worker `owns`.
    pub fn restore(&mut self, mut segment: &[u8], owns: impl Fn(&[u8]) -> bool) {
        while let Some((seen, rest)) = SeenId::unpack(segment) {
            if owns(seen.id) {
                self.remember(seen, |earlier| earlier.arrival < seen.when.arrival);
            }
            segment = rest;
        }
        self.segments.iter_mut().for_each(|segment| segment.saved = segment.bytes.len());
        self.spill_if_needed();
    }
}

fn take_unsaved(segments: &mut [Segment]) -> impl Iterator<Item = (RecordTimes, Vec<u8>)> {
    segments
        .iter_mut()
        .filter(|segment| segment.saved < segment.bytes.len())
        .map(|Segment { bytes, newest, saved }| (*newest, bytes[std::mem::replace(saved, bytes.len())..].to_vec()))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_map_and_ends_empty() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut dedup, mut naive) = (Dedup::new(None, false), HashMap::new());
        for now in 0..60_000 {
            let horizon = Horizon { time: now - 9_000, arrival: now - 5_000 };
            let id = (now - random.i64(0..20_000)).to_string();
            let when = RecordTimes { time: now - random.i64(0..8_000), arrival: now };
            let expected = naive.get(&id).copied().filter(|earlier| !horizon.has_passed(*earlier));
            assert_eq!(dedup.original(SeenId { id: id.as_bytes(), when }, || horizon), expected);
            if expected.is_none() {
                naive.insert(id, when);
            }
            dedup.expire(horizon);
        }
        assert!(dedup.table.len() < naive.len() / 2);
        dedup.expire(Horizon { time: 60_000, arrival: 60_000 });
        assert!(dedup.table.is_empty() && dedup.segments.iter().all(|segment| segment.bytes.capacity() == 0));
    }
}
