//! Runs the last tick of a replay in portions, one scope after the other, so that its output is never held whole.

use corrflow_dataflows::runtime::Timeline;
use corrflow_dataflows::{INFINITY, Tick, Time};

use super::Engine;
use crate::cluster::WorkerGroup;
use crate::plan::Scope;
use crate::record::Output;

/// Portions grow while they give fewer versions than this, and shrink if they give far more. Tests are small.
const VERSIONS: usize = if cfg!(debug_assertions) { 2 } else { 2048 };

pub(super) struct Ending {
    /// The one that was run last, and how many versions it gave on this worker.
    pub portion: Timeline,
    versions: usize,
    /// How far a portion goes beyond the first thing that is due.
    stride: Time,
}

impl Ending {
    pub fn new(portion: Timeline, scope: &Scope) -> Self {
        Self { portion, versions: 0, stride: scope.reach().micros() / 256 }
    }

    /// `reports` has each worker's deadline and versions.
    fn advance(&mut self, reports: &[(Option<Time>, usize)]) {
        self.stride = match reports.iter().map(|(_, versions)| versions).sum::<usize>() / VERSIONS {
            0 => self.stride.saturating_mul(2).max(1),
            1..4 => self.stride,
            _ => self.stride / 2,
        };
        let deadline = reports.iter().filter_map(|(deadline, _)| *deadline).min().unwrap_or(INFINITY);
        self.portion = self.portion.followed_by(deadline.saturating_add(self.stride));
    }
}

impl Engine {
    /// Says that the input ends with this tick. After its round, [`Engine::run_portion`] gives the rest of its output.
    pub fn expect_end(&mut self, last: Tick) {
        // A tap takes the output of each round, and would miss that of the portions.
        self.flows.last_tick = self.tap.is_none().then_some(last);
    }

    /// `None` once all is out.
    pub fn run_portion(&mut self, group: &mut WorkerGroup<'_>) -> Option<Output> {
        let (scope, mut ending) =
            self.flows.endings.iter_mut().enumerate().find_map(|(at, it)| Some((at, it.take()?)))?;
        let flow = &mut self.flows.scopes[scope];
        ending.advance(&self.deadlines.share(group, (flow.next_drain_watermark(), ending.versions)));
        flow.feed(&[], &ending.portion);
        group.work_until(|| flow.is_computed());
        let mut output = Output::new(&self.plan);
        self.flows.render(scope, &ending.portion, self.watermarks.tick, &mut output, &mut Vec::new());
        ending.versions = output.lines.len();
        self.flows.endings[scope] = (ending.portion.settled.last() < INFINITY).then_some(ending);
        Some(output)
    }
}
