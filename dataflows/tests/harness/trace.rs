//! Random input for one scope: what it admits in each tick, and what its partitions show.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::{
    Emit, PartitionClock, PartitionId, ProgressMark, ScopeClock, Sign, SourceClock, WatermarkPair, Watermarks,
};
use corrflow_dataflows::{Duration, INFINITY, Position, Roles, Tick, Time};
use fastrand::Rng;

use super::{Clocks, Twin, pick};

/// Quarters add up exactly in floats, so a naive sum is right in any order.
const AMOUNTS: [&str; 10] = ["1", "1.0", "2", "7", "-3", "0", "0.25", "12.5", "1e1", "n/a"];

/// An event before it is packed. Its fields are `amount` and `card`; either may be missing.
#[derive(Clone, Debug)]
pub struct Record {
    pub position: Position,
    pub entity: String,
    pub roles: Roles,
    pub id: Option<String>,
    pub fields: BTreeMap<&'static str, String>,
}

impl Record {
    pub fn time(&self) -> Time {
        self.position.time
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }
}

/// What a trace is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Traffic {
    /// A few events of a few entities.
    Light,
    /// Hundreds of events of one entity, some in bursts.
    Busy,
}

#[derive(Debug)]
pub struct TickInput {
    pub tick: Tick,
    pub updates: Vec<(Sign, Record)>,
    pub marks: Vec<ProgressMark>,
    /// At its end, by the naive evaluation.
    pub reached: WatermarkPair,
}

#[derive(Debug)]
pub struct Trace {
    pub emit: Emit,
    pub lateness: Time,
    /// Consecutive ticks. The input ends in the last.
    pub ticks: Vec<TickInput>,
    /// The engine's clocks before the first tick.
    pub clocks: Watermarks,
}

impl Trace {
    /// Each seed switches whole kinds of input on or off, so that rare mixes come up.
    pub fn random(rng: &mut Rng, twin: &impl Twin, traffic: Traffic, withdrawals: bool) -> Self {
        let (origin, unit) = twin.scale(rng);
        let emit = pick(rng, &[Emit::Early, Emit::OnClose, Emit::Final]);
        let lateness = pick(rng, &[0, 1, 4, 12, 40]) * unit;
        let sources: Vec<_> = (0..rng.usize(1..=2)).collect();
        let length = if traffic == Traffic::Busy { 14 } else { rng.i64(1..60) };
        let mut naive = Clocks::random(rng, sources.len() as u32, origin, unit, length);
        let clocks = naive.engine(std::slice::from_ref(&sources));
        let mut maker = Maker::random(rng, twin.roles(), traffic, unit);
        let withdrawn_share = if withdrawals { pick(rng, &[0.1, 0.3, 0.5]) } else { 0.0 };
        let (mut ticks, mut standing, mut reached, mut quiet) = (Vec::new(), Vec::new(), WatermarkPair::START, false);
        for tick in naive.ticks() {
            let is_in_time = |it: &Record| reached.settled < twin.first_end(it.time()).saturating_add(lateness);
            let (mut updates, mut marks) = (Vec::new(), Vec::new());
            quiet ^= rng.u8(..if quiet { 4 } else { 12 }) == 0;
            standing.retain(is_in_time);
            for _ in 0..if quiet { 0 } else { pick(rng, maker.bursts) } {
                let index = rng.usize(..naive.partitions.len());
                if tick > naive.partitions[index].last_tick {
                    continue;
                }
                let arrival = naive.clock(tick - 1) + rng.i64(0..naive.tick.micros() / unit) * unit;
                let mut record = maker.record(rng, &naive, index, arrival);
                marks.push(naive.record(index, record.time(), arrival));
                if !standing.is_empty() && rng.f64() < withdrawn_share {
                    let withdrawn: Record = standing.swap_remove(rng.usize(..standing.len()));
                    updates.push((Sign::Withdraw, withdrawn.clone()));
                    match rng.u8(..5) {
                        0 => record = Record { entity: record.entity, ..withdrawn },
                        1 => (record.entity, record.position.time) = (withdrawn.entity, withdrawn.position.time),
                        _ => continue,
                    }
                }
                if is_in_time(&record) {
                    standing.push(record.clone());
                    updates.push((Sign::Add, record));
                }
            }
            marks.extend(naive.endings(tick));
            reached = naive.watermarks(&sources, tick, reached);
            ticks.push(TickInput { tick, updates, marks, reached });
        }
        Self { emit, lateness, ticks, clocks }
    }

    /// A trace written out: each tick's updates, and the watermark at its end. One more tick ends the input.
    pub fn scripted(emit: Emit, lateness: Time, script: Vec<(Vec<(Sign, Record)>, Time)>) -> Self {
        let id = PartitionId { source: 0, partition: 0 };
        let input = |(tick, (updates, watermark))| {
            let mark = ProgressMark { tick, id, newest: watermark, alive_at: 0, ended: watermark == INFINITY };
            TickInput { tick, updates, marks: vec![mark], reached: WatermarkPair::both(watermark) }
        };
        let ticks = (0..).zip(script.into_iter().chain([(Vec::new(), INFINITY)])).map(input).collect();
        let partitions = vec![PartitionClock::new(0)];
        let clocks = Watermarks {
            tick: Duration::from_secs(1),
            next: 0,
            sources: vec![SourceClock {
                max_skew: Some(Duration::ZERO),
                idleness: None,
                declared_settled: None,
                declared_idle: false,
                partitions,
            }],
            scopes: [ScopeClock { sources: vec![0], upstream: Vec::new(), reached: WatermarkPair::START }]
                .into_iter()
                .collect(),
        };
        Self { emit, lateness, ticks, clocks }
    }
}

/// How one trace's records are drawn.
struct Maker {
    roles: usize,
    unit: Time,
    /// The numbers of records that a tick may have.
    bursts: &'static [usize],
    entities: u32,
    cards: u32,
    /// With few ids, different records read the same in the evidence.
    ids: Option<u32>,
    most_delay: i64,
    offset: u64,
}

impl Maker {
    fn random(rng: &mut Rng, roles: usize, traffic: Traffic, unit: Time) -> Self {
        let (bursts, entities, cards): (&[usize], _, _) = match traffic {
            Traffic::Light => (pick(rng, &[&[0, 1][..], &[0, 1, 2, 3], &[1, 2, 8]]), rng.u32(1..=4), 3),
            Traffic::Busy => (&[1, 1, 2, 5, 20, 40, 150], 1, pick(rng, &[5, 400])),
        };
        let (ids, most_delay) = (pick(rng, &[None, Some(2), Some(u32::MAX)]), pick(rng, &[0, 4, 15, 45]));
        Self { roles, unit, bursts, entities, cards, ids, most_delay, offset: 0 }
    }

    fn record(&mut self, rng: &mut Rng, clocks: &Clocks, index: usize, arrival: Time) -> Record {
        let delay = if rng.bool() { rng.i64(0..=self.most_delay) } else { rng.i64(-2..=2) };
        let (time, origin) = (arrival - delay * self.unit, clocks.partitions[index].id);
        self.offset += 1;
        let fields = [("amount", pick(rng, &AMOUNTS).to_owned()), ("card", format!("k{}", rng.u32(..self.cards)))];
        Record {
            position: Position {
                time,
                source: origin.source as u8,
                tie: Default::default(),
                partition: origin.partition,
                offset: self.offset,
            },
            entity: format!("c-{}", rng.u32(..self.entities)),
            roles: (0..pick(rng, &[1, 1, 1, 2])).map(|_| rng.usize(..self.roles)).collect(),
            id: self.ids.map(|ids| format!("e{}", rng.u32(..ids))),
            fields: fields.into_iter().filter(|_| rng.u8(..8) > 0).collect(),
        }
    }
}
