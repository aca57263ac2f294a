//! State budgets: a warning at 80%, shedding at 95%, and suspension at 100% for as long as shedding makes no room.

use std::collections::BTreeMap;

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::{GapCause, Horizon, ShedRank, Usage};
use serde::{Deserialize, Serialize};

use super::{AuditWriter, Governor, IdMeter};
use crate::record::{AuditAction, AuditFigures, BudgetFigures, GapTimes};

/// Percentages of the budget.
const RELIEVED: u64 = 70;
const WARN: u64 = 80;
const SHED_DOWN_TO: u64 = 85;
const SHED: u64 = 95;

fn share(budget: u64, percent: u64) -> u64 {
    (u128::from(budget) * u128::from(percent) / 100) as u64
}

/// What one worker tells the others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UsageSample {
    /// By scope: its events, which may be negative on one worker, and the rest of its state.
    pub usage: Vec<(i64, Usage)>,
    /// By scope: a bound on what the rest of the round can add.
    pub growth: Vec<u64>,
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
    /// Takes all workers' samples. `forgotten` is each source's, if it has ids.
    pub fn read(&mut self, samples: &[UsageSample], forgotten: impl Iterator<Item = Option<Horizon>>) {
        for (source, (meter, horizon)) in self.state.ids.iter_mut().zip(forgotten).enumerate() {
            samples.iter().for_each(|sample| meter.merge(&sample.ids[source]));
            horizon.into_iter().for_each(|horizon| meter.expire(horizon));
        }
        let ids = |source: usize| self.state.ids[source].bytes() / self.plan.readers(source).count().max(1) as u64;
        let ids: Vec<_> = (0..self.state.ids.len()).map(ids).collect();
        for (index, (scope, governed)) in self.plan.scopes.iter().zip(&mut self.state.scopes).enumerate() {
            let dedup = scope.inputs.iter().map(|input| ids[input.source]).sum();
            self.usage[index] = Usage { dedup, ..total_usage(samples.iter().map(|sample| sample.usage[index])) };
            samples.iter().for_each(|sample| governed.note_turned_away(sample.turned_away[index]));
        }
    }

    /// The bytes that are held against a scope's budget.
    fn bytes(&self, scope: usize) -> u64 {
        let usage = self.usage[scope];
        if self.state.scopes[scope].policy.is_of_format_1 { usage.total() } else { usage.budgeted() }
    }

    /// Whether there is nothing to decide about a scope's budget while it grows by no more than `growth`.
    pub fn is_at_ease(&self, scope: usize, growth: u64) -> bool {
        let governed = &self.state.scopes[scope];
        let is_far = self.bytes(scope).saturating_add(growth) < share(governed.policy.budget, WARN);
        governed.policy.budget == 0 || is_far && !governed.is_warned && !governed.is_over_budget
    }

    pub fn is_full(&self, scope: usize) -> bool {
        self.bytes(scope) >= self.state.scopes[scope].policy.budget
    }

    /// Resumes and warns. Gives how many bytes to shed, if any. `late_before` is the scope's.
    pub fn judge(&mut self, scope: usize, late_before: Time, audit: &mut AuditWriter<'_>) -> Option<u64> {
        let (policy, bytes) = (self.state.scopes[scope].policy, self.bytes(scope));
        let budget = Some(policy.budget).filter(|budget| *budget > 0)?;
        if self.state.scopes[scope].is_over_budget && bytes < share(budget, SHED) && !policy.is_of_format_1 {
            self.set_over_budget(scope, false, late_before, audit);
        }
        let was_warned = Some(&self.state.scopes[scope]).filter(|it| !it.is_suspended())?.is_warned;
        let is_warned = bytes >= share(budget, if was_warned { RELIEVED } else { WARN });
        if is_warned != was_warned {
            audit.record(if is_warned { AuditAction::Warn } else { AuditAction::Relieved }, self.figures(scope));
        }
        let governed = &mut self.state.scopes[scope];
        governed.is_warned = is_warned;
        if bytes < share(budget, SHED) {
            governed.shed_again_at = 0;
            return None;
        } else if bytes >= budget && policy.is_of_format_1 {
            self.set_over_budget(scope, true, late_before, audit);
            return None;
        }
        (bytes >= governed.shed_again_at.min(budget)).then(|| bytes - share(budget, SHED_DOWN_TO))
    }

    /// Follows shedding. With less room than a hundredth, each tick would read all the scope's events to shed its own.
    pub fn suspend_if_full(&mut self, scope: usize, late_before: Time, audit: &mut AuditWriter<'_>) {
        let governed = &self.state.scopes[scope];
        if self.is_full(scope) && governed.shed_again_at >= governed.policy.budget {
            self.set_over_budget(scope, true, late_before, audit);
        }
    }

    fn set_over_budget(&mut self, scope: usize, is_over: bool, late_before: Time, audit: &mut AuditWriter<'_>) {
        let (mut figures, governed) = (self.figures(scope), &mut self.state.scopes[scope]);
        governed.is_over_budget = is_over;
        // Overload may keep it suspended.
        if let Some(gap) = governed.set_lasting(GapCause::Suspended, governed.is_suspended(), late_before) {
            figures.gap = Some(GapTimes::new(gap.from, gap.to));
            audit.record(if is_over { AuditAction::Suspend } else { AuditAction::Resume }, figures);
        }
    }

    /// The worth up to which events go in order to free `wanted` bytes, given all workers' sizes, and what that frees.
    pub fn cut(&mut self, scope: usize, wanted: u64, sizes: &[BTreeMap<ShedRank, u64>]) -> Option<(ShedRank, u64)> {
        let mut all = BTreeMap::<ShedRank, u64>::new();
        sizes.iter().flatten().for_each(|(worth, bytes)| *all.entry(*worth).or_default() += bytes);
        let mut freed = 0;
        let taken = all.into_iter().map_while(|(worth, bytes)| {
            (freed < wanted).then(|| {
                freed += bytes;
                (worth, freed)
            })
        });
        let (cut, bytes, governed) = (taken.last(), self.bytes(scope), &mut self.state.scopes[scope]);
        // Each try reads all the scope's events.
        governed.shed_again_at = bytes.saturating_sub(freed) + share(governed.policy.budget, 1);
        cut
    }

    /// What an audit record says of a scope's state.
    pub fn figures(&self, scope: usize) -> AuditFigures {
        let (budget, bytes) = (self.state.scopes[scope].policy.budget, self.bytes(scope));
        AuditFigures {
            budget: Some(BudgetFigures { budget, bytes, state: self.usage[scope] }),
            ..AuditFigures::default()
        }
    }
}
