//! From counts and clocks to a report.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::PartitionId;
use corrflow_dataflows::{Duration, INFINITY};

use super::board::Beat;
use super::report::{FORMAT, Funnel, Holder, LateBucket, Latency, seconds};
use super::{
    Mode, PartitionReport, PartitionState, Phase, Report, ScopeReport, SourceReport, Stamp, Vitals, diagnosis, now,
};
use crate::input::Reason;
use crate::output::{Counts, Lengths, ScopeCounts, Stream};
use crate::plan::Plan;

const SECOND: i64 = 1_000_000;
/// The upper bounds of the lateness histogram: from 10 ms to a year, and one for all beyond.
const LADDER: [i64; 23] = {
    let (minute, hour, day) = (60 * SECOND, 3600 * SECOND, 86_400 * SECOND);
    [
        SECOND / 100,
        SECOND / 10,
        SECOND,
        2 * SECOND,
        5 * SECOND,
        10 * SECOND,
        30 * SECOND,
        minute,
        2 * minute,
        5 * minute,
        10 * minute,
        30 * minute,
        hour,
        2 * hour,
        4 * hour,
        8 * hour,
        12 * hour,
        day,
        2 * day,
        7 * day,
        30 * day,
        365 * day,
        Duration::MAX.micros(),
    ]
};

pub(super) struct Facts<'a> {
    pub plan: &'a Plan,
    pub mode: Mode,
    pub phase: Phase,
    pub totals: &'a Counts,
    /// While a run is live, those of the last one or two periods with input. Else the totals.
    pub recent: &'a Counts,
    pub vitals: &'a Vitals,
    pub beat: Option<Beat>,
    pub rates: Option<BTreeMap<PartitionId, f64>>,
    pub lengths: Option<&'a Lengths>,
}

impl Facts<'_> {
    pub fn describe(&self, latency: Option<Latency>) -> Report {
        let holders: Vec<_> = (0..self.plan.scopes.len()).map(|scope| self.vitals.clocks.holder(scope)).collect();
        Report {
            format: FORMAT,
            pipeline: self.plan.name.clone(),
            mode: self.mode,
            phase: self.phase,
            reported_at: Stamp::of(self.beat.as_ref().map_or_else(now, |beat| beat.at)),
            clock: Stamp::of(self.vitals.clock()).filter(|_| !self.vitals.records.is_empty()),
            overload_step: self.vitals.step,
            latency,
            diagnoses: diagnosis::diagnose(self),
            sources: (0..self.plan.sources.len()).map(|source| self.source(source, &holders)).collect(),
            scopes: holders.iter().enumerate().map(|(scope, holder)| self.scope(scope, *holder)).collect(),
        }
    }

    fn source(&self, index: usize, holders: &[Option<(PartitionId, Option<Duration>)>]) -> SourceReport {
        let (counts, clocks) = (&self.totals.sources[index], &self.vitals.clocks.sources[index]);
        let partitions = (0..).zip(&clocks.partitions).filter_map(|(partition, clock)| {
            let id = PartitionId { source: index as u32, partition };
            let (partition, log) = self.vitals.name(self.plan, id)?;
            let is_silent = |timeout: Duration| self.vitals.clock() >= clock.alive_at + timeout.micros();
            let state = match () {
                () if clock.ended_in.is_some() => PartitionState::Ended,
                () if clocks.declared_idle || clocks.idle_timeout.is_some_and(is_silent) => PartitionState::Idle,
                () => PartitionState::Active,
            };
            let lag = self.beat.as_ref().and_then(|beat| beat.lags.get(&id));
            let held = self.plan.scopes.iter().zip(holders).filter(|(_, holder)| holder.is_some_and(|it| it.0 == id));
            Some(PartitionReport {
                partition,
                log,
                state,
                records: self.vitals.records.get(&id).copied().unwrap_or(0),
                rate: self.rates.as_ref().and_then(|rates| rates.get(&id).copied()),
                watermark: Stamp::of(clocks.watermark(clock)),
                lag_seconds: lag.map(|lag| seconds(lag.micros)),
                backlog: lag.map(|lag| lag.backlog),
                holds_back: held.map(|(scope, _)| scope.name.clone()).collect(),
            })
        });
        SourceReport {
            name: self.plan.sources[index].name.clone(),
            read: counts.read,
            duplicates: counts.duplicates,
            quarantined: Reason::ALL.map(|it| (it.name().to_owned(), counts.quarantined[it as usize])).into(),
            partitions: partitions.collect(),
        }
    }

    fn scope(&self, index: usize, holder: Option<(PartitionId, Option<Duration>)>) -> ScopeReport {
        let (scope, counts) = (&self.plan.scopes[index], &self.totals.scopes[index]);
        let watermark = self.vitals.clocks.scopes[index].watermark;
        let usage = if self.phase == Phase::Finished { counts.peak } else { self.vitals.usage[index] };
        let held_by = holder.and_then(|(id, behind)| {
            Some(Holder {
                source: self.plan.sources[id.source as usize].name.clone(),
                partition: self.vitals.name(self.plan, id)?.0,
                behind_seconds: behind.map(|behind| seconds(behind.micros())),
            })
        });
        let (statuses, file) =
            (["provisional", "confirmed", "final", "retracted"], Stream::Correlation(index as u32).name(self.plan));
        ScopeReport {
            name: scope.name.clone(),
            watermark: Stamp::of(watermark),
            ended: watermark == INFINITY,
            held_by,
            suspended: self.vitals.suspended[index],
            funnel: self.funnel(index),
            emitted_by_status: statuses.map(str::to_owned).into_iter().zip(counts.versions).collect(),
            budget_bytes: scope.state_budget,
            state_bytes: Some(usage.categories().map(|(name, bytes)| (name.to_owned(), bytes)).into()),
            allowed_lateness_seconds: seconds(scope.allowed_lateness.micros()),
            too_late: histogram(counts),
            output_bytes: self.lengths.map(|lengths| lengths.get(&file).copied().unwrap_or(0)),
        }
    }

    fn funnel(&self, scope: usize) -> Funnel {
        let counts = &self.totals.scopes[scope];
        let inputs = self.plan.scopes[scope].inputs.iter().filter(|input| !input.usage.is_rows());
        let sources = inputs.map(|input| &self.totals.sources[input.source]);
        let (quarantined, duplicate) =
            sources.fold((0, 0), |sum, it| (sum.0 + it.total_quarantined(), sum.1 + it.duplicates));
        Funnel {
            read: counts.offered + quarantined + duplicate,
            quarantined,
            duplicate,
            unmatched: counts.unmatched(),
            unresolved: counts.unresolved,
            late: counts.late.count(),
            shed: counts.shed,
            admitted: counts.admitted,
            emitted: counts.emitted(),
        }
    }
}

/// From the first bucket that has an event to the last.
fn histogram(counts: &ScopeCounts) -> Vec<LateBucket> {
    let mut events = [0; LADDER.len()];
    for (needed, count) in counts.late.iter() {
        events[LADDER.partition_point(|bound| *bound < needed).min(LADDER.len() - 1)] += count;
    }
    let end = events.iter().rposition(|events| *events > 0).map_or(0, |last| last + 1);
    let buckets = LADDER.into_iter().zip(events).take(end).skip_while(|(_, events)| *events == 0);
    buckets.map(|(bound, events)| LateBucket { up_to_seconds: seconds(bound), events }).collect()
}
