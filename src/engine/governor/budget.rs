//! State budgets. A scope gets a warning at 80% of its budget, and sheds its least valuable events at 95%. At 100% it
//! is suspended, for as long as shedding makes no room.

use std::collections::BTreeMap;

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::{GapCause, Horizon, ShedRank, Usage};
use serde::{Deserialize, Serialize};

use super::{AuditWriter, Governor, IdMeter};
use crate::plan::ScopeIndex;
use crate::record::{AuditAction, AuditFigures, BudgetFigures, GapTimes};

/// Percentages of the budget.
const RELIEVED: u64 = 70;
const WARN: u64 = 80;
const SHED_DOWN_TO: u64 = 85;
const SHED: u64 = 95;

fn percent_of(budget: u64, percent: u64) -> u64 {
    (u128::from(budget) * u128::from(percent) / 100) as u64
}

/// One worker's measurements, which it sends to all the others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UsageSample {
    /// By scope: the bytes of its events, which may be negative on a single worker, and the rest of its state.
    pub usage: Vec<(i64, Usage)>,
    /// By scope: a bound on what the rest of the round can add.
    pub growth: Vec<u64>,
    /// By scope: the newest time among the events that were turned away since the last sample.
    pub turned_away: Vec<Time>,
    /// By source: the ids that are new since the last sample.
    pub ids: Vec<IdMeter>,
}

/// Adds up the workers' parts of one scope's state, each as in [`UsageSample::usage`].
pub(crate) fn total_usage(parts: impl Iterator<Item = (i64, Usage)>) -> Usage {
    // Every worker has the same broadcast state, so it counts once.
    let add = |a: Usage, b| Usage { broadcast: a.broadcast, ..a.zip(b, u64::saturating_add) };
    let (events, sum) = parts.reduce(|a, b| (a.0 + b.0, add(a.1, b.1))).unwrap_or_default();
    Usage { windows: sum.windows + events.max(0).cast_unsigned(), ..sum }
}

impl Governor {
    /// Adds up all workers' samples. `forgotten` says which ids have expired, for each source that has ids.
    pub fn update(&mut self, samples: &[UsageSample], forgotten: impl Iterator<Item = Option<Horizon>>) {
        for (source, (meter, horizon)) in self.state.ids.iter_mut().zip(forgotten).enumerate() {
            samples.iter().for_each(|sample| meter.merge(&sample.ids[source]));
            horizon.into_iter().for_each(|horizon| meter.expire(horizon));
        }
        let ids = |source: usize| self.state.ids[source].bytes() / self.readers[source].max(1);
        let ids: Vec<_> = (0..self.state.ids.len()).map(ids).collect();
        for (index, (scope, governed)) in self.plan.scopes.iter().zip(&mut self.state.scopes).enumerate() {
            let dedup = scope.inputs.iter().map(|input| ids[input.source]).sum();
            self.usage[index] = Usage { dedup, ..total_usage(samples.iter().map(|sample| sample.usage[index])) };
            samples.iter().for_each(|sample| governed.note_turned_away(sample.turned_away[index]));
        }
    }

    /// The bytes that are held against a scope's budget.
    fn bytes(&self, scope: ScopeIndex) -> u64 {
        let usage = self.usage[scope];
        if self.state.scopes[scope].policy.is_of_format_1 { usage.total() } else { usage.budgeted() }
    }

    /// Whether there is nothing to decide about a scope's budget while it grows by no more than `growth`.
    pub fn is_well_within_budget(&self, scope: ScopeIndex, growth: u64) -> bool {
        let governed = &self.state.scopes[scope];
        let is_far = self.bytes(scope).saturating_add(growth) < percent_of(governed.policy.budget, WARN);
        governed.policy.budget == 0 || is_far && !governed.is_warned && !governed.is_over_budget
    }

    pub fn is_full(&self, scope: ScopeIndex) -> bool {
        self.bytes(scope) >= self.state.scopes[scope].policy.budget
    }

    /// Resumes the scope or warns of it as its size calls for, and returns how many bytes it must shed, if any.
    pub fn check_budget(&mut self, scope: ScopeIndex, late_before: Time, audit: &mut AuditWriter<'_>) -> Option<u64> {
        let (policy, bytes) = (self.state.scopes[scope].policy, self.bytes(scope));
        let budget = Some(policy.budget).filter(|budget| *budget > 0)?;
        if self.state.scopes[scope].is_over_budget && bytes < percent_of(budget, SHED) && !policy.is_of_format_1 {
            self.set_over_budget(scope, false, late_before, audit);
        }
        let was_warned = Some(&self.state.scopes[scope]).filter(|it| !it.is_suspended())?.is_warned;
        let is_warned = bytes >= percent_of(budget, if was_warned { RELIEVED } else { WARN });
        if is_warned != was_warned {
            audit.record(if is_warned { AuditAction::Warn } else { AuditAction::Relieved }, self.figures(scope));
        }
        let governed = &mut self.state.scopes[scope];
        governed.is_warned = is_warned;
        if bytes < percent_of(budget, SHED) {
            governed.shed_again_at = 0;
            return None;
        } else if bytes >= budget && policy.is_of_format_1 {
            self.set_over_budget(scope, true, late_before, audit);
            return None;
        }
        (bytes >= governed.shed_again_at.min(budget)).then(|| bytes - percent_of(budget, SHED_DOWN_TO))
    }

    /// Suspends a scope in which shedding has left less than 1% of room. Otherwise every tick would have to scan all
    /// its events, only to shed those that the tick has added.
    pub fn suspend_if_full(&mut self, scope: ScopeIndex, late_before: Time, audit: &mut AuditWriter<'_>) {
        let governed = &self.state.scopes[scope];
        if self.is_full(scope) && governed.shed_again_at >= governed.policy.budget {
            self.set_over_budget(scope, true, late_before, audit);
        }
    }

    fn set_over_budget(&mut self, scope: ScopeIndex, is_over: bool, late_before: Time, audit: &mut AuditWriter<'_>) {
        let (mut figures, governed) = (self.figures(scope), &mut self.state.scopes[scope]);
        governed.is_over_budget = is_over;
        // Overload may keep it suspended.
        if let Some(gap) = governed.set_open_gap(GapCause::Suspended, governed.is_suspended(), late_before) {
            figures.gap = Some(GapTimes::new(gap.from, gap.to));
            audit.record(if is_over { AuditAction::Suspend } else { AuditAction::Resume }, figures);
        }
    }

    /// The rank up to which events must be shed to free `wanted` bytes, and how many bytes that frees. `sizes` has each
    /// worker's bytes by rank.
    pub fn choose_cut(
        &mut self,
        scope: ScopeIndex,
        wanted: u64,
        sizes: &[BTreeMap<ShedRank, u64>],
    ) -> Option<(ShedRank, u64)> {
        let mut all = BTreeMap::<ShedRank, u64>::new();
        sizes.iter().flatten().for_each(|(rank, bytes)| *all.entry(*rank).or_default() += bytes);
        let (mut ranks, mut freed, mut cut) = (all.into_iter(), 0, None);
        while freed < wanted
            && let Some((rank, bytes)) = ranks.next()
        {
            freed += bytes;
            cut = Some((rank, freed));
        }
        let (bytes, governed) = (self.bytes(scope), &mut self.state.scopes[scope]);
        // Shedding scans all the scope's events, so it is not tried again until the state has grown by 1%.
        governed.shed_again_at = bytes.saturating_sub(freed) + percent_of(governed.policy.budget, 1);
        cut
    }

    /// What an audit record says of a scope's state.
    pub fn figures(&self, scope: ScopeIndex) -> AuditFigures {
        let (budget, bytes, state) = (self.state.scopes[scope].policy.budget, self.bytes(scope), self.usage[scope]);
        AuditFigures { budget: Some(BudgetFigures { budget, bytes, state }), ..AuditFigures::default() }
    }
}
