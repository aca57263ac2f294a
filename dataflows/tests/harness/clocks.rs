//! Random partitions, and their watermarks by the definition: every partition is looked at in every tick.

use corrflow_dataflows::runtime::{
    Idleness, PartitionClock, PartitionId, ProgressMark, ScopeClock, SourceClock, WatermarkPair, Watermarks,
};
use corrflow_dataflows::{Duration, INFINITY, MINUS_INFINITY, Tick, Time};
use fastrand::Rng;

use super::pick;

#[derive(Clone, Debug)]
pub struct Partition {
    pub id: PartitionId,
    /// The tick in which its last record arrives.
    pub last_tick: Tick,
    max_skew: Option<Time>,
    /// Its `idle_timeout` and `max_silence`.
    limits: Option<[Time; 2]>,
    watermark: Option<Time>,
    alive_at: Time,
}

#[derive(Clone, Debug)]
pub struct Clocks {
    pub tick: Duration,
    pub first: Tick,
    pub partitions: Vec<Partition>,
}

impl Clocks {
    /// Partitions that all end within `ticks` ticks from `origin`. Every duration is a small multiple of `unit`.
    pub fn random(rng: &mut Rng, sources: u32, origin: Time, unit: Time, ticks: i64) -> Self {
        let tick = Duration::from_micros(rng.i64(1..=4) * unit);
        let first = origin.div_euclid(tick.micros());
        let mut partitions = Vec::new();
        for source in 0..sources {
            let max_skew = (rng.u8(..12) > 0).then(|| pick(rng, &[0, 0, 1, 3, 8]) * unit);
            let idle_timeout = (rng.u8(..3) > 0).then(|| pick(rng, &[0, 1, 2, 5, 11]) * unit);
            let limits = idle_timeout.map(|least| [least, least + pick(rng, &[0, 1, 4, 15, 1000]) * unit]);
            for partition in 0..rng.u32(1..=2) {
                let last_tick = first + if rng.u8(..3) == 0 { rng.i64(0..ticks) } else { ticks - 1 };
                let (id, alive_at) = (PartitionId { source, partition }, first * tick.micros());
                partitions.push(Partition { id, last_tick, max_skew, limits, watermark: None, alive_at });
            }
        }
        Self { tick, first, partitions }
    }

    /// The ticks until all partitions have ended.
    pub fn ticks(&self) -> std::ops::Range<Tick> {
        self.first..self.partitions.iter().map(|partition| partition.last_tick + 1).max().unwrap()
    }

    pub fn clock(&self, tick: Tick) -> Time {
        (tick + 1) * self.tick.micros()
    }

    /// Takes a record of the partition at `index`, and gives the mark that tells the engine of it.
    pub fn record(&mut self, index: usize, time: Time, arrival: Time) -> ProgressMark {
        let (partition, newest) = (&mut self.partitions[index], time.min(arrival));
        partition.alive_at = partition.alive_at.max(arrival);
        partition.watermark = partition.watermark.max(partition.max_skew.map(|skew| newest - skew));
        ProgressMark {
            tick: arrival.div_euclid(self.tick.micros()),
            id: partition.id,
            newest,
            alive_at: arrival,
            ended: false,
        }
    }

    /// The marks of the partitions that end in `tick`.
    pub fn endings(&self, tick: Tick) -> impl Iterator<Item = ProgressMark> {
        let ending = self.partitions.iter().filter(move |partition| partition.last_tick == tick);
        ending.map(move |it| ProgressMark {
            tick,
            id: it.id,
            newest: MINUS_INFINITY,
            alive_at: MINUS_INFINITY,
            ended: true,
        })
    }

    /// The watermarks over `sources` at the end of `tick`, where they were `before` until then.
    pub fn watermarks(&self, sources: &[usize], tick: Tick, before: WatermarkPair) -> WatermarkPair {
        let [watermark, settled] = [0, 1].map(|limit| self.watermark(sources, tick, limit));
        WatermarkPair { watermark: watermark.max(before.watermark), settled: settled.max(before.settled) }
    }

    fn watermark(&self, sources: &[usize], tick: Tick, limit: usize) -> Time {
        let read = || self.partitions.iter().filter(|partition| sources.contains(&(partition.id.source as usize)));
        let open = || read().filter(|partition| tick < partition.last_tick);
        let idle_for = |it: &Partition| Some(self.clock(tick) - it.alive_at - it.limits?[limit]).filter(|by| *by >= 0);
        if open().count() == 0 {
            return INFINITY;
        }
        let slowest_active = open().filter(|it| idle_for(it).is_none()).map(|it| it.watermark).min();
        let drifted = open().filter_map(|it| Some(it.watermark? + idle_for(it)?));
        let furthest = drifted.chain(read().filter_map(|it| it.watermark)).max();
        slowest_active.unwrap_or(furthest).unwrap_or(MINUS_INFINITY)
    }

    /// The engine's clocks before the first tick, for scopes that read these sources.
    pub fn engine(&self, scopes: &[Vec<usize>]) -> Watermarks {
        let source = |partitions: &[Partition]| SourceClock {
            declared_idle: false,
            max_skew: partitions[0].max_skew.map(Duration::from_micros),
            declared_settled: None,
            idleness: partitions[0].limits.map(|limits| {
                let [idle_timeout, max_silence] = limits.map(Duration::from_micros);
                Idleness { idle_timeout, max_silence, of_whole_source: true }
            }),
            partitions: vec![PartitionClock::new(self.clock(self.first - 1)); partitions.len()],
        };
        let scope = |sources: &Vec<usize>| ScopeClock {
            sources: sources.clone(),
            upstream: Vec::new(),
            reached: WatermarkPair::START,
        };
        Watermarks {
            tick: self.tick,
            next: self.first,
            sources: self.partitions.chunk_by(|a, b| a.id.source == b.id.source).map(source).collect(),
            scopes: scopes.iter().map(scope).collect(),
        }
    }
}
