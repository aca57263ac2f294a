//! The recent counts of a live run. Diagnoses go by these and not by the totals, so that a new problem shows quickly
//! and one that is fixed goes away.

use std::time::{Duration, Instant};

use crate::plan::Plan;
use crate::record::{Counts, Output};

pub(super) struct Periods {
    length: Duration,
    began: Instant,
    current: Counts,
    /// For each source and scope, the last period in which it had input.
    before: Counts,
    since_start: Counts,
    /// What earlier runs of the same pipeline counted. It stands in until there is input.
    earlier: Counts,
}

impl Periods {
    pub fn new(plan: &Plan, mut totals: Counts) -> Self {
        let [current, before, since_start, mut earlier] = std::array::from_fn(|_| Counts::new(plan));
        move_what_had_input(&mut totals, &mut earlier);
        Self { length: plan.overload.patience.into(), began: Instant::now(), current, before, since_start, earlier }
    }

    pub fn add(&mut self, outputs: &[Output]) {
        for Output { counts, .. } in outputs {
            self.current.add(counts);
            self.since_start.add(counts);
        }
    }

    /// Starts the next period, if it is time. A period without input tells nothing, so it does not replace the one
    /// before.
    pub fn turn(&mut self) {
        if self.began.elapsed() >= self.length {
            self.began = Instant::now();
            move_what_had_input(&mut self.current, &mut self.before);
        }
    }

    /// The counts of this period and the one before, or of the whole run once it is over.
    pub fn counts(&self, is_over: bool) -> Counts {
        let mut own = if is_over { self.since_start.clone() } else { self.before.clone() };
        if !is_over {
            own.add(&self.current);
        }
        let mut counts = self.earlier.clone();
        move_what_had_input(&mut own, &mut counts);
        counts
    }
}

fn move_what_had_input(from: &mut Counts, to: &mut Counts) {
    for (from, to) in from.sources.iter_mut().zip(&mut to.sources).filter(|(it, _)| it.read > 0) {
        *to = std::mem::take(from);
    }
    for (scope, counts) in from.scopes.iter_mut() {
        if counts.matched() + counts.shed_from_state + counts.withheld > 0 || !counts.excluded.is_empty() {
            to.scopes[scope] = std::mem::take(counts);
        }
    }
}
