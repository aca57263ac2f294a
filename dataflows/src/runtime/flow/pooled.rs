//! What a [pool](crate::runtime::Pool) asks of a scope whose events it keeps.

use super::ScopeFlow;
use crate::event::{PackedEvent, Tick, Time};
use crate::module::Tally;
use crate::runtime::state::{Reservation, Spill, event_bytes};
use crate::window::{Window, Windows};

/// Tests are small, and must hand over in pieces too.
const PIECE_BYTES: usize = if cfg!(debug_assertions) { 128 } else { 64 << 10 };

impl ScopeFlow {
    pub(in crate::runtime) fn windows(&self) -> &Windows {
        &self.windows
    }

    pub(in crate::runtime) fn least(&self) -> Tally {
        self.windower.declared_least()
    }

    pub(in crate::runtime) fn reservation(&self) -> Option<Reservation> {
        self.options.spill.as_ref().map(Spill::reserve)
    }

    pub(in crate::runtime) fn settled(&self, watermark: Time) -> Time {
        self.options.settled(watermark)
    }

    pub(in crate::runtime) fn last_slice_end(&mut self) -> Option<Time> {
        self.meter.last_end()
    }

    /// Counts an event of `window` as its own. If there are checkpoints, `pack` appends it.
    #[inline]
    pub(in crate::runtime) fn count_pooled(
        &mut self,
        window: Window,
        cell_bytes: usize,
        pack: impl FnOnce(&mut Vec<u8>),
    ) {
        self.meter.add(window.start, event_bytes(cell_bytes).cast_signed(), |_| Some(window));
        if let Some(changelog) = &mut self.changelog {
            self.scratch.clear();
            pack(&mut self.scratch);
            self.offered_bytes += self.scratch.len();
            PackedEvent::all(&self.scratch).for_each(|event| changelog.record(event, |_| Some(window)));
        }
    }

    /// Where to append events that have been counted, for the gate to get in `tick`. Ticks must not fall.
    #[inline]
    pub(in crate::runtime) fn handed_in(&mut self, tick: Tick) -> &mut Vec<u8> {
        if self.handed.back().is_none_or(|(last, _)| *last < tick) {
            self.handed.push_back((tick, Vec::new()));
        }
        let last = self.handed.len() - 1;
        &mut self.handed[last].1
    }

    /// Gives the gate what waits for no tick, once that is much. The gate can spill it.
    pub(in crate::runtime) fn offer_piece(&mut self) {
        if self.handed.front().is_some_and(|(_, packed)| packed.len() >= PIECE_BYTES) {
            self.offer_handed(Tick::MIN);
        }
    }

    /// Gives the gate what was handed in for the ticks up to `tick`.
    pub(super) fn offer_handed(&mut self, tick: Tick) {
        while self.handed.front().is_some_and(|(at, _)| *at <= tick)
            && let Some((_, packed)) = self.handed.pop_front()
        {
            self.tick_is_open = true;
            self.windower.offer(&packed);
        }
    }
}
