//! A scope's watermark at the end of every tick of a round.
//!
//! A round can span millions of empty ticks, in which the watermark stands still or follows the clock. So it is kept
//! as stretches, and whoever waits for a watermark asks for the tick that reaches it instead of visiting each.

use std::ops::Range;

use crate::time::{Duration, MINUS_INFINITY, Tick, Time};

/// Ticks in which the watermark is the larger of `floor` and the clock plus `lead`.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    from: Tick,
    floor: Time,
    lead: Option<Time>,
    /// The watermark at its last tick.
    last: Time,
}

/// The watermarks of one scope over consecutive ticks.
#[derive(Clone, Debug)]
pub struct Timeline {
    tick: Duration,
    ticks: Range<Tick>,
    before: Time,
    stretches: Vec<Stretch>,
    /// Once all its partitions have ended: the clock up to which the scope has seen its sources.
    pub(crate) observed: Option<Time>,
}

impl Timeline {
    /// No ticks yet. `before` is the watermark at the end of the tick before `from`.
    pub fn new(tick: Duration, from: Tick, before: Time) -> Self {
        Self { tick, ticks: from..from, before, stretches: Vec::new(), observed: None }
    }

    /// Adds the ticks up to `until`, in which the watermark is at least `floor` and the clock plus `lead`.
    pub fn extend(&mut self, until: Tick, floor: Time, lead: Option<Time>) {
        let from = std::mem::replace(&mut self.ticks.end, until);
        let mut stretch = Stretch { from, floor: floor.max(self.last()), lead, last: MINUS_INFINITY };
        stretch.last = self.value(&stretch, until - 1);
        if stretch.last > self.last() {
            self.stretches.push(stretch);
        }
    }

    fn value(&self, stretch: &Stretch, tick: Tick) -> Time {
        stretch.lead.map_or(stretch.floor, |lead| stretch.floor.max(self.tick.clock_of(tick) + lead))
    }

    /// The ticks that it covers.
    pub fn ticks(&self) -> Range<Tick> {
        self.ticks.clone()
    }

    /// The watermark after all of them.
    pub fn last(&self) -> Time {
        self.stretches.last().map_or(self.before, |stretch| stretch.last)
    }

    /// The watermark at the end of `tick`, or at the nearest tick that is known.
    pub fn at(&self, tick: Tick) -> Time {
        let begun = &self.stretches[..self.stretches.partition_point(|stretch| stretch.from <= tick)];
        begun.last().map_or(self.before, |stretch| self.value(stretch, tick).min(stretch.last))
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
