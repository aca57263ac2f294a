//! Drains the scopes at the end of a replay.
//!
//! The last tick closes every open window at once, and its output could be larger than memory. So one scope after the
//! other has its watermark advanced in steps, and each step's output is written before the next is taken.

use corrflow_dataflows::runtime::Timeline;
use corrflow_dataflows::{INFINITY, Tick, Time};

use super::Engine;
use crate::cluster::WorkerGroup;
use crate::plan::Scope;
use crate::record::Output;

/// Steps grow while they give fewer versions than this, and shrink if they give far more. It is low in debug builds so
/// that small tests take several steps.
const VERSIONS_PER_STEP: usize = if cfg!(debug_assertions) { 2 } else { 2048 };

/// From one worker: the next watermark at which it has something to emit, and how many versions its last step gave.
pub(super) type Progress = (Option<Time>, usize);

pub(super) struct Drain {
    /// The watermarks of the last step, and how many versions it gave on this worker.
    pub timeline: Timeline,
    versions: usize,
    /// How far a step goes beyond the first thing that is due.
    stride: Time,
}

impl Drain {
    pub fn new(timeline: Timeline, scope: &Scope) -> Self {
        Self { timeline, versions: 0, stride: scope.reach().micros() / 256 }
    }

    fn advance(&mut self, workers: &[Progress]) {
        self.stride = match workers.iter().map(|(_, versions)| versions).sum::<usize>() / VERSIONS_PER_STEP {
            0 => self.stride.saturating_mul(2).max(1),
            1..4 => self.stride,
            _ => self.stride / 2,
        };
        let deadline = workers.iter().filter_map(|(deadline, _)| *deadline).min().unwrap_or(INFINITY);
        self.timeline = self.timeline.followed_by(deadline.saturating_add(self.stride));
    }
}

impl Engine {
    /// Says that the input ends with this tick. After its round, [`Engine::drain_step`] gives the rest of its output.
    pub fn expect_end(&mut self, last: Tick) {
        // A tap takes the output of each round, and would miss that of the drain.
        self.flows.last_tick = self.tap.is_none().then_some(last);
    }

    /// Takes one step of the drain, and returns its output. `None` means that all has been emitted.
    pub fn drain_step(&mut self, group: &mut WorkerGroup<'_>) -> Option<Output> {
        let (scope, mut drain) =
            self.flows.drains.iter_mut().enumerate().find_map(|(at, it)| Some((at, it.take()?)))?;
        let flow = &mut self.flows.scopes[scope];
        drain.advance(&self.drain_progress.share(group, (flow.next_drain_watermark(), drain.versions)));
        flow.feed(&[], &drain.timeline);
        group.work_until(|| flow.is_computed());
        let mut output = Output::new(&self.plan);
        self.flows.render(scope, &drain.timeline, self.watermarks.tick, &mut output, &mut Vec::new());
        drain.versions = output.lines.len();
        self.flows.drains[scope] = (drain.timeline.settled.last() < INFINITY).then_some(drain);
        Some(output)
    }
}
