//! What became of every record. Counts add up across rounds and workers, and are stored in checkpoints.

use std::collections::{BTreeMap, BTreeSet};

use corrflow_dataflows::runtime::Usage;
use corrflow_dataflows::{Duration, Roles, Time};
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::outcomes::Outcomes;
use super::remarks::{Exclusions, NonNumbers};
use super::suspects::{Clashes, Unstamped};
use super::{Example, Reason, RoleCounts};
use crate::plan::{Content, Plan};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SourceCounts {
    pub read: u64,
    pub duplicates: u64,
    pub clashes: Clashes,
    pub unstamped: Unstamped,
    pub non_numbers: NonNumbers,
    /// By [`Reason`].
    pub quarantined: [u64; 4],
    /// Aliases and reports that could not be applied.
    pub refused: u64,
    /// Of feedback: the notices that its reports led to.
    pub notices: u64,
    /// The slots of the fields that no record had; `None` before the first record.
    pub unseen: Option<BTreeSet<usize>>,
    /// In a replay: each partition's longest.
    pub silences: BTreeMap<u32, Silence>,
    /// By reason: the last record that was set aside. Only the totals have them.
    pub examples: BTreeMap<String, Example>,
}

impl SourceCounts {
    /// Counts records read from a block in which no record had the fields `unseen`.
    pub fn note_block(&mut self, unseen: &[usize], records: usize) {
        self.read += records as u64;
        self.unseen.get_or_insert_with(|| unseen.iter().copied().collect()).retain(|slot| unseen.contains(slot));
    }

    pub fn total_quarantined(&self) -> u64 {
        self.quarantined.iter().sum()
    }

    fn add(&mut self, other: &Self) {
        other.unseen.iter().for_each(|unseen| self.note_block(&unseen.iter().copied().collect::<Vec<_>>(), 0));
        other.silences.iter().for_each(|(partition, it)| self.silences.entry(*partition).or_default().keep_longer(*it));
        self.read += other.read;
        self.refused += other.refused;
        self.notices += other.notices;
        self.duplicates += other.duplicates;
        self.clashes.add(&other.clashes);
        self.unstamped.add(&other.unstamped);
        self.non_numbers.add(&other.non_numbers);
        self.quarantined.iter_mut().zip(other.quarantined).for_each(|(total, count)| *total += count);
    }
}

/// A stretch of a replay's clock in which a partition showed no usable record. It is stored in checkpoints.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Silence {
    pub from: Time,
    pub to: Time,
}

impl Silence {
    pub fn length(self) -> Time {
        self.to - self.from
    }

    /// Of two that are as long, the earlier stays.
    pub fn keep_longer(&mut self, later: Self) {
        if later.length() > self.length() {
            *self = later;
        }
    }
}

/// The events that were too late, by the `allowed_lateness` that each needed, rounded up to two digits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Late(BTreeMap<i64, u64>);

impl Late {
    pub fn record(&mut self, needed_micros: i64) {
        *self.0.entry(round_up(needed_micros)).or_default() += 1;
    }

    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// Each `allowed_lateness`, in microseconds, with how many needed it.
    pub fn iter(&self) -> impl Iterator<Item = (i64, u64)> {
        self.0.iter().map(|(needed, count)| (*needed, *count))
    }

    /// An `allowed_lateness` that would have kept this share of them.
    pub fn needed_for(&self, share: f64) -> Option<Duration> {
        let mut histogram = Histogram::<u64>::new(3).ok()?;
        self.0.iter().try_for_each(|(needed, count)| histogram.record_n(*needed as u64, *count)).ok()?;
        let least = histogram.lowest_equivalent(histogram.value_at_quantile(share));
        self.0.range(least as i64..).next().map(|(needed, _)| Duration::from_micros(*needed))
    }
}

/// The next duration that a person would write: a whole number of one unit, with at most two significant digits.
pub(crate) fn round_up(micros: i64) -> i64 {
    const UNITS: [i64; 5] = [86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1_000];
    let unit = UNITS.into_iter().find(|unit| micros > 5 * unit).unwrap_or(1);
    let step = unit * 10_i64.pow((micros / unit).max(1).ilog10().saturating_sub(1));
    (micros + step - 1) / step * step
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ScopeCounts {
    /// The events of its sources.
    pub offered: u64,
    pub unresolved: u64,
    pub late: Late,
    pub admitted: u64,
    pub roles: RoleCounts,
    pub excluded: Exclusions,
    pub undecided: u64,
    /// Admitted events that a change took back, and those that an alias gave to another entity.
    pub withdrawn: u64,
    pub moved: u64,
    /// Updates of its context and tables that were taken, and those in a `dlq` output. One that is too late is both.
    pub updates: u64,
    pub updates_set_aside: u64,
    /// Events that the governor turned away, admitted ones that it shed, and correlations that it withheld.
    pub shed: u64,
    pub shed_from_state: u64,
    pub withheld: u64,
    /// Those of the updates set aside that the governor turned away.
    pub updates_shed: u64,
    /// The most that was seen of each category. Unlike the rest, this depends on where rounds are cut.
    pub peak: Usage,
    pub outcomes: Outcomes,
    /// By status: provisional, confirmed, final, retracted.
    pub versions: [u64; 4],
}

impl ScopeCounts {
    /// Counts an event that the scope takes.
    #[inline]
    pub fn admit(&mut self, roles: Roles) {
        self.admitted += 1;
        self.roles.admit(roles);
    }

    /// The events that play a role.
    pub fn matched(&self) -> u64 {
        self.unresolved + self.late.count() + self.admitted + self.shed
    }

    pub fn unmatched(&self) -> u64 {
        self.offered - self.matched()
    }

    /// The events and updates that the governor gave up.
    pub fn events_given_up(&self) -> u64 {
        self.shed + self.shed_from_state + self.updates_shed
    }

    pub fn emitted(&self) -> u64 {
        self.versions.iter().sum()
    }

    fn add(&mut self, other: &Self) {
        self.offered += other.offered;
        self.unresolved += other.unresolved;
        self.admitted += other.admitted;
        self.roles.add(&other.roles);
        self.excluded.add(&other.excluded);
        self.undecided += other.undecided;
        self.withdrawn += other.withdrawn;
        self.moved += other.moved;
        self.updates += other.updates;
        self.updates_set_aside += other.updates_set_aside;
        self.shed += other.shed;
        self.shed_from_state += other.shed_from_state;
        self.withheld += other.withheld;
        self.updates_shed += other.updates_shed;
        self.peak = self.peak.zip(other.peak, u64::max);
        self.outcomes.merge(&other.outcomes);
        other.late.0.iter().for_each(|(needed, count)| *self.late.0.entry(*needed).or_default() += count);
        self.versions.iter_mut().zip(other.versions).for_each(|(total, count)| *total += count);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub sources: Vec<SourceCounts>,
    pub scopes: Vec<ScopeCounts>,
    /// The versions of each, by status.
    pub insights: Vec<[u64; 4]>,
    /// Events and ids that went from one worker to another. Unlike the rest, this depends on the number of workers.
    pub exchanged_bytes: u64,
}

impl Counts {
    pub fn new(plan: &Plan) -> Self {
        Self {
            sources: vec![SourceCounts::default(); plan.sources.len()],
            scopes: vec![ScopeCounts::default(); plan.scopes.len()],
            insights: vec![[0; 4]; plan.insights.len()],
            exchanged_bytes: 0,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.sources.iter_mut().zip(&other.sources).for_each(|(total, counts)| total.add(counts));
        self.scopes.iter_mut().zip(&other.scopes).for_each(|(total, counts)| total.add(counts));
        let insights = self.insights.as_flattened_mut().iter_mut().zip(other.insights.as_flattened());
        insights.for_each(|(total, count)| *total += count);
        self.exchanged_bytes += other.exchanged_bytes;
    }

    pub fn read(&self) -> u64 {
        self.sources.iter().map(|source| source.read).sum()
    }

    /// The records in all `dlq` outputs.
    pub fn set_aside(&self) -> u64 {
        let by_scopes = self.scopes.iter().map(|scope| {
            scope.unresolved
                + scope.late.count()
                + scope.updates_set_aside
                + scope.shed
                + scope.shed_from_state
                + scope.withheld
        });
        self.sources.iter().map(|source| source.total_quarantined() + source.refused).chain(by_scopes).sum()
    }

    /// The content of `summary.json`, which is a function of the input alone.
    pub fn summary(&self, plan: &Plan) -> Value {
        let sources = plan.sources.iter().zip(&self.sources).map(|(source, counts)| {
            let reasons =
                Reason::ALL.map(|reason| (reason.name().to_owned(), json!(counts.quarantined[reason as usize])));
            let mut summary = json!({
                "read": counts.read,
                "duplicates": counts.duplicates,
                "quarantined": counts.total_quarantined(),
                "quarantined_by_reason": Map::from_iter(reasons),
                "not_numbers": counts.non_numbers.reports(),
            });
            if matches!(source.content, Content::Aliases(..) | Content::Feedback(_)) {
                summary["refused"] = counts.refused.into();
            }
            if matches!(source.content, Content::Feedback(_)) {
                summary["notices"] = counts.notices.into();
            }
            (source.name.clone(), summary)
        });
        let scopes = plan.scopes.iter().zip(&self.scopes).map(|(scope, counts)| {
            let summary = json!({
                "unmatched": counts.unmatched(),
                "excluded_by_null": counts.excluded.reports(),
                "unresolved": counts.unresolved,
                "late": counts.late.count(),
                "admitted": counts.admitted,
                "undecided": counts.undecided,
                "shed": counts.shed,
                "shed_from_state": counts.shed_from_state,
                "withheld": counts.withheld,
                "withdrawn": counts.withdrawn,
                "moved": counts.moved,
                "context_updates": counts.updates,
                "context_updates_set_aside": counts.updates_set_aside,
                "emitted": counts.emitted(),
                "emitted_by_status": by_status(counts.versions),
                "precision": counts.outcomes.summary(),
            });
            (scope.name.clone(), summary)
        });
        let insights = plan.insights.iter().zip(&self.insights).map(|(insight, versions)| {
            let summary = json!({ "emitted": versions.iter().sum::<u64>(), "emitted_by_status": by_status(*versions) });
            (insight.name.clone(), summary)
        });
        let [sources, scopes, insights] = [Map::from_iter(sources), Map::from_iter(scopes), Map::from_iter(insights)];
        json!({ "pipeline": plan.name, "sources": sources, "scopes": scopes, "insights": insights })
    }
}

fn by_status([provisional, confirmed, finals, retracted]: [u64; 4]) -> Value {
    json!({ "provisional": provisional, "confirmed": confirmed, "final": finals, "retracted": retracted })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_is_round_and_never_too_short() {
        let advised = [1, 1_234, 4_200_001, 61_000_001, 299_000_001, 3_700_000_000, 90_000_000_001].map(round_up);
        let texts = advised.map(|micros| Duration::from_micros(micros).to_string());
        assert_eq!(texts, ["1us", "1300us", "4300ms", "62s", "5m", "62m", "26h"]);
    }

    #[test]
    fn the_lateness_needed_follows_the_share() {
        let mut late = Late::default();
        (1..=100).for_each(|seconds| late.record(seconds * 1_000_000));
        assert_eq!([0.9, 1.0].map(|share| late.needed_for(share).unwrap().to_string()), ["90s", "100s"]);
    }
}
