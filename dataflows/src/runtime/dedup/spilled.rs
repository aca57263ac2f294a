//! Ids on the disk, behind Bloom filters, so that a new id seldom costs a read.
//!
//! They are kept in generations, each of which is dropped whole. A new one begins when the horizon reaches the one
//! before, so there are about two. A filter has a fixed size: too many ids make it slower, and never wrong.

use std::collections::VecDeque;

use fastbloom::BloomFilter;

use super::{NOTHING, SeenId};
use crate::runtime::state::{Horizon, Keyspace, RecordTimes, Reservation, decode_spilled, encode_spilled};

/// The best number of hash functions for four or five bits an id, and still cheap when there are more bits.
const HASHES: u32 = 3;

struct Generation {
    keyspace: Keyspace,
    filter: BloomFilter,
    /// The latest times among the ids that it began with, and among all its ids.
    first: RecordTimes,
    newest: RecordTimes,
}

pub(super) struct SpilledIds {
    reservation: Reservation,
    /// The oldest first.
    generations: VecDeque<Generation>,
    /// Whether the newest generation takes more ids.
    is_open: bool,
}

impl SpilledIds {
    pub fn new(reservation: Reservation) -> Self {
        Self { reservation, generations: VecDeque::new(), is_open: false }
    }

    pub fn is_active(&self) -> bool {
        self.reservation.is_active()
    }

    /// When an id was last seen.
    pub fn get(&self, id: &[u8]) -> Option<RecordTimes> {
        let mut likely = self.generations.iter().rev().filter(|generation| generation.filter.contains(id));
        likely.find_map(|generation| generation.keyspace.get(id)).map(|when| decode_spilled(&when))
    }

    /// Whether the ids in memory, which take `bytes`, should be spilled. The filters count too.
    pub fn is_over(&mut self, bytes: usize) -> bool {
        let filters: usize = self.generations.iter().map(|generation| generation.filter.num_bits() / 8).sum();
        self.reservation.is_over(bytes + filters) && bytes > filters / 4
    }

    /// Spills ids that took `bytes` in memory.
    pub fn put(&mut self, mut ids: Vec<SeenId<'_>>, bytes: usize) {
        let newest = ids.iter().fold(NOTHING, |newest, seen| newest.max(seen.when));
        if !std::mem::replace(&mut self.is_open, true) {
            let bits = self.generations.back().map_or(8 * (bytes / 4).max(8), |last| last.filter.num_bits());
            let filter = BloomFilter::with_num_bits(bits).hashes(HASHES);
            let keyspace = self.reservation.keyspace();
            self.generations.push_back(Generation { keyspace, filter, first: newest, newest });
        }
        let Some(generation) = self.generations.back_mut() else { return };
        generation.newest = generation.newest.max(newest);
        ids.sort_unstable_by_key(|seen| seen.id);
        ids.iter().for_each(|seen| _ = generation.filter.insert(seen.id));
        generation.keyspace.put(ids.iter().map(|seen| (seen.id, encode_spilled(&seen.when))));
        self.is_over(0);
    }

    pub fn expire(&mut self, horizon: Horizon) {
        self.is_open &= self.generations.back().is_some_and(|last| !horizon.has_passed(last.first));
        while self.generations.front().is_some_and(|oldest| horizon.has_passed(oldest.newest)) {
            self.generations.pop_front();
        }
    }
}
