//! A watermark at the end of every tick of a round.
//!
//! A round can span millions of empty ticks, in which the watermark stands still or follows the clock. So it is kept
//! as stretches, and whoever waits for a watermark asks for the tick that reaches it instead of visiting each.

use std::cell::Cell;
use std::ops::Range;

use super::ramp::Ramp;
use crate::time::{Duration, INFINITY, MINUS_INFINITY, Tick, Time};

/// So many stretches are looked at before all are searched.
const NEAR: usize = 6;

/// Ticks in which the watermark is the larger of `floor` and the clock plus `lead`.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    from: Tick,
    floor: Time,
    lead: Option<Time>,
    /// The watermark at its last tick.
    last: Time,
}

/// One watermark over consecutive ticks.
#[derive(Clone, Debug)]
pub struct Curve {
    tick: Duration,
    ticks: Range<Tick>,
    before: Time,
    stretches: Vec<Stretch>,
    /// How many had begun by the tick last asked for. The next is mostly the same or a little later.
    begun: Cell<usize>,
}

impl Curve {
    /// No ticks yet. `before` is the watermark at the end of the tick before `from`.
    pub(super) fn new(tick: Duration, from: Tick, before: Time) -> Self {
        Self { tick, ticks: from..from, before, stretches: Vec::new(), begun: Cell::new(0) }
    }

    /// Adds the ticks up to `until`, in which the watermark is at least `ramp`.
    pub(super) fn extend(&mut self, until: Tick, Ramp { floor, lead }: Ramp) {
        let from = std::mem::replace(&mut self.ticks.end, until);
        let mut stretch = Stretch { from, floor: floor.max(self.last()), lead, last: MINUS_INFINITY };
        stretch.last = self.value(&stretch, until - 1);
        if stretch.last > self.last() {
            self.stretches.push(stretch);
        }
    }

    /// If its last tick is the first with an infinite watermark: the same ticks, but with one that stands still there.
    pub(super) fn short_of_end(&self) -> Option<Self> {
        let (last, stretches) = self.stretches.split_last()?;
        let is_end = last.last == INFINITY && last.from == self.ticks.end - 1;
        is_end.then(|| Self { stretches: stretches.to_vec(), ..self.clone() })
    }

    /// The one tick after these, with at least this watermark.
    pub(super) fn followed_by(&self, watermark: Time) -> Self {
        let mut next = Self::new(self.tick, self.ticks.end, self.last());
        next.extend(self.ticks.end + 1, Ramp::flat(watermark));
        next
    }

    fn value(&self, stretch: &Stretch, tick: Tick) -> Time {
        stretch.lead.map_or(stretch.floor, |lead| stretch.floor.max(self.tick.clock_of(tick) + lead))
    }

    /// The ticks that it covers.
    pub(super) fn ticks(&self) -> Range<Tick> {
        self.ticks.clone()
    }

    /// The watermark after all of them.
    pub fn last(&self) -> Time {
        self.stretches.last().map_or(self.before, |stretch| stretch.last)
    }

    /// The watermark at the end of `tick`, or at the nearest tick that is known.
    pub fn at(&self, tick: Tick) -> Time {
        let has_begun = |stretch: &Stretch| stretch.from <= tick;
        let near = self.begun.get().saturating_sub(1);
        self.begun.set(match self.stretches.get(near..).and_then(<[_]>::first_chunk::<NEAR>) {
            Some(some @ [first, .., last]) if has_begun(first) && !has_begun(last) => {
                near + some.iter().filter(|stretch| has_begun(stretch)).count()
            }
            _ => self.stretches.partition_point(has_begun),
        });
        self.stretches[..self.begun.get()]
            .last()
            .map_or(self.before, |stretch| self.value(stretch, tick).min(stretch.last))
    }

    /// The first of its ticks at whose end the watermark is at least `time`.
    pub fn first_reaching(&self, time: Time) -> Option<Tick> {
        if time <= self.before {
            return self.ticks().next();
        }
        let stretch = self.stretches.get(self.stretches.partition_point(|stretch| stretch.last < time))?;
        let by_clock =
            stretch.lead.filter(|_| stretch.floor < time).map(|lead| self.tick.first_tick_reaching(time - lead));
        Some(by_clock.map_or(stretch.from, |tick| tick.max(stretch.from)))
    }
}
