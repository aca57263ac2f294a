//! What the leader watches beside the input: overload, requests to resume, and what keeps results from coming.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::{PartitionId, Watermarks};

use super::pressure::{Pressure, Verdict};
use super::resume;
use crate::engine::Standing;
use crate::governor::{Governance, Lag, Orders};
use crate::output::{Counts, Output, round_up};
use crate::plan::Plan;
use crate::text::warn;

/// A trouble is named once it has lasted so many times `patience`, and again after each further so many.
const PERSISTENT: u32 = 3;
const REPEATED: u32 = 20;
const TOLERATED_LATE: f64 = 0.01;

pub(super) struct Steward {
    plan: Arc<Plan>,
    pressure: Pressure,
    state: Option<PathBuf>,
    /// Orders that are in no manifest yet.
    orders: Option<Orders>,
    looked: Instant,
    watched: Instant,
    /// Since then.
    recent: Counts,
    /// By scope: for how many periods it has had late events, and the partition that has held it back for how many.
    late_for: Vec<u32>,
    held_for: Vec<Option<(PartitionId, u32)>>,
}

impl Steward {
    pub fn new(plan: &Arc<Plan>, pressure: Pressure, state: Option<PathBuf>) -> Self {
        Self {
            orders: None,
            looked: Instant::now(),
            watched: Instant::now(),
            recent: Counts::new(plan),
            late_for: vec![0; plan.scopes.len()],
            held_for: vec![None; plan.scopes.len()],
            plan: Arc::clone(plan),
            pressure,
            state,
        }
    }

    /// Goes on from where recovery has left the governor. The pipeline may have other budgets now.
    pub fn resume_at(&mut self, standing: &Governance) {
        self.pressure.step = standing.step;
        let orders = Orders::new(&self.plan, standing.step, Lag::default());
        self.orders =
            Some(orders).filter(|orders| !orders.scopes.iter().eq(standing.scopes.iter().map(|it| &it.orders)));
    }

    /// New orders, if there are any, and whether to skip input. `lag` is that of all workers.
    pub fn orders(&mut self, lag: Lag) -> (Option<Orders>, bool) {
        let before = self.pressure.step;
        let skips = self.pressure.judge(lag, Instant::now()) == Verdict::Skip;
        let mut requests = Vec::new();
        if let Some(state) = self.state.as_ref().filter(|_| self.looked.elapsed().as_millis() > 500) {
            (requests, self.looked) = (resume::take_requests(&self.plan, state), Instant::now());
        }
        if self.pressure.step != before || !requests.is_empty() {
            self.orders = Some(Orders { resume: requests, ..Orders::new(&self.plan, self.pressure.step, lag) });
        }
        (self.orders.take(), skips)
    }

    pub fn count(&mut self, outputs: &[Output]) {
        outputs.iter().for_each(|output| self.recent.add(&output.counts));
    }

    /// Warns of what has gone on for long.
    pub fn watch(&mut self, clocks: &Watermarks, standing: &Standing) {
        let patience = self.plan.overload.patience;
        if self.watched.elapsed() < patience.into() {
            return;
        }
        let recent = std::mem::replace(&mut self.recent, Counts::new(&self.plan));
        self.watched = Instant::now();
        for (index, (scope, counts)) in self.plan.scopes.iter().zip(&recent.scopes).enumerate() {
            let share = counts.late.count() as f64 / (counts.late.count() + counts.admitted) as f64;
            // A period without events says nothing.
            self.late_for[index] = if share > TOLERATED_LATE {
                self.late_for[index] + 1
            } else if share.is_nan() {
                self.late_for[index]
            } else {
                0
            };
            if let (Some(most), Some(nearly_all)) = (counts.late.needed_for(0.99), counts.late.needed_for(0.999))
                && self.late_for[index] % REPEATED == PERSISTENT
            {
                warn(format_args!(
                    "{:.1}% of the events of scope `{}` keep coming too late; allowed_lateness = \"{most}\" would cover 99% \
                     of those, and \"{nearly_all}\" 99.9%",
                    share * 100.0,
                    scope.name
                ));
            }
            let holder = clocks.holder(index).filter(|(_, behind)| behind.is_none_or(|behind| behind > patience));
            let periods =
                |id| self.held_for[index].filter(|(before, _)| *before == id).map_or(1, |(_, periods)| periods + 1);
            self.held_for[index] = holder.map(|(id, _)| (id, periods(id)));
            if let Some((id, behind)) =
                holder.filter(|_| self.held_for[index].is_some_and(|(_, it)| it % REPEATED == PERSISTENT))
            {
                let (source, partition) = (
                    &self.plan.sources[id.source as usize],
                    &standing.sources[id.source as usize].partitions[id.partition as usize],
                );
                let log = source.topic.as_ref().unwrap_or(&partition.log);
                let how = behind.map_or("has shown no usable record".to_owned(), |it| {
                    format!("is {} behind the newest", Duration::from_micros(round_up(it.micros())))
                });
                warn(format_args!(
                    "scope `{}` is held back by partition {} of source `{}` ({log:?}), which {how}; if it is just quiet, give \
                     the source an idle_timeout",
                    scope.name, id.partition, source.name
                ));
            }
        }
    }
}
