//! An append-only store of packed events, each with a link to an earlier one.
//!
//! Events lie in blocks of one size, so growing copies nothing, and the allocator can reuse the blocks of a window that
//! has closed for the next.

use crate::event::PackedEvent;

/// Small in debug builds, so that tests cross the ends of blocks.
const BLOCK_BYTES: usize = if cfg!(debug_assertions) { 128 } else { 16 << 10 };
const OFFSET_BITS: u32 = 14;

/// Five bytes before each event: an [`Address`], or anything else that the arena's owner wants there.
pub(crate) type Link = [u8; 5];

/// Where an event lies: its block, and its offset there. A later event has a higher address.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) struct Address(u64);

impl Address {
    pub const FIRST: Self = Self(0);
    /// Stands for no event.
    pub const NOWHERE: Link = [u8::MAX; 5];

    fn new(block: usize, offset: usize) -> Self {
        Self(((block as u64) << OFFSET_BITS) + offset as u64)
    }

    fn from_link([a, b, c, d, e]: Link) -> Self {
        Self(u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]))
    }

    /// Five bytes can address a terabyte.
    pub fn to_link(self) -> Link {
        let [a, b, c, d, e, ..] = self.0.to_le_bytes();
        [a, b, c, d, e]
    }
}

#[derive(Default)]
pub(crate) struct EventArena {
    /// An event that is larger than a block has one of its own.
    full: Vec<Vec<u8>>,
    open: Vec<u8>,
    full_bytes: usize,
}

impl EventArena {
    #[inline]
    pub fn len(&self) -> usize {
        self.full_bytes + self.open.len()
    }

    /// An address after all its events, and no later than the next event's.
    pub fn end(&self) -> Address {
        Address::new(self.full.len(), self.open.len().min(BLOCK_BYTES))
    }

    #[inline]
    pub fn push(&mut self, link: Link, event: PackedEvent<'_>) -> Address {
        let bytes = link.len() + event.bytes.len();
        if self.open.len() + bytes > self.open.capacity().min(BLOCK_BYTES) {
            self.grow(bytes);
        }
        let address = Address::new(self.full.len(), self.open.len());
        self.open.extend_from_slice(&link);
        self.open.extend_from_slice(event.bytes);
        address
    }

    /// The first block starts small, as most windows of a sparse trace are.
    #[cold]
    fn grow(&mut self, bytes: usize) {
        if !self.open.is_empty() && self.open.len() + bytes > BLOCK_BYTES {
            self.full_bytes += self.open.len();
            self.full.push(std::mem::take(&mut self.open));
        }
        let wanted = if self.full.is_empty() { 4 * (self.open.len() + bytes) } else { BLOCK_BYTES };
        self.open.reserve_exact(wanted.min(BLOCK_BYTES).saturating_sub(self.open.len()).max(bytes));
    }

    #[inline]
    fn get(&self, Address(address): Address) -> Option<(Link, PackedEvent<'_>)> {
        let (number, offset) = ((address >> OFFSET_BITS) as usize, address as usize % (1 << OFFSET_BITS));
        let block = if number == self.full.len() { &self.open } else { self.full.get(number)? };
        let (link, rest) = block.get(offset..)?.split_first_chunk()?;
        Some((*link, PackedEvent::first(rest)?))
    }

    /// Follows the links back from `last` as far as `from`, and appends those events, oldest first.
    pub fn chain<'a>(&'a self, last: Link, from: Address, chain: &mut Vec<PackedEvent<'a>>) {
        let (mut at, start) = (Address::from_link(last), chain.len());
        while at >= from
            && let Some((before, event)) = self.get(at)
        {
            chain.push(event);
            at = Address::from_link(before);
        }
        chain[start..].reverse();
    }

    /// Visits all events, oldest first.
    #[inline]
    pub fn each<'a>(&'a self, mut visit: impl FnMut(Link, PackedEvent<'a>)) {
        for mut rest in self.full.iter().chain([&self.open]).map(Vec::as_slice) {
            while let Some((link, after)) = rest.split_first_chunk()
                && let Some(event) = PackedEvent::first(after)
            {
                visit(*link, event);
                rest = &after[event.bytes.len()..];
            }
        }
    }

    /// Visits all events, oldest first, and sets each link to what `relink` returns.
    #[inline]
    pub fn relink(&mut self, mut relink: impl FnMut(Link, Address, PackedEvent<'_>) -> Link) {
        for (number, block) in self.full.iter_mut().chain([&mut self.open]).enumerate() {
            let mut at = 0;
            while let Some((link, rest)) = block[at..].split_first_chunk_mut()
                && let Some(event) = PackedEvent::first(rest)
            {
                *link = relink(*link, Address::new(number, at), event);
                at += link.len() + event.bytes.len();
            }
        }
    }
}
