//! A bin's events on the disk. They are divided into buckets by their groups' hashes, and each spill adds one page to
//! each bucket. So a window that falls due is read a bucket at a time, and a late event costs the reading of one.

use std::rc::Rc;

use crate::event::PackedEvent;
use crate::runtime::state::{Keyspace, Reservation};

/// A window has one bucket for this many bytes of a spill, so that a page is worth a write.
const BYTES_PER_BUCKET: usize = 4 << 10;

/// A packed event, and the hash of its group.
pub(super) type Hashed<'a> = (u32, &'a [u8]);

pub(super) struct Pages {
    /// All bins of a window share one keyspace, so that they are dropped together.
    keyspace: Rc<Keyspace>,
    bin: u32,
    /// A hash shifted right by this is its bucket.
    shift: u32,
    spills: u32,
    /// The buckets that may hold a candidate which has not been published, as a list and as a set.
    unchecked: Vec<u32>,
    is_unchecked: Vec<bool>,
}

impl Pages {
    /// The pages for each bin of a window that will spill about `bytes` at a time.
    pub fn for_bins(reservation: &Reservation, bins: usize, bytes: usize) -> impl Iterator<Item = Self> + use<> {
        let (keyspace, bits) =
            (Rc::new(reservation.keyspace()), (bytes / BYTES_PER_BUCKET / bins).clamp(2, 1 << 20).ilog2());
        (0..bins as u32).map(move |bin| {
            let (keyspace, is_unchecked) = (Rc::clone(&keyspace), vec![false; 1 << bits]);
            Self { keyspace, bin, shift: u32::BITS - bits, spills: 0, unchecked: Vec::new(), is_unchecked }
        })
    }

    pub fn bucket(&self, hash: u32) -> u32 {
        hash >> self.shift
    }

    pub fn buckets(&self) -> u32 {
        self.is_unchecked.len() as u32
    }

    /// Marks the bucket of `hash` to be read when the window is next published. Returns whether it is the first such.
    pub fn mark_unchecked(&mut self, hash: u32) -> bool {
        let bucket = self.bucket(hash);
        let is_new = !std::mem::replace(&mut self.is_unchecked[bucket as usize], true);
        self.unchecked.extend(is_new.then_some(bucket));
        is_new && self.unchecked.len() == 1
    }

    pub fn take_unchecked(&mut self) -> Vec<u32> {
        let mut buckets = std::mem::take(&mut self.unchecked);
        buckets.sort_unstable();
        buckets.iter().for_each(|bucket| self.is_unchecked[*bucket as usize] = false);
        buckets
    }

    /// Adds events. Those of one group must be oldest first.
    pub fn write(&mut self, mut events: Vec<Hashed<'_>>) {
        self.spills += 1;
        events.sort_by_key(|(hash, _)| self.bucket(*hash));
        self.keyspace.put(events.chunk_by(|a, b| self.bucket(a.0) == self.bucket(b.0)).map(|same| {
            let mut page = Vec::with_capacity(same.iter().map(|(_, bytes)| size_of::<u32>() + bytes.len()).sum());
            for (hash, bytes) in same {
                page.extend_from_slice(&hash.to_le_bytes());
                page.extend_from_slice(bytes);
            }
            (self.key(self.bucket(same[0].0), self.spills), page)
        }));
    }

    /// A bucket's pages, for [`each_spilled_group`].
    pub fn read(&self, bucket: u32) -> Vec<u8> {
        let mut pages = Vec::new();
        self.keyspace.scan(&self.key(bucket, 0), Some(&self.key(bucket + 1, 0)), |_, page| pages.extend(page));
        pages
    }

    fn key(&self, bucket: u32, spill: u32) -> Vec<u8> {
        [self.bin, bucket, spill].map(u32::to_be_bytes).concat()
    }
}

/// Visits each hash in a bucket's pages, with its events from the oldest on.
pub(super) fn each_spilled_group<'a>(mut pages: &'a [u8], mut visit: impl FnMut(u32, &mut Vec<PackedEvent<'a>>)) {
    let (mut events, mut chain) = (Vec::<Hashed<'a>>::new(), Vec::new());
    while let Some((hash, rest)) = pages.split_first_chunk()
        && let Some(event) = PackedEvent::first(rest)
    {
        events.push((u32::from_le_bytes(*hash), event.bytes));
        pages = &rest[event.bytes.len()..];
    }
    events.sort_by_key(|(hash, _)| *hash);
    for same in events.chunk_by(|a, b| a.0 == b.0) {
        chain.clear();
        chain.extend(same.iter().filter_map(|(_, bytes)| PackedEvent::first(bytes)));
        visit(same[0].0, &mut chain);
    }
}
