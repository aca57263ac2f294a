//! State budgets: a warning at 80%, shedding at 95%, and suspension at 100%.

use std::collections::BTreeMap;

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::{Cause, Horizon, Usage, Worth};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Governor, IdMeter, Pen};
use crate::output::instant;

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
pub(crate) struct Reading {
    /// By scope: its events, which may be negative on one worker, and the rest of its state.
    pub usage: Vec<(i64, Usage)>,
    /// By scope: a bound on what the rest of the round can add.
    pub growth: Vec<u64>,
    pub turned_away: Vec<Time>,
    /// By source: the ids that are new since the last reading.
    pub ids: Vec<IdMeter>,
}

impl Governor {
    /// Takes all workers' readings. `forgotten` is each source's, if it has ids.
    pub fn read(&mut self, readings: &[Reading], forgotten: impl Iterator<Item = Option<Horizon>>) {
        for (source, (meter, horizon)) in self.state.ids.iter_mut().zip(forgotten).enumerate() {
            readings.iter().for_each(|reading| meter.merge(&reading.ids[source]));
            horizon.into_iter().for_each(|horizon| meter.expire(horizon));
        }
        let ids = |source: usize| self.state.ids[source].bytes() / self.plan.readers(source).count().max(1) as u64;
        let ids: Vec<_> = (0..self.state.ids.len()).map(ids).collect();
        for (index, (scope, governed)) in self.plan.scopes.iter().zip(&mut self.state.scopes).enumerate() {
            let sum = readings.iter().fold(Usage::default(), |sum, it| sum.zip(it.usage[index].1, |a, b| a + b));
            let events = readings.iter().map(|reading| reading.usage[index].0).sum::<i64>().max(0).cast_unsigned();
            let (broadcast, dedup) =
                (readings[0].usage[index].1.broadcast, scope.inputs.iter().map(|it| ids[it.source]).sum());
            self.usage[index] = Usage { windows: sum.windows + events, broadcast, dedup, ..sum };
            readings.iter().for_each(|reading| governed.note_turned_away(reading.turned_away[index]));
        }
    }

    /// Whether there is nothing to decide about a scope's budget while it grows by no more than `growth`.
    pub fn is_at_ease(&self, scope: usize, growth: u64) -> bool {
        let governed = &self.state.scopes[scope];
        let is_far = self.usage[scope].total().saturating_add(growth) < share(governed.orders.budget, WARN);
        governed.orders.budget == 0 || governed.is_suspended() || is_far && !governed.is_warned
    }

    /// Warns or suspends. Gives how many bytes to shed, if any. `late_before` is the scope's.
    pub fn judge(&mut self, scope: usize, late_before: Time, pen: &mut Pen<'_>) -> Option<u64> {
        let (figures, bytes, governed) = (|| self.figures(scope), self.usage[scope].total(), &self.state.scopes[scope]);
        let budget = Some(governed.orders.budget).filter(|budget| *budget > 0 && !governed.is_suspended())?;
        let is_warned = bytes >= share(budget, if governed.is_warned { RELIEVED } else { WARN });
        if is_warned != governed.is_warned {
            pen.audit(if is_warned { "warn" } else { "relieved" }, figures());
        }
        let figures = (bytes >= budget).then(figures);
        let governed = &mut self.state.scopes[scope];
        (governed.is_warned, governed.is_over_budget) = (is_warned, figures.is_some());
        if let Some(mut figures) = figures {
            governed.set_lasting(Cause::Suspended, true, late_before);
            figures["gap"] = json!({ "from": instant(late_before), "to": null });
            pen.audit("suspend", figures);
            return None;
        } else if bytes < share(budget, SHED) {
            governed.shed_again_at = 0;
            return None;
        }
        (bytes >= governed.shed_again_at).then(|| bytes - share(budget, SHED_DOWN_TO))
    }

    /// The worth up to which events go in order to free `wanted` bytes, given all workers' sizes, and what that frees.
    pub fn cut(&mut self, scope: usize, wanted: u64, sizes: &[BTreeMap<Worth, u64>]) -> Option<(Worth, u64)> {
        let mut all = BTreeMap::<Worth, u64>::new();
        sizes.iter().flatten().for_each(|(worth, bytes)| *all.entry(*worth).or_default() += bytes);
        let mut freed = 0;
        let taken = all.into_iter().map_while(|(worth, bytes)| {
            (freed < wanted).then(|| {
                freed += bytes;
                (worth, freed)
            })
        });
        let (cut, governed) = (taken.last(), &mut self.state.scopes[scope]);
        // Each try reads all the scope's events.
        governed.shed_again_at = self.usage[scope].total().saturating_sub(freed) + share(governed.orders.budget, 1);
        cut
    }

    /// What an audit record says of a scope's state.
    pub fn figures(&self, scope: usize) -> Value {
        let usage = self.usage[scope];
        json!({ "reason": "state_budget", "budget": self.state.scopes[scope].orders.budget, "bytes": usage.total(), "state": usage })
    }
}
