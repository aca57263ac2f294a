//! A watermark at the end of every tick of a round.
//!
//! A round can span millions of empty ticks, in which the watermark stands still or follows the clock. So the series is
//! kept as linear pieces, and a timer asks for the first tick that reaches its time instead of visiting each.

use std::cell::Cell;
use std::ops::Range;

use super::function::WatermarkFn;
use crate::event::{Duration, INFINITY, MINUS_INFINITY, Tick, Time};

/// How many pieces near the last lookup are scanned before a binary search.
const NEAR: usize = 6;

/// Ticks in which the watermark is the larger of `floor` and the clock plus `lead`.
#[derive(Clone, Copy, Debug)]
struct Piece {
    from: Tick,
    floor: Time,
    lead: Option<Time>,
    /// The watermark at its last tick.
    last: Time,
}

/// One watermark over consecutive ticks.
#[derive(Clone, Debug)]
pub struct WatermarkSeries {
    tick: Duration,
    ticks: Range<Tick>,
    before: Time,
    pieces: Vec<Piece>,
    /// How many pieces had begun by the tick last asked for. The next lookup is mostly the same or a little later.
    begun: Cell<usize>,
}

impl WatermarkSeries {
    /// No ticks yet. `before` is the watermark at the end of the tick before `from`.
    pub(super) fn new(tick: Duration, from: Tick, before: Time) -> Self {
        Self { tick, ticks: from..from, before, pieces: Vec::new(), begun: Cell::new(0) }
    }

    /// Adds the ticks up to `until`, in which the watermark is at least `function`.
    pub(super) fn extend(&mut self, until: Tick, WatermarkFn { floor, lead }: WatermarkFn) {
        let from = std::mem::replace(&mut self.ticks.end, until);
        let mut piece = Piece { from, floor: floor.max(self.last()), lead, last: MINUS_INFINITY };
        piece.last = self.value(&piece, until - 1);
        if piece.last > self.last() {
            self.pieces.push(piece);
        }
    }

    /// If the watermark becomes infinite in the last tick: the same ticks, with the watermark standing still instead.
    pub(super) fn short_of_end(&self) -> Option<Self> {
        let (last, pieces) = self.pieces.split_last()?;
        let is_end = last.last == INFINITY && last.from == self.ticks.end - 1;
        is_end.then(|| Self { pieces: pieces.to_vec(), ..self.clone() })
    }

    /// One `tick` after these, with at least this watermark.
    pub(super) fn step_to(&self, tick: Tick, watermark: Time) -> Self {
        let mut next = Self::new(self.tick, tick, self.last());
        next.extend(tick + 1, WatermarkFn::flat(watermark));
        next
    }

    fn value(&self, piece: &Piece, tick: Tick) -> Time {
        piece.lead.map_or(piece.floor, |lead| piece.floor.max(self.tick.clock_of(tick) + lead))
    }

    /// The ticks that it covers.
    pub(super) fn ticks(&self) -> Range<Tick> {
        self.ticks.clone()
    }

    /// The watermark after all of them.
    pub fn last(&self) -> Time {
        self.pieces.last().map_or(self.before, |piece| piece.last)
    }

    /// The watermark at the end of `tick`, or at the nearest tick that is known.
    pub fn at(&self, tick: Tick) -> Time {
        let has_begun = |piece: &Piece| piece.from <= tick;
        let near = self.begun.get().saturating_sub(1);
        self.begun.set(match self.pieces.get(near..).and_then(<[_]>::first_chunk::<NEAR>) {
            Some(some @ [first, .., last]) if has_begun(first) && !has_begun(last) => {
                near + some.iter().filter(|piece| has_begun(piece)).count()
            }
            _ => self.pieces.partition_point(has_begun),
        });
        self.pieces[..self.begun.get()].last().map_or(self.before, |piece| self.value(piece, tick).min(piece.last))
    }

    /// The first of its ticks at whose end the watermark is at least `time`.
    pub fn first_reaching(&self, time: Time) -> Option<Tick> {
        if time <= self.before {
            return self.ticks().next();
        }
        let piece = self.pieces.get(self.pieces.partition_point(|piece| piece.last < time))?;
        let by_clock = piece.lead.filter(|_| piece.floor < time).map(|lead| self.tick.first_tick_reaching(time - lead));
        Some(by_clock.map_or(piece.from, |tick| tick.max(piece.from)))
    }
}
