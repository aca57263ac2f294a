//! One window, in as many slices as keep each within a core's cache.
//!
//! Until the window could be emitted, an event is only appended to its slice. The slices are then gone through one by
//! one, which spares each event the cache misses of probing one large table as it comes.

use super::pages::Pages;
use super::slice::Slice;
use crate::module::Module;
use crate::packed::Packed;
use crate::runtime::gate::Outlet;
use crate::runtime::spill::Claim;
use crate::windows::Window;

/// Tests are small, and must meet windows of many slices too.
const SLICE_BYTES: usize = if cfg!(debug_assertions) { 128 } else { 256 << 10 };
/// With more, the appending itself would miss the cache.
const MOST_SLICES: usize = 64;

pub(super) struct Tile {
    pub window: Window,
    /// A power of two of them.
    pub slices: Box<[Slice]>,
    /// Whether events are only appended.
    is_putting_off: bool,
}

impl Tile {
    /// The window before is the best guess at this one's size.
    pub fn new(window: Window, before: Option<&Self>, is_putting_off: bool) -> Self {
        let bytes: usize = before.iter().flat_map(|before| &before.slices).map(Slice::buffered).sum();
        let count = (bytes / SLICE_BYTES).next_power_of_two().min(MOST_SLICES);
        let slices = (0..count).map(|_| Slice::new(window)).collect();
        Self { window, slices, is_putting_off }
    }

    /// Deals the events that were put off out to more slices.
    #[cold]
    fn split(&mut self, count: usize) {
        let slices = (0..count).map(|_| Slice::new(self.window)).collect();
        for old in std::mem::replace(&mut self.slices, slices) {
            old.each_put_off(|mark, event| self.slices[usize::from(mark[4]) % count].put_off(mark, event));
        }
    }

    fn has_spilled(&self) -> bool {
        self.slices[0].pages.is_some()
    }

    pub fn bytes(&self) -> usize {
        self.slices.iter().map(Slice::bytes).sum()
    }

    /// `expected` is a guess at the most that one spill will take from it.
    pub fn spill(&mut self, claim: &Claim, expected: usize) {
        if !self.has_spilled() {
            // It cannot be split later.
            let count = (expected / (SLICE_BYTES / 4)).next_power_of_two().min(MOST_SLICES);
            if self.is_putting_off && self.slices.len() < count {
                self.split(count);
            }
            let pages = Pages::for_slices(claim, self.slices.len(), expected);
            self.slices.iter_mut().zip(pages).for_each(|(slice, pages)| slice.pages = Some(pages));
        }
        self.slices.iter_mut().for_each(if self.is_putting_off { Slice::spill_put_off } else { Slice::spill });
    }

    /// Says whether the event may be the first to give the window something to publish.
    #[inline]
    pub fn offer<M: Module>(&mut self, hash: u64, event: Packed<'_>, outlet: &Outlet<M>) -> bool {
        let (count, [a, b, c, d, lot, ..]) = (self.slices.len(), hash.to_le_bytes());
        let slice = &mut self.slices[usize::from(lot) & (count - 1)];
        if !self.is_putting_off {
            return slice.offer(hash as u32, event, outlet);
        }
        slice.put_off([a, b, c, d, lot], event);
        if slice.buffered() > 4 * SLICE_BYTES && count < MOST_SLICES && slice.pages.is_none() {
            self.split(MOST_SLICES.min(8 * count));
        }
        false
    }

    /// Gives the events that were put off their cells, and puts off no more.
    #[cold]
    pub fn catch_up<M: Module>(&mut self, outlet: &Outlet<M>) {
        if std::mem::take(&mut self.is_putting_off) {
            self.slices.iter_mut().fold(0, |cells, slice| slice.catch_up(cells, outlet));
        }
    }

    pub fn publish<M: Module>(&mut self, outlet: &mut Outlet<M>) {
        // All its pages are about to be read in any case, and its candidates will need the room.
        if self.is_putting_off && self.has_spilled() {
            self.slices.iter_mut().for_each(Slice::spill_put_off);
        }
        let (was_putting_off, mut cells) = (std::mem::take(&mut self.is_putting_off), 0);
        for slice in &mut self.slices {
            if was_putting_off {
                cells = slice.catch_up(cells, outlet);
            }
            slice.publish(outlet);
        }
    }
}
