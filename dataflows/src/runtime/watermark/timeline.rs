//! A scope's two watermarks over the ticks of a round.
//!
//! The *watermark* confirms results, and stops waiting for a silent partition after `idle_timeout`. The *settled*
//! watermark is never ahead of it, and waits for `max_silence`. Only the settled one makes results final, makes events
//! too late and expires state.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::series::WatermarkSeries;
use crate::event::{Duration, MINUS_INFINITY, Tick, Time, earliest};

/// Both watermarks of a scope at the end of one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WatermarkPair {
    /// The one that confirms results.
    pub watermark: Time,
    /// The one that makes them final.
    pub settled: Time,
}

impl WatermarkPair {
    /// Before any input.
    pub const START: Self = Self::both(MINUS_INFINITY);

    /// Both at one time, as they are while no partition is idle.
    pub const fn both(time: Time) -> Self {
        Self { watermark: time, settled: time }
    }
}

/// For each watermark, the least value at which there is work to do without any new event.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub watermark: Option<Time>,
    pub settled: Option<Time>,
}

impl Deadline {
    /// The earlier of the two, for each watermark.
    pub fn or(self, other: Self) -> Self {
        Self {
            watermark: earliest([self.watermark, other.watermark]),
            settled: earliest([self.settled, other.settled]),
        }
    }

    #[inline]
    pub fn is_reached_by(self, reached: WatermarkPair) -> bool {
        self.watermark.is_some_and(|at| at <= reached.watermark) || self.settled.is_some_and(|at| at <= reached.settled)
    }
}

/// The watermarks of one scope over consecutive ticks.
#[derive(Clone, Debug)]
pub struct Timeline {
    /// The one that confirms results.
    pub watermark: WatermarkSeries,
    /// The one that makes them final.
    pub settled: WatermarkSeries,
    /// From each of these ticks on: the sources that have an idle partition, each with the least watermark of those.
    idle: Vec<(Tick, Vec<(usize, Time)>)>,
    /// Once all its partitions have ended: the clock up to which the scope has seen its sources.
    pub(crate) observed: Option<Time>,
}

impl Timeline {
    /// No ticks yet. `before` is the end of the tick before `from`.
    pub fn new(tick: Duration, from: Tick, before: WatermarkPair) -> Self {
        Self::of(WatermarkSeries::new(tick, from, before.watermark), WatermarkSeries::new(tick, from, before.settled))
    }

    fn of(watermark: WatermarkSeries, settled: WatermarkSeries) -> Self {
        Self { watermark, settled, idle: Vec::new(), observed: None }
    }

    /// Says which sources are idle in the ticks that are added next.
    pub(crate) fn note_idle(&mut self, sources: impl Iterator<Item = (usize, Time)> + Clone) {
        let before = self.idle.last().map_or(&[][..], |(_, before)| before);
        if sources.clone().ne(before.iter().copied()) {
            self.idle.push((self.ticks().end, sources.collect()));
        }
    }

    /// The sources that were idle in `tick` and had not reached `time`.
    pub(crate) fn idle_short_of(&self, tick: Tick, time: Time) -> Vec<usize> {
        let current = self.idle[..self.idle.partition_point(|(from, _)| *from <= tick)].last();
        let idle = current.iter().flat_map(|(_, sources)| sources);
        idle.filter(|(_, at)| *at < time).map(|(source, _)| *source).collect()
    }

    /// If the input ends in its last tick: the same ticks, but with watermarks that stand still there.
    pub fn short_of_end(&self) -> Option<Self> {
        let (watermark, settled) = (self.watermark.short_of_end()?, self.settled.short_of_end()?);
        Some(Self { watermark, settled, idle: self.idle.clone(), observed: self.observed })
    }

    /// The one tick after these, in which both watermarks are at least `time`.
    #[must_use]
    pub fn followed_by(&self, time: Time) -> Self {
        self.step_to(self.ticks().end, time)
    }

    /// The same for a `tick` that need not be the next.
    #[must_use]
    pub fn step_to(&self, tick: Tick, time: Time) -> Self {
        Self::of(self.watermark.step_to(tick, time), self.settled.step_to(tick, time))
    }

    /// If the input has ended, takes out the clock up to which it proves an absence. The timeline then proves any
    /// absence.
    pub fn take_observed(&mut self) -> Option<Time> {
        self.observed.take()
    }

    /// The ticks that it covers.
    pub fn ticks(&self) -> Range<Tick> {
        self.settled.ticks()
    }

    /// The end of `tick`, or of the nearest tick that is known.
    pub fn at(&self, tick: Tick) -> WatermarkPair {
        WatermarkPair { watermark: self.watermark.at(tick), settled: self.settled.at(tick) }
    }

    /// The end of its last tick.
    pub fn last(&self) -> WatermarkPair {
        WatermarkPair { watermark: self.watermark.last(), settled: self.settled.last() }
    }

    /// The first of its ticks at whose end either watermark has reached its part of `deadline`.
    pub(crate) fn first_reaching(&self, Deadline { watermark, settled }: Deadline) -> Option<Tick> {
        earliest([
            watermark.and_then(|time| self.watermark.first_reaching(time)),
            settled.and_then(|time| self.settled.first_reaching(time)),
        ])
    }
}
