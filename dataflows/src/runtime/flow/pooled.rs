//! What a [pool](crate::runtime::Pool) asks of a scope whose events it keeps.

use super::ScopeFlow;
use crate::event::{PackedEvent, Tick, Time};
use crate::window::Window;

impl ScopeFlow {
    /// At this settled watermark, it no longer keeps or counts the events before the returned time.
    #[inline]
    pub(crate) fn horizon(&self, settled: Time) -> Time {
        self.retention.horizon(self.options.settled(settled))
    }

    /// Every horizon is a multiple of this.
    pub(crate) fn grain(&self) -> Time {
        self.retention.grain()
    }

    pub(crate) fn slice_of(&self, time: Time) -> Option<Window> {
        self.retention.slice_of(time)
    }

    /// An event is before the horizon once the settled watermark is this far past it.
    pub(crate) fn life(&self) -> Time {
        self.options.final_at(self.retention.longest())
    }

    /// No two events of a window are further apart than this.
    pub(crate) fn reach(&self) -> Time {
        self.windows.longest()
    }

    /// Whether this worker has the entity.
    pub(crate) fn owns(&self, entity: &[u8]) -> bool {
        self.placement.owner(entity) == self.worker
    }

    /// Where to append events of the pool that the windower should get in `tick`. Ticks must not decrease.
    #[inline]
    pub(crate) fn handed_in(&mut self, tick: Tick) -> &mut Vec<u8> {
        if self.handed.back().is_none_or(|(last, _)| *last < tick) {
            self.handed.push_back((tick, Vec::new()));
        }
        let last = self.handed.len() - 1;
        &mut self.handed[last].1
    }

    /// Passes the windower the events that were handed over for the ticks up to `tick`.
    pub(super) fn offer_handed(&mut self, tick: Tick) {
        while self.handed.front().is_some_and(|(at, _)| *at <= tick)
            && let Some((_, packed)) = self.handed.pop_front()
        {
            self.offer_copies(&packed);
        }
    }

    /// Passes the windower events that the pool counts and stores.
    pub(crate) fn offer_copies(&mut self, packed: &[u8]) {
        if !packed.is_empty() {
            self.tick_is_open = true;
            PackedEvent::all(packed).for_each(|event| self.copies.count(event, |time| self.retention.slice_of(time)));
            self.windower.offer(packed);
        }
    }
}
