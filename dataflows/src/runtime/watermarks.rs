//! Watermarks per partition and per scope, with idleness.
//!
//! Every worker hears each partition's marks and so computes the same timelines; no watermark travels with the data.

use serde::{Deserialize, Serialize};

use super::ramp::Ramp;
use super::timeline::Timeline;
use crate::time::{Duration, INFINITY, MINUS_INFINITY, Tick, Time};

/// A partition of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    /// The source's position in the pipeline.
    pub source: u32,
    /// The partition's number in the source.
    pub partition: u32,
}

/// What one partition showed in one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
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

/// Where a partition stands. It is stored in checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionClock {
    /// Its watermark plus its source's `max_skew`.
    pub newest: Time,
    /// When its silence began.
    pub alive_at: Time,
    /// The tick in which its last record arrived, once it has.
    pub ended_in: Option<Tick>,
}

impl PartitionClock {
    /// A partition that has shown nothing since `start`.
    pub fn new(start: Time) -> Self {
        Self { newest: MINUS_INFINITY, alive_at: start, ended_in: None }
    }
}

/// The timing keys of a source, and where its partitions stand.
#[derive(Clone, Debug)]
pub struct SourceClock {
    /// `None` is unbounded.
    pub max_skew: Option<Duration>,
    /// `None` is never idle.
    pub idle_timeout: Option<Duration>,
    /// For a source whose watermark is told to it: that it is idle as a whole, and so holds back no other.
    pub declared_idle: bool,
    /// By partition number.
    pub partitions: Vec<PartitionClock>,
}

/// The sources that a scope reads, and its watermark.
#[derive(Clone, Debug)]
pub struct ScopeClock {
    /// Their positions in the pipeline.
    pub sources: Vec<usize>,
    /// The earlier scopes whose correlations it reads, each with its `allowed_lateness`. Such a source's watermark is
    /// the time up to which its scope is final.
    pub upstream: Vec<(usize, Duration)>,
    /// The watermark at the end of the last complete tick.
    pub watermark: Time,
}

/// What some partitions say of the watermark, at one clock reading.
#[derive(Clone, Copy)]
struct Outlook {
    slowest_active: Option<Time>,
    slowest_idle: Option<Time>,
    furthest: Time,
    /// The idle partition that is furthest on counts as the clock plus this.
    lead: Option<Time>,
    all_ended: bool,
    /// The clock at which the next active partition goes idle.
    changes_at: Time,
}

impl Outlook {
    const NO_PARTITIONS: Self = Self {
        slowest_active: None,
        slowest_idle: None,
        furthest: MINUS_INFINITY,
        lead: None,
        all_ended: true,
        changes_at: INFINITY,
    };

    /// It holds at no clock reading.
    const OUTDATED: Self = Self { changes_at: MINUS_INFINITY, ..Self::NO_PARTITIONS };

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        let least = |a: Option<Time>, b: Option<Time>| a.map_or(b, |a| Some(a.min(b.unwrap_or(a))));
        Self {
            slowest_active: least(self.slowest_active, other.slowest_active),
            slowest_idle: least(self.slowest_idle, other.slowest_idle),
            furthest: self.furthest.max(other.furthest),
            lead: self.lead.max(other.lead),
            all_ended: self.all_ended && other.all_ended,
            changes_at: self.changes_at.min(other.changes_at),
        }
    }
}

impl SourceClock {
    /// Whether it can neither hold back a watermark nor advance one, as a table cannot.
    fn is_passive(&self) -> bool {
        self.max_skew.is_none() && self.idle_timeout == Some(Duration::ZERO)
    }

    /// The watermark of one of its partitions.
    pub fn watermark(&self, partition: &PartitionClock) -> Time {
        self.max_skew.map_or(MINUS_INFINITY, |skew| partition.newest.saturating_sub(skew.micros()))
    }

    fn outlook(&self, clock: Time) -> Outlook {
        let outlook = |partition: &PartitionClock| {
            let watermark = self.watermark(partition);
            let ended = Outlook { furthest: watermark, ..Outlook::NO_PARTITIONS };
            let idle_at = self.idle_timeout.map_or(INFINITY, |timeout| partition.alive_at + timeout.micros());
            if partition.ended_in.is_some() {
                ended
            } else if clock < idle_at {
                Outlook { slowest_active: Some(watermark), changes_at: idle_at, all_ended: false, ..ended }
            } else {
                let (lead, slowest_idle) = ((watermark > MINUS_INFINITY).then(|| watermark - idle_at), Some(watermark));
                Outlook { lead, slowest_idle, all_ended: false, ..ended }
            }
        };
        let all = self.partitions.iter().map(outlook).fold(Outlook::NO_PARTITIONS, Outlook::and);
        match all.slowest_active.filter(|_| self.declared_idle) {
            Some(slowest) => Outlook { slowest_active: None, slowest_idle: Some(slowest), furthest: slowest, ..all },
            None => all,
        }
    }

    /// What to tell another deployment at this clock reading: the source's watermark, and whether it is idle.
    pub fn relay(&self, clock: Time) -> (Time, bool) {
        let Outlook { slowest_active, furthest, lead, .. } = self.outlook(clock);
        let drifting = lead.map_or(furthest, |lead| furthest.max(clock + lead));
        (slowest_active.unwrap_or(drifting), slowest_active.is_none())
    }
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
    pub scopes: Vec<ScopeClock>,
}

impl Watermarks {
    /// Ends the ticks before `until` and gives each scope's timeline over them.
    ///
    /// `marks` are sorted by tick. Those of tick `until` and later count from the next tick that ends.
    pub fn advance(&mut self, marks: &[Mark], until: Tick) -> Vec<Timeline> {
        let start = |scope: &ScopeClock| Timeline::new(self.tick, self.next, scope.watermark);
        let mut timelines: Vec<_> = self.scopes.iter().map(start).collect();
        let mut marks = marks.iter().peekable();
        let (mut outlooks, mut ramps) = (vec![Outlook::OUTDATED; self.sources.len()], Vec::new());
        while self.next < until {
            while let Some(mark) = marks.next_if(|mark| mark.tick <= self.next) {
                self.note(mark);
                outlooks[mark.id.source as usize] = Outlook::OUTDATED;
            }
            let (clock, mut changes_at) = (self.tick.clock_of(self.next), INFINITY);
            for (outlook, source) in outlooks.iter_mut().zip(&self.sources) {
                if outlook.changes_at <= clock {
                    *outlook = source.outlook(clock);
                }
                changes_at = changes_at.min(outlook.changes_at);
            }
            let mut next = marks.peek().map_or(until, |mark| mark.tick.min(until));
            if changes_at <= self.tick.clock_of(next) {
                next = next.min(self.tick.first_tick_reaching(changes_at));
            }
            ramps.clear();
            for (scope, timeline) in self.scopes.iter().zip(&mut timelines) {
                let events = scope.sources.iter().filter(|source| !self.sources[**source].is_passive());
                timeline.note_idle(events.filter_map(|source| Some((*source, outlooks[*source].slowest_idle?))));
                let own =
                    scope.sources.iter().map(|source| outlooks[*source]).fold(Outlook::NO_PARTITIONS, Outlook::and);
                let mut ramp = match own {
                    Outlook { all_ended: true, .. } => Ramp::flat(INFINITY),
                    Outlook { slowest_active: Some(slowest), .. } => Ramp::flat(slowest),
                    Outlook { furthest, lead, .. } => Ramp { floor: furthest, lead },
                };
                for (upstream, lateness) in &scope.upstream {
                    let bends_at;
                    (ramp, bends_at) = ramp.lower(Ramp::behind(ramps[*upstream], *lateness), clock);
                    next = next.min(self.tick.first_tick_reaching(bends_at));
                }
                ramps.push(Ramp { floor: ramp.floor.max(timeline.last()), ..ramp });
            }
            self.next = next;
            timelines.iter_mut().zip(&ramps).for_each(|(timeline, ramp)| timeline.extend(next, ramp.floor, ramp.lead));
        }
        marks.for_each(|mark| self.note(mark));
        for (index, scope) in self.scopes.iter_mut().enumerate() {
            scope.watermark = timelines[index].last();
            if scope.watermark == INFINITY {
                let sources = scope.sources.iter().map(|source| &self.sources[*source]).filter(|it| !it.is_passive());
                let last = sources.flat_map(|source| &source.partitions).filter_map(|it| it.ended_in).max();
                let upstream = scope.upstream.iter().filter_map(|(upstream, _)| timelines[*upstream].observed).max();
                timelines[index].observed = last.map(|tick| self.tick.clock_of(tick)).max(upstream);
            }
        }
        timelines
    }

    /// The partition that a scope's watermark waits for, and how far it is behind the one that is furthest on; no
    /// distance if it has no watermark yet. `None` if there is nothing to wait for.
    pub fn holder(&self, scope: usize) -> Option<(PartitionId, Option<Duration>)> {
        let (clock, sources) = (self.tick.clock_of(self.next - 1), &self.scopes[scope].sources);
        let newest = sources.iter().flat_map(|it| &self.sources[*it].partitions).map(|it| it.newest).max()?;
        let active =
            sources.iter().map(|it| (*it as u32, &self.sources[*it])).filter(|(_, it)| !it.declared_idle).flat_map(
                |(source, clocks)| {
                    let is_active = move |it: &PartitionClock| {
                        it.ended_in.is_none()
                            && clocks.idle_timeout.is_none_or(|timeout| clock < it.alive_at + timeout.micros())
                    };
                    let partitions = (0..).zip(&clocks.partitions).filter(move |(_, it)| is_active(it));
                    partitions.map(move |(partition, it)| (clocks.watermark(it), PartitionId { source, partition }))
                },
            );
        let (watermark, id) = active.min().filter(|_| newest > MINUS_INFINITY)?;
        let own = self.sources[id.source as usize].partitions[id.partition as usize].newest;
        Some((id, (watermark > MINUS_INFINITY).then(|| Duration::from_micros(newest - own))))
    }

    fn note(&mut self, mark: &Mark) {
        let partitions = &mut self.sources[mark.id.source as usize].partitions;
        let partition = &mut partitions[mark.id.partition as usize];
        partition.newest = partition.newest.max(mark.newest);
        partition.alive_at = partition.alive_at.max(mark.alive_at);
        partition.ended_in = partition.ended_in.or(mark.ended.then_some(mark.tick));
    }
}
