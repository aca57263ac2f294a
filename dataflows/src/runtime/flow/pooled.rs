//! What a [pool](crate::runtime::Pool) asks of a scope whose events it keeps.

use super::ScopeFlow;
use crate::event::{PackedEvent, Tick};
use crate::runtime::state::event_bytes;
use crate::window::Window;

/// Small in debug builds, so that tests hand over several pieces.
const PIECE_BYTES: usize = if cfg!(debug_assertions) { 128 } else { 64 << 10 };

impl ScopeFlow {
    /// Counts a pooled event of `window` in this scope's budget and checkpoints. `pack` appends the event, and is
    /// called only if there are checkpoints.
    #[inline]
    pub(crate) fn count_pooled(&mut self, window: Window, cell_bytes: usize, pack: impl FnOnce(&mut Vec<u8>)) {
        self.meter.add(window.start, event_bytes(cell_bytes).cast_signed(), |_| Some(window));
        if let Some(changelog) = &mut self.changelog {
            self.scratch.clear();
            pack(&mut self.scratch);
            self.offered_bytes += self.scratch.len();
            PackedEvent::all(&self.scratch).for_each(|event| changelog.record(event, |_| Some(window)));
        }
    }

    /// Where to append counted events that the windower should get in `tick`. Ticks must not decrease.
    #[inline]
    pub(crate) fn handed_in(&mut self, tick: Tick) -> &mut Vec<u8> {
        if self.handed.back().is_none_or(|(last, _)| *last < tick) {
            self.handed.push_back((tick, Vec::new()));
        }
        let last = self.handed.len() - 1;
        &mut self.handed[last].1
    }

    /// Passes events that wait for no tick to the windower once they are many, as only the windower can spill them.
    pub(crate) fn offer_piece(&mut self) {
        if self.handed.front().is_some_and(|(_, packed)| packed.len() >= PIECE_BYTES) {
            self.offer_handed(Tick::MIN);
        }
    }

    /// Passes the windower the events that were handed over for the ticks up to `tick`.
    pub(super) fn offer_handed(&mut self, tick: Tick) {
        while self.handed.front().is_some_and(|(at, _)| *at <= tick)
            && let Some((_, packed)) = self.handed.pop_front()
        {
            self.tick_is_open = true;
            self.windower.offer(&packed);
        }
    }
}
