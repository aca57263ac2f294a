//! Builds the status report from a run's counts and watermarks.

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::{PartitionId, WatermarkPair};
use foldhash::HashMap;

use super::diagnosis::{self, Diagnosed};
use super::figures::{Figures, Holder, ScopeFigures};
use super::observation::Observation;
use super::report::{FORMAT, Latency, RecordBreakdown, seconds};
use super::{PartitionReport, PartitionState, Phase, SourceReport, StatusReport};
use crate::base::clock::{Stamp, now};
use crate::plan::ScopeIndex;
use crate::record::{QuarantineReason, ScopeCounts};

const SECOND: Time = 1_000_000;
/// The upper bounds that a lateness histogram can have, as multiples of a unit.
const BUCKET_BOUNDS: [(Time, &[Time]); 5] = [
    (SECOND / 1000, &[1, 10, 50, 100, 250, 500]),
    (SECOND, &[1, 2, 3, 5, 10, 15, 20, 30, 45]),
    (60 * SECOND, &[1, 2, 3, 5, 10, 15, 20, 30, 45]),
    (3600 * SECOND, &[1, 2, 3, 4, 5, 6, 8, 12, 18]),
    (86_400 * SECOND, &[1, 2, 3, 7, 14, 30, 90, 365, 3650, 3_650_000]),
];
const MAX_BUCKETS: usize = 7;

/// Where each partition that is shown stands in the report: see [`Holder::place`].
type Places = HashMap<PartitionId, (usize, usize)>;

/// With more sources than this, a table is listed only under the use that reads it.
const FEW_SOURCES: usize = 20;

impl Observation<'_> {
    /// The report without its scopes, and their figures.
    pub fn describe(&self, latency: Option<Latency>) -> (StatusReport, Figures) {
        let (Diagnosed { diagnoses, warnings }, mut places) = (diagnosis::diagnose(self), Places::default());
        let sources = self.plan.sources.len();
        let listed = (0..sources).filter(|source| sources <= FEW_SOURCES || !self.is_read_by_another(*source));
        let report = StatusReport {
            format: FORMAT,
            pipeline: self.plan.name.clone(),
            mode: self.mode,
            phase: self.phase,
            run_id: Some(format!("{:x}", self.started)),
            reported_at: Stamp::of(self.input.as_ref().map_or_else(now, |input| input.at)),
            clock: Stamp::of(self.stats.clock()).filter(|_| !self.stats.records.is_empty()),
            overload_step: self.stats.step,
            latency,
            diagnoses,
            sources: listed.enumerate().map(|(row, source)| self.source(source, row, &mut places)).collect(),
            scopes: [].into(),
        };
        let lengths = self.lengths.into_iter().flatten();
        let lengths: HashMap<_, _> =
            lengths.filter_map(|(file, length)| Some((file.strip_prefix("correlation.")?, *length))).collect();
        let scopes = self.plan.scopes.iter().zip(warnings).enumerate().map(|(index, (scope, warnings))| {
            let output_bytes = self.lengths.map(|_| lengths.get(scope.name.as_str()).copied().unwrap_or(0));
            ScopeFigures { warnings, output_bytes, ..self.scope(index, &places) }
        });
        (report, Figures::new(scopes))
    }

    /// Whether it is a use of a table whose records, and so whose troubles, are those of another use.
    pub fn is_read_by_another(&self, source: usize) -> bool {
        self.plan.sources[source].is_later_use() && self.stats.clocks.sources[source].partitions.is_empty()
    }

    /// `row` is its place in the report.
    fn source(&self, index: usize, row: usize, places: &mut Places) -> SourceReport {
        let (counts, clocks) = (&self.totals.sources[index], &self.stats.clocks.sources[index]);
        let (active, mut partitions) = (clocks.active(self.stats.clock()), Vec::new());
        for (partition, clock) in (0..).zip(&clocks.partitions) {
            let id = PartitionId { source: index as u32, partition };
            let Some((partition, log)) = self.stats.name(self.plan, id) else { continue };
            let state = match () {
                () if clock.ended_in.is_some() => PartitionState::Ended,
                () if active.binary_search(&(id.partition as usize)).is_ok() => PartitionState::Active,
                () => PartitionState::Idle,
            };
            let lag = self.input.as_ref().and_then(|input| input.lags.get(&id));
            places.insert(id, (row, partitions.len()));
            partitions.push(PartitionReport {
                partition,
                log,
                state,
                records: self.stats.records.get(&id).copied().unwrap_or(0),
                rate: self.rates.as_ref().and_then(|rates| rates.get(&id).copied()),
                watermark: Stamp::of(clocks.watermark(clock)),
                lag_seconds: lag.map(|lag| seconds(lag.micros)),
                backlog: lag.map(|lag| lag.backlog),
                holds_back: Vec::new(),
            });
        }
        SourceReport {
            position: index,
            name: self.plan.sources[index].name.clone(),
            read: counts.read,
            duplicates: counts.duplicates,
            quarantined: QuarantineReason::ALL.map(|it| (it.name().to_owned(), counts.quarantined[it as usize])).into(),
            not_numbers: counts.non_numbers.reports(),
            partitions,
        }
    }

    fn scope(&self, index: ScopeIndex, places: &Places) -> ScopeFigures {
        let (scope, counts) = (&self.plan.scopes[index], &self.totals.scopes[index]);
        let WatermarkPair { watermark, settled } = self.stats.clocks.scopes[index].reached;
        let held_by = self.holders[index]
            .and_then(|(id, behind)| Some(Holder { place: *places.get(&id)?, behind: behind.map(|it| it.micros()) }));
        let roles = 0..if counts.matched() > 0 { scope.roles.len() } else { 0 };
        ScopeFigures {
            watermark,
            settled,
            held_by,
            suspended: self.stats.suspended[index],
            warnings: Vec::new(),
            funnel: self.breakdown(index),
            roles: roles.map(|role| [counts.roles.matched(role), counts.roles.admitted(role)]).collect(),
            roles_since_upgrade: counts.roles.is_partial,
            excluded_by_null: counts.excluded.reports(),
            versions: counts.versions,
            state: Some(self.stats.usage[index]).filter(|_| self.phase != Phase::Finished),
            too_late: histogram(counts),
            output_bytes: None,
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

/// The upper bound and the events of each bucket, from the first that has an event to the last.
fn histogram(counts: &ScopeCounts) -> Vec<(Time, u64)> {
    if counts.late.count() == 0 {
        return Vec::new();
    }
    let bounds = BUCKET_BOUNDS.iter().flat_map(|(unit, steps)| steps.iter().map(move |step| unit * step));
    let mut buckets: Vec<_> = bounds.map(|bound| (bound, 0)).collect();
    for (needed, count) in counts.late.iter() {
        let bucket = buckets.partition_point(|(bound, _)| *bound < needed).min(buckets.len() - 1);
        buckets[bucket].1 += count;
    }
    let is_used = |(_, events): &(Time, u64)| *events > 0;
    let used = buckets.iter().position(is_used).unwrap_or(0)..=buckets.iter().rposition(is_used).unwrap_or(0);
    let joined = |buckets: &[(Time, u64)]| (buckets[buckets.len() - 1].0, buckets.iter().map(|it| it.1).sum());
    buckets[used.clone()].chunks(used.count().div_ceil(MAX_BUCKETS)).map(joined).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buckets(needed_seconds: &[i64]) -> Vec<(f64, u64)> {
        let mut counts = ScopeCounts::default();
        needed_seconds.iter().for_each(|needed| counts.late.record(needed * SECOND));
        histogram(&counts).into_iter().map(|(bound, events)| (seconds(bound), events)).collect()
    }

    #[test]
    fn a_histogram_is_as_fine_as_its_range_allows() {
        assert_eq!(buckets(&[]), []);
        assert_eq!(buckets(&[4, 5, 12]), [(5.0, 2), (10.0, 0), (15.0, 1)]);
        let wide = buckets(&[1, 100, 1_000_000]);
        assert_eq!((wide.len(), wide[0], wide[wide.len() - 1]), (7, (10.0, 1), (14.0 * 86_400.0, 1)));
    }
}
