//! Drains the scopes at the end of a replay.
//!
//! The last tick closes every open window at once, and its output could be larger than memory. So one scope after the
//! other has its watermark advanced in steps, and each step's output is written before the next is taken. Consecutive
//! scopes that hold little are finished together, in one step.

use std::collections::VecDeque;
use std::rc::Rc;

use corrflow_dataflows::runtime::Timeline;
use corrflow_dataflows::{INFINITY, Tick, Time};
use foldhash::HashMap;

use super::Engine;
use super::flows::Flows;
use crate::cluster::{Channel, WorkerGroup};
use crate::plan::{Plan, ScopeIndex};
use crate::record::Output;

/// Steps grow while they give fewer versions than this, and shrink if they give far more. It is low in debug builds so
/// that small tests take several steps.
const VERSIONS_PER_STEP: u64 = if cfg!(debug_assertions) { 2 } else { 2048 };
/// Scopes are finished in one step if they cannot give more versions than this.
const MOST_AT_ONCE: u64 = 8 * VERSIONS_PER_STEP;

pub(super) struct Drain {
    /// The last tick of the input, once that is known. Each step then takes the next tick.
    tick: Option<Tick>,
    /// The scopes that are not finished, in the order of the plan.
    waiting: VecDeque<Draining>,
    /// How many versions the last step gave on this worker.
    versions: u64,
    /// From each worker: the next watermark at which it has something to emit, and its `versions`.
    progress: Channel<(Option<Time>, u64)>,
    bounds: Channel<Vec<u64>>,
}

struct Draining {
    scope: ScopeIndex,
    /// The watermarks of its last step.
    timeline: Rc<Timeline>,
    /// A bound on its versions on all workers, once they have shared it.
    most_versions: Option<u64>,
    /// How far a step goes beyond the first thing that is due. `None` before its first step.
    stride: Option<Time>,
}

impl Drain {
    pub fn new(group: &mut WorkerGroup<'_>) -> Self {
        Self { tick: None, waiting: VecDeque::new(), versions: 0, progress: group.channel(), bounds: group.channel() }
    }

    /// Returns the timelines that the scopes are to run. If these end the input, those of drained scopes stop short.
    pub fn start(&mut self, flows: &mut Flows, mut timelines: Vec<Rc<Timeline>>) -> Vec<Rc<Timeline>> {
        let (mut shortened, last) = (HashMap::default(), self.tick);
        for (scope, timeline) in timelines.iter_mut().enumerate().filter(|(_, it)| last == Some(it.ticks().end - 1)) {
            // A scope or an insight that reads this one needs all of a tick's versions at once.
            if !flows.is_read[scope]
                && flows.scopes[scope].can_drain()
                && let Some(short) =
                    shortened.entry(Rc::as_ptr(timeline)).or_insert_with(|| timeline.short_of_end().map(Rc::new))
            {
                flows.scopes[scope].start_drain(std::mem::replace(timeline, Rc::clone(short)));
                self.waiting.push_back(Draining {
                    scope,
                    timeline: Rc::clone(short),
                    most_versions: None,
                    stride: None,
                });
            }
        }
        timelines
    }

    /// How many of the waiting scopes can be finished in one step.
    fn count_small(&mut self, group: &mut WorkerGroup<'_>, flows: &Flows) -> usize {
        if self.waiting.front().is_some_and(|first| first.most_versions.is_none()) {
            let own = self.waiting.iter().map(|it| flows.scopes[it.scope].most_drained()).collect();
            let workers = self.bounds.share(group, own);
            for (index, draining) in self.waiting.iter_mut().enumerate() {
                draining.most_versions = workers.iter().map(|bounds| bounds[index]).reduce(u64::saturating_add);
            }
        }
        let mut room = Some(MOST_AT_ONCE);
        let fits = |draining: &&Draining| {
            room = room.zip(draining.most_versions).and_then(|(room, most)| room.checked_sub(most));
            room.is_some()
        };
        self.waiting.iter().take_while(fits).count()
    }

    /// The watermark of the next step of the first scope that waits.
    fn next_watermark(&mut self, group: &mut WorkerGroup<'_>, plan: &Plan, flows: &mut Flows) -> Time {
        let first = &mut self.waiting[0];
        let workers = self.progress.share(group, (flows.scopes[first.scope].next_drain_watermark(), self.versions));
        let stride = match (first.stride, workers.iter().map(|(_, versions)| versions).sum::<u64>() / VERSIONS_PER_STEP)
        {
            (None, _) => plan.scopes[first.scope].reach().micros() / 128,
            (Some(stride), 0) => stride.saturating_mul(2).max(1),
            (Some(stride), 1..4) => stride,
            (Some(stride), _) => stride / 2,
        };
        first.stride = Some(stride);
        workers.iter().filter_map(|(deadline, _)| *deadline).min().unwrap_or(INFINITY).saturating_add(stride)
    }
}

impl Engine {
    /// Says that the input ends with this tick. After its round, [`Engine::drain_step`] gives the rest of its output.
    pub fn expect_end(&mut self, last: Tick) {
        // A tap takes the output of each round, and would miss that of the drain.
        self.drain.tick = self.tap.is_none().then_some(last);
    }

    /// Takes one step of the drain, and returns its output. `None` means that all has been emitted.
    pub fn drain_step(&mut self, group: &mut WorkerGroup<'_>) -> Option<Output> {
        let Self { plan, flows, drain, .. } = self;
        let tick = drain.tick.filter(|_| !drain.waiting.is_empty())? + 1;
        let (count, watermark) = match drain.count_small(group, flows) {
            0 => (1, drain.next_watermark(group, plan, flows)),
            small => (small, INFINITY),
        };
        for Draining { scope, timeline, .. } in drain.waiting.range_mut(..count) {
            *timeline = Rc::new(timeline.step_to(tick, watermark));
            flows.scopes[*scope].feed(&[], timeline);
        }
        for Draining { scope, timeline, .. } in drain.waiting.range(..count) {
            flows.scopes.end_ticks(plan.scopes[*scope].depth, timeline);
        }
        group.work_until(|| flows.scopes.is_computed());
        let mut output = Output::new(plan);
        for Draining { scope, timeline, .. } in drain.waiting.range(..count) {
            flows.render(*scope, timeline, self.watermarks.tick, &mut output, &mut Vec::new());
        }
        (drain.tick, drain.versions) = (Some(tick), output.lines.len() as u64);
        if watermark == INFINITY {
            drain.waiting.drain(..count);
        }
        Some(output)
    }
}
