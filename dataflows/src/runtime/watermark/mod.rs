//! The watermarks of each scope, from the clocks of its sources.
//!
//! Every worker gets each partition's progress marks and computes the same timelines, so no watermark travels with the
//! data.

mod function;
mod scope_clock;
mod series;
mod source_clock;
mod timeline;

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::event::{Duration, INFINITY, MINUS_INFINITY, Tick, Time};
use function::WatermarkFn;
use source_clock::{PartitionsState, WatermarkKind};

pub use scope_clock::{ScopeClock, ScopeClocks};
pub use series::WatermarkSeries;
pub use source_clock::{Idleness, PartitionClock, RelayedWatermark, SourceClock};
pub(crate) use timeline::Deadline;
pub use timeline::{Timeline, WatermarkPair};

/// A partition of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    /// The source's position in the pipeline.
    pub source: u32,
    /// The partition's number in the source.
    pub partition: u32,
}

/// How far one partition got in one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgressMark {
    /// The tick.
    pub tick: Tick,
    /// The partition.
    pub id: PartitionId,
    /// The largest min(time, arrival) among its records that were not quarantined, else minus infinity.
    pub newest: Time,
    /// Its last sign of life, else minus infinity.
    pub alive_at: Time,
    /// Whether its last record has arrived.
    pub ended: bool,
}

/// The clocks of a whole pipeline.
#[derive(Clone, Debug)]
pub struct Watermarks {
    /// The length of a tick.
    pub tick: Duration,
    /// The first tick that has not ended.
    pub next: Tick,
    /// By position in the pipeline.
    pub sources: Vec<SourceClock>,
    /// By position in the pipeline.
    pub scopes: ScopeClocks,
}

impl Watermarks {
    /// Ends the ticks before `until` and gives each scope's timeline over them.
    ///
    /// `marks` are sorted by tick. Those of tick `until` and later count from the next tick that ends.
    pub fn advance(&mut self, marks: &[ProgressMark], until: Tick) -> Vec<Rc<Timeline>> {
        let start = |scope: &ScopeClock| Timeline::new(self.tick, self.next, scope.reached);
        let mut timelines: Vec<_> = self.scopes.distinct.iter().map(start).collect();
        let mut marks = marks.iter().peekable();
        // Each array has one element for the watermark, and one for the settled watermark.
        let mut states = [(); 2].map(|()| vec![PartitionsState::OUTDATED; self.sources.len()]);
        let mut functions = [(); 2].map(|()| vec![WatermarkFn::flat(MINUS_INFINITY); self.scopes.distinct.len()]);
        // A table that a thousand scopes use is as many sources, of which their clocks name one.
        let named = self.scopes.distinct.iter().flat_map(|scope| &scope.sources);
        let mut named: Vec<usize> = named.copied().collect();
        named.sort_unstable();
        named.dedup();
        while self.next < until {
            while let Some(mark) = marks.next_if(|mark| mark.tick <= self.next) {
                self.note(mark);
                states.iter_mut().for_each(|states| states[mark.id.source as usize] = PartitionsState::OUTDATED);
            }
            let (clock, mut changes_at) = (self.tick.clock_of(self.next), INFINITY);
            for (kind, states) in [WatermarkKind::Watermark, WatermarkKind::Settled].into_iter().zip(&mut states) {
                for &index in &named {
                    let (state, source) = (&mut states[index], &self.sources[index]);
                    if state.changes_at <= clock {
                        *state = source.state(clock, kind);
                    }
                    changes_at = changes_at.min(state.changes_at);
                }
            }
            for (index, (scope, timeline)) in self.scopes.distinct.iter().zip(&mut timelines).enumerate() {
                let events = scope.sources.iter().filter(|source| !self.sources[**source].is_passive());
                timeline.note_idle(events.filter_map(|source| Some((*source, states[0][*source].slowest_idle?))));
                for (part, series) in [&timeline.watermark, &timeline.settled].into_iter().enumerate() {
                    let (function, bends_at) = scope.function(part, &states[part], &functions[part], clock);
                    functions[part][index] = WatermarkFn { floor: function.floor.max(series.last()), ..function };
                    changes_at = changes_at.min(bends_at);
                }
            }
            self.next = marks.peek().map_or(until, |mark| mark.tick.min(until));
            if changes_at <= self.tick.clock_of(self.next) {
                self.next = self.next.min(self.tick.first_tick_reaching(changes_at));
            }
            for (index, timeline) in timelines.iter_mut().enumerate() {
                timeline.watermark.extend(self.next, functions[0][index]);
                timeline.settled.extend(self.next, functions[1][index]);
            }
        }
        marks.for_each(|mark| self.note(mark));
        for (index, scope) in self.scopes.distinct.iter_mut().enumerate() {
            scope.reached = timelines[index].last();
            if scope.reached.settled == INFINITY {
                let sources = scope.sources.iter().map(|source| &self.sources[*source]).filter(|it| !it.is_passive());
                let last = sources.flat_map(|source| &source.partitions).filter_map(|it| it.ended_in).max();
                let upstream = scope.upstream.iter().filter_map(|(upstream, _)| timelines[*upstream].observed).max();
                timelines[index].observed = last.map(|tick| self.tick.clock_of(tick)).max(upstream);
            }
        }
        let timelines: Vec<_> = timelines.into_iter().map(Rc::new).collect();
        self.scopes.of_scope.iter().map(|clock| Rc::clone(&timelines[*clock])).collect()
    }

    /// The partition that holds back a scope's watermark, if any, and how far it is behind the furthest one. There is
    /// no distance if it has no watermark yet.
    pub fn holder(&self, scope: usize) -> Option<(PartitionId, Option<Duration>)> {
        let (clock, sources) = (self.tick.clock_of(self.next - 1), &self.scopes[scope].sources);
        let newest = sources.iter().flat_map(|it| &self.sources[*it].partitions).map(|it| it.newest).max()?;
        let active = sources.iter().map(|it| (*it as u32, &self.sources[*it])).flat_map(|(source, clocks)| {
            let of = move |at: usize| {
                (clocks.watermark(&clocks.partitions[at]), PartitionId { source, partition: at as u32 })
            };
            clocks.active(clock).into_iter().map(of)
        });
        let (watermark, id) = active.min().filter(|_| newest > MINUS_INFINITY)?;
        let own = self.sources[id.source as usize].partitions[id.partition as usize].newest;
        Some((id, (watermark > MINUS_INFINITY).then(|| Duration::from_micros(newest - own))))
    }

    fn note(&mut self, mark: &ProgressMark) {
        let source = &mut self.sources[mark.id.source as usize];
        if mark.alive_at > source.partitions[mark.id.partition as usize].alive_at {
            source.note_return(mark.alive_at);
        }
        let partition = &mut source.partitions[mark.id.partition as usize];
        partition.newest = partition.newest.max(mark.newest);
        partition.alive_at = partition.alive_at.max(mark.alive_at);
        partition.ended_in = partition.ended_in.or(mark.ended.then_some(mark.tick));
    }
}
