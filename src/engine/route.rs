//! Decides what becomes of each record, and sends admitted events to the workers that own their entities.
//!
//! The worker that read a record decides, as it knows every watermark. So the record's text never travels.

use corrflow_dataflows::runtime::{Sign, push_event};
use corrflow_dataflows::{Position, Tick, Time};
use serde::{Deserialize, Serialize};

use super::{Channel, Context, Crew};
use crate::input::{Relayed, Run};
use crate::output::{Output, SetAside, publish_event};

/// One scope's events, from one worker to another.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Events {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// Each tick, and where its events start.
    ticks: Vec<(Tick, usize)>,
}

impl Events {
    #[inline]
    fn of_tick(&mut self, tick: Tick) -> &mut Vec<u8> {
        if self.ticks.last().is_none_or(|(last, _)| *last != tick) {
            self.ticks.push((tick, self.bytes.len()));
        }
        &mut self.bytes
    }
}

/// One scope's events from all workers, sorted by tick.
pub(super) fn by_tick(received: &[Vec<Events>], scope: usize) -> Vec<(Tick, &[u8])> {
    let runs = received.iter().flat_map(|scopes| {
        let Events { bytes, ticks } = &scopes[scope];
        let ends = ticks.iter().skip(1).map(|(_, start)| *start).chain([bytes.len()]);
        ticks.iter().zip(ends).map(|((tick, start), end)| (*tick, &bytes[*start..end]))
    });
    let mut runs: Vec<_> = runs.collect();
    runs.sort_by_key(|(tick, _)| *tick);
    runs
}

pub(super) struct Router {
    channel: Channel<Vec<Events>>,
}

impl Router {
    pub fn new(crew: &mut Crew<'_>) -> Self {
        Self { channel: crew.channel() }
    }

    /// Returns this worker's events, by sender and scope. `duplicates` numbers the records to drop, in order.
    pub fn route(
        &mut self,
        crew: &mut Crew<'_>,
        context: &Context<'_>,
        runs: &[Run],
        duplicates: &[u32],
        output: &mut Output,
    ) -> Vec<Vec<Events>> {
        let scopes = context.plan.scopes.len();
        let outgoing = vec![vec![Events::default(); scopes]; crew.size()];
        let mut sorter = Sorter { context, duplicates, number: 0, bounds: vec![(0, 0); scopes], outgoing, output };
        runs.iter().for_each(|run| sorter.sort(run));
        let outgoing = sorter.outgoing;
        let sent = outgoing.iter().enumerate().filter(|(to, _)| *to != crew.index()).flat_map(|(_, scopes)| scopes);
        output.counts.exchanged_bytes += sent.map(|events| events.bytes.len() as u64).sum::<u64>();
        self.channel.exchange(crew, outgoing)
    }
}

struct Sorter<'a> {
    context: &'a Context<'a>,
    /// Those still to come.
    duplicates: &'a [u32],
    number: u32,
    /// For each scope of the current run: its watermark before the tick, and the time before which events are late.
    bounds: Vec<(Time, Time)>,
    outgoing: Vec<Vec<Events>>,
    output: &'a mut Output,
}

impl Sorter<'_> {
    fn sort(&mut self, run: &Run) {
        let Context { plan, lateness, timelines, placement, .. } = self.context;
        let (source_index, Output { lines, counts }) = (run.id.source as usize, &mut *self.output);
        let source = &plan.sources[source_index];
        for (scope, _) in plan.readers(source_index) {
            let watermark = timelines[scope].at(run.tick - 1);
            counts.scopes[scope].offered += run.range.len() as u64;
            self.bounds[scope] = (watermark, lateness[scope].late_before(watermark));
        }
        let source_counts = &mut counts.sources[source_index];
        let (mut events, mut watermarks) = (0, 0);
        for (index, record) in run.records() {
            let number = self.number;
            self.number += 1;
            if let Some(Relayed::Watermark { .. }) = run.block.relayed(index) {
                watermarks += 1;
                continue;
            }
            let aside = SetAside { plan, run, index };
            if let Some(reason) = record.quarantine(record.arrival_or(run.clock), source.max_future.micros()) {
                source_counts.quarantined[reason as usize] += 1;
                aside.quarantined(reason, lines);
                continue;
            }
            if self.duplicates.first() == Some(&number) {
                self.duplicates = &self.duplicates[1..];
                source_counts.duplicates += 1;
                continue;
            }
            events += 1;
            if !source.published().is_empty() {
                publish_event(source, run, index, lines);
            }
            for found in run.block.matches(record) {
                let scope = found.scope as usize;
                let ((watermark, late_before), counts) = (self.bounds[scope], &mut counts.scopes[scope]);
                match found.shard {
                    None if found.roles.is_empty() => counts.offered -= 1,
                    None => {
                        counts.unresolved += 1;
                        aside.unresolved(&plan.scopes[scope], lines);
                    }
                    Some(_) if record.time < late_before => {
                        counts.late.record(watermark - lateness[scope].windows.first_end(record.time) + 1);
                        aside.late(&plan.scopes[scope], watermark, lines);
                    }
                    Some(shard) => {
                        counts.admitted += 1;
                        let (time, source, offset) = (record.time, found.source, record.offset);
                        let partition = run.block.first_partition(index, run.id.partition);
                        let position = Position { time, source, partition, offset };
                        let bytes = self.outgoing[placement.worker(shard)][scope].of_tick(run.tick);
                        push_event(bytes, Sign::Add, position, found.roles, run.block.bytes(&found.body));
                    }
                }
            }
        }
        source_counts.note_block(&run.block.decoded.unseen, run.range.len() - watermarks);
        let not_events = run.range.len() as u64 - events;
        plan.readers(source_index).for_each(|(scope, _)| counts.scopes[scope].offered -= not_events);
    }
}
