//! A window's events on the disk. They are divided into buckets by their cells' hashes, and each spill adds one page to
//! each bucket. So a window that falls due is read a bucket at a time, and a late event costs the reading of one.

use crate::packed::Packed;
use crate::runtime::spill::{Claim, Space};

/// There is one bucket for so many bytes of the allowance, so that a page is worth a write.
const BYTES_PER_BUCKET: usize = 1 << 10;

pub(super) struct Pages {
    space: Space,
    /// A hash without its last so many bits is its bucket.
    shift: u32,
    spills: u32,
    /// The buckets that may hold a candidate which has not been published, as a list and as a set.
    unchecked: Vec<u32>,
    is_unchecked: Vec<bool>,
}

impl Pages {
    pub fn new(claim: &Claim) -> Self {
        let bits = (claim.allowance() / BYTES_PER_BUCKET).clamp(2, 1 << 20).ilog2();
        let (space, is_unchecked) = (claim.space(), vec![false; 1 << bits]);
        Self { space, shift: u32::BITS - bits, spills: 0, unchecked: Vec::new(), is_unchecked }
    }

    pub fn bucket(&self, hash: u32) -> u32 {
        hash >> self.shift
    }

    pub fn buckets(&self) -> u32 {
        self.is_unchecked.len() as u32
    }

    /// Has the bucket of `hash` looked at when the window is next published. Says whether it is the first.
    pub fn doubt(&mut self, hash: u32) -> bool {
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

    /// Adds the events that `events_of` gives for each of these hashes.
    pub fn write<'a>(&mut self, mut hashes: Vec<u32>, mut events_of: impl FnMut(u32, &mut Vec<Packed<'a>>)) {
        hashes.sort_unstable();
        self.spills += 1;
        let mut events = Vec::new();
        self.space.put(hashes.chunk_by(|a, b| a >> self.shift == b >> self.shift).filter_map(|bucket| {
            let mut page = Vec::with_capacity(BYTES_PER_BUCKET);
            for hash in bucket {
                events_of(*hash, &mut events);
                for event in events.drain(..) {
                    page.extend_from_slice(&hash.to_le_bytes());
                    page.extend_from_slice(event.bytes);
                }
            }
            let key = u64::from(bucket[0] >> self.shift) << 32 | u64::from(self.spills);
            (!page.is_empty()).then(|| (key.to_be_bytes(), page))
        }));
    }

    /// A bucket's pages, for [`cells`].
    pub fn read(&self, bucket: u32) -> Vec<u8> {
        let mut pages = Vec::new();
        self.space.scan(&bucket.to_be_bytes(), Some(&(bucket + 1).to_be_bytes()), |_, page| pages.extend(page));
        pages
    }
}

/// Visits each hash in a bucket's pages, with its events from the oldest on.
pub(super) fn cells<'a>(mut pages: &'a [u8], mut visit: impl FnMut(u32, &mut Vec<Packed<'a>>)) {
    let (mut places, mut chain) = (Vec::new(), Vec::new());
    while let Some((hash, rest)) = pages.split_first_chunk()
        && let Some(event) = Packed::first(rest)
    {
        places.push((u32::from_le_bytes(*hash), event.bytes));
        pages = &rest[event.bytes.len()..];
    }
    places.sort_by_key(|(hash, _)| *hash);
    for same in places.chunk_by(|a, b| a.0 == b.0) {
        chain.clear();
        chain.extend(same.iter().filter_map(|(_, bytes)| Packed::first(bytes)));
        visit(same[0].0, &mut chain);
    }
}
