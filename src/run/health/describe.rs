//! Builds the status report from a run's counts and watermarks.

use corrflow_dataflows::runtime::{PartitionId, WatermarkPair};
use corrflow_dataflows::{Duration, INFINITY};

use super::observation::Observation;
use super::report::{FORMAT, LateBucket, Latency, RecordBreakdown, SlowestPartition, seconds};
use super::{PartitionReport, PartitionState, Phase, ScopeReport, SourceReport, StatusReport, diagnosis, rules};
use crate::base::clock::{Stamp, now};
use crate::base::text::STATUS_NAMES;
use crate::plan::ScopeIndex;
use crate::record::{QuarantineReason, ScopeCounts, Stream};

/// The upper bounds that a lateness histogram can have, as multiples of a unit in seconds.
const BUCKET_BOUNDS: [(f64, &[i32]); 5] = [
    (0.001, &[1, 10, 50, 100, 250, 500]),
    (1.0, &[1, 2, 3, 5, 10, 15, 20, 30, 45]),
    (60.0, &[1, 2, 3, 5, 10, 15, 20, 30, 45]),
    (3600.0, &[1, 2, 3, 4, 5, 6, 8, 12, 18]),
    (86_400.0, &[1, 2, 3, 7, 14, 30, 90, 365, 3650, 3_650_000]),
];
const MAX_BUCKETS: usize = 7;

/// The partition that holds back a scope's watermark, and how far it is behind the newest.
type Slowest = Option<(PartitionId, Option<Duration>)>;

impl Observation<'_> {
    pub fn describe(&self, latency: Option<Latency>) -> StatusReport {
        let slowest: Vec<_> = (0..self.plan.scopes.len()).map(|scope| self.stats.clocks.holder(scope)).collect();
        StatusReport {
            format: FORMAT,
            pipeline: self.plan.name.clone(),
            mode: self.mode,
            phase: self.phase,
            run_id: Some(format!("{:x}", self.started)),
            reported_at: Stamp::of(self.input.as_ref().map_or_else(now, |input| input.at)),
            clock: Stamp::of(self.stats.clock()).filter(|_| !self.stats.records.is_empty()),
            overload_step: self.stats.step,
            latency,
            diagnoses: diagnosis::diagnose(self),
            sources: (0..self.plan.sources.len()).map(|source| self.source(source, &slowest)).collect(),
            scopes: slowest.iter().enumerate().map(|(scope, slowest)| self.scope(scope, *slowest)).collect(),
        }
    }

    fn source(&self, index: usize, slowest: &[Slowest]) -> SourceReport {
        let (counts, clocks) = (&self.totals.sources[index], &self.stats.clocks.sources[index]);
        let active = clocks.active(self.stats.clock());
        let partitions = (0..).zip(&clocks.partitions).filter_map(|(partition, clock)| {
            let id = PartitionId { source: index as u32, partition };
            let (partition, log) = self.stats.name(self.plan, id)?;
            let state = match () {
                () if clock.ended_in.is_some() => PartitionState::Ended,
                () if active.binary_search(&(id.partition as usize)).is_ok() => PartitionState::Active,
                () => PartitionState::Idle,
            };
            let lag = self.input.as_ref().and_then(|input| input.lags.get(&id));
            let held = self.plan.scopes.iter().zip(slowest).filter(|(_, slowest)| slowest.is_some_and(|it| it.0 == id));
            Some(PartitionReport {
                partition,
                log,
                state,
                records: self.stats.records.get(&id).copied().unwrap_or(0),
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
            quarantined: QuarantineReason::ALL.map(|it| (it.name().to_owned(), counts.quarantined[it as usize])).into(),
            not_numbers: counts.non_numbers.reports(),
            partitions: partitions.collect(),
        }
    }

    fn scope(&self, index: ScopeIndex, slowest: Slowest) -> ScopeReport {
        let (scope, counts) = (&self.plan.scopes[index], &self.totals.scopes[index]);
        let WatermarkPair { watermark, settled } = self.stats.clocks.scopes[index].reached;
        let usage = Some(self.stats.usage[index]).filter(|_| self.phase != Phase::Finished);
        let held_by = slowest.and_then(|(id, behind)| {
            Some(SlowestPartition {
                source: self.plan.sources[id.source as usize].name.clone(),
                partition: self.stats.name(self.plan, id)?.0,
                behind_seconds: behind.map(|behind| seconds(behind.micros())),
            })
        });
        let file = Stream::Correlation(index as u32).name(self.plan);
        ScopeReport {
            name: scope.name.clone(),
            excluded_by_null: counts.excluded.reports(),
            watermark: Stamp::of(watermark),
            settled: Stamp::of(settled),
            ended: watermark == INFINITY,
            held_by,
            suspended: self.stats.suspended[index],
            funnel: self.breakdown(index),
            roles: rules::roles(self.plan, scope, &counts.roles),
            roles_since_upgrade: counts.roles.is_partial,
            asserts_absence: scope.operator.declaration().rests_on_absence,
            retracted_when: rules::retracted_when(self.plan, scope),
            emitted_by_status: STATUS_NAMES.map(str::to_owned).into_iter().zip(counts.versions).collect(),
            budget_bytes: scope.state_budget,
            state_bytes: usage.map(|it| it.categories().map(|(name, bytes)| (name.to_owned(), bytes)).into()),
            allowed_lateness_seconds: seconds(scope.allowed_lateness.micros()),
            too_late: histogram(counts),
            output_bytes: self.lengths.map(|lengths| lengths.get(&file).copied().unwrap_or(0)),
        }
    }

    fn breakdown(&self, scope: ScopeIndex) -> RecordBreakdown {
        let counts = &self.totals.scopes[scope];
        let inputs = self.plan.scopes[scope].inputs.iter().filter(|input| !input.usage.is_rows());
        let sources = inputs.map(|input| &self.totals.sources[input.source]);
        let (quarantined, duplicate) =
            sources.fold((0, 0), |sum, it| (sum.0 + it.total_quarantined(), sum.1 + it.duplicates));
        RecordBreakdown {
            read: counts.tried() + quarantined + duplicate,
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
    let bounds = BUCKET_BOUNDS.iter().flat_map(|(unit, steps)| steps.iter().map(move |step| unit * f64::from(*step)));
    let mut buckets: Vec<_> = bounds.map(|up_to_seconds| LateBucket { up_to_seconds, events: 0 }).collect();
    for (needed, count) in counts.late.iter() {
        let bucket = buckets.partition_point(|bucket| bucket.up_to_seconds < seconds(needed)).min(buckets.len() - 1);
        buckets[bucket].events += count;
    }
    let is_used = |bucket: &LateBucket| bucket.events > 0;
    let Some((first, last)) = buckets.iter().position(is_used).zip(buckets.iter().rposition(is_used)) else {
        return Vec::new();
    };
    let joined = |buckets: &[LateBucket]| LateBucket {
        events: buckets.iter().map(|bucket| bucket.events).sum(),
        ..buckets[buckets.len() - 1]
    };
    buckets[first..=last].chunks((last + 1 - first).div_ceil(MAX_BUCKETS)).map(joined).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buckets(needed_seconds: &[i64]) -> Vec<(f64, u64)> {
        let mut counts = ScopeCounts::default();
        needed_seconds.iter().for_each(|needed| counts.late.record(needed * 1_000_000));
        histogram(&counts).iter().map(|bucket| (bucket.up_to_seconds, bucket.events)).collect()
    }

    #[test]
    fn a_histogram_is_as_fine_as_its_range_allows() {
        assert_eq!(buckets(&[]), []);
        assert_eq!(buckets(&[4, 5, 12]), [(5.0, 2), (10.0, 0), (15.0, 1)]);
        let wide = buckets(&[1, 100, 1_000_000]);
        assert_eq!((wide.len(), wide[0], wide[wide.len() - 1]), (7, (10.0, 1), (14.0 * 86_400.0, 1)));
    }
}
