//! One open window, split into enough bins that each fits a core's cache.
//!
//! Until the window is ready, an event is only appended to its bin. The bins are then grouped one by one, which spares
//! each event the cache misses of probing one large table as it comes.

use super::bin::Bin;
use super::pages::Pages;
use crate::event::PackedEvent;
use crate::module::Module;
use crate::runtime::state::Reservation;
use crate::runtime::windowing::publisher::Publisher;
use crate::window::Window;

/// Small in debug builds, so that tests have windows of many bins.
const BIN_BYTES: usize = if cfg!(debug_assertions) { 128 } else { 256 << 10 };
/// With more bins, the appending itself would miss the cache.
const MOST_BINS: usize = 64;

pub(super) struct OpenWindow {
    pub window: Window,
    /// A power of two of them.
    pub bins: Box<[Bin]>,
    /// Whether events are only appended.
    is_append_only: bool,
}

impl OpenWindow {
    /// The window before is the best guess at this one's size.
    pub fn new(window: Window, before: Option<&Self>, is_append_only: bool) -> Self {
        let bytes: usize = before.iter().flat_map(|before| &before.bins).map(Bin::buffered).sum();
        let count = (bytes / BIN_BYTES).next_power_of_two().min(MOST_BINS);
        let bins = (0..count).map(|_| Bin::new(window)).collect();
        Self { window, bins, is_append_only }
    }

    /// Redistributes the appended events over more bins.
    #[cold]
    fn split(&mut self, count: usize) {
        let bins = (0..count).map(|_| Bin::new(self.window)).collect();
        for old in std::mem::replace(&mut self.bins, bins) {
            old.each_appended(|mark, event| self.bins[usize::from(mark[4]) % count].append(mark, event));
        }
    }

    fn has_spilled(&self) -> bool {
        self.bins[0].pages.is_some()
    }

    pub fn bytes(&self) -> usize {
        self.bins.iter().map(Bin::bytes).sum()
    }

    /// Spills its events. `expected` is a guess at the most bytes that one spill will take from it.
    pub fn spill(&mut self, reservation: &Reservation, expected: usize) {
        if !self.has_spilled() {
            // A window that has spilled cannot be split, so split it now.
            let count = (expected / (BIN_BYTES / 4)).next_power_of_two().min(MOST_BINS);
            if self.is_append_only && self.bins.len() < count {
                self.split(count);
            }
            let pages = Pages::for_bins(reservation, self.bins.len(), expected);
            self.bins.iter_mut().zip(pages).for_each(|(bin, pages)| bin.pages = Some(pages));
        }
        self.bins.iter_mut().for_each(if self.is_append_only { Bin::spill_appended } else { Bin::spill });
    }

    /// Adds an event. Returns whether it may be the first to give the window something to publish.
    #[inline]
    pub fn offer<M: Module>(&mut self, hash: u64, event: PackedEvent<'_>, publisher: &Publisher<M>) -> bool {
        let (count, [a, b, c, d, bin_byte, ..]) = (self.bins.len(), hash.to_le_bytes());
        let bin = &mut self.bins[usize::from(bin_byte) & (count - 1)];
        if !self.is_append_only {
            return bin.offer(hash as u32, event, publisher);
        }
        bin.append([a, b, c, d, bin_byte], event);
        if bin.buffered() > 4 * BIN_BYTES && count < MOST_BINS && bin.pages.is_none() {
            self.split(MOST_BINS.min(8 * count));
        }
        false
    }

    /// Sorts the appended events into groups, and from now on does so with each event as it comes.
    #[cold]
    pub fn catch_up<M: Module>(&mut self, publisher: &Publisher<M>) {
        if std::mem::take(&mut self.is_append_only) {
            self.bins.iter_mut().fold(0, |groups, bin| bin.catch_up(groups, publisher));
        }
    }

    pub fn publish<M: Module>(&mut self, publisher: &mut Publisher<M>) {
        // All its pages are about to be read in any case, and its candidates will need the room.
        if self.is_append_only && self.has_spilled() {
            self.bins.iter_mut().for_each(Bin::spill_appended);
        }
        let (was_append_only, mut groups) = (std::mem::take(&mut self.is_append_only), 0);
        for bin in &mut self.bins {
            if was_append_only {
                groups = bin.catch_up(groups, publisher);
            }
            bin.publish(publisher);
        }
    }
}
