//! What stays fixed during one step of the engine, and the time bounds that follow from it.

use std::collections::HashSet;
use std::rc::Rc;

use corrflow_dataflows::runtime::{Horizon, Placement, ScopeClocks, ScopeOptions, Timeline};
use corrflow_dataflows::{Duration, INFINITY, Tick, Time, Windows};

use super::governor::{AdmissionState, AuditWriter};
use crate::base::faults;
use crate::base::memory::MemoryLimit;
use crate::plan::{Plan, ScopeIndex};
use crate::record::Lines;

/// The time against which `dedup_window` is measured.
#[derive(Clone)]
pub(crate) enum DedupClock {
    /// The start of the current tick, as in a replay.
    Ticks,
    /// For each source, the arrival time up to which it has been read.
    Sources(Vec<Time>),
}

/// A scope's windows and the options of its dataflow, which together decide when an event is too late.
pub(super) struct Lateness {
    pub windows: Windows,
    pub options: ScopeOptions,
}

impl Lateness {
    pub fn new(plan: &Plan, index: ScopeIndex, durable: bool) -> Self {
        let scope = &plan.scopes[index];
        let evidence = scope.roles.iter().map(|role| role.fields.iter().map(|(_, column)| *column).collect());
        let options = ScopeOptions {
            allowed_lateness: scope.allowed_lateness,
            emit: scope.emit,
            onsets: plan.onsets(index),
            evidence: evidence.collect(),
            side_inputs: scope.sides.clone(),
            looks_back: scope.looks_back(),
            shortcuts: !faults::is_set("no-shortcuts"),
            durable,
            spill: MemoryLimit::get().map(|limit| limit.spill.clone()),
        };
        Self { windows: scope.operator.declaration().windows, options }
    }

    /// Events before the returned time are too late once the scope's settled watermark has reached `settled`.
    pub fn late_before(&self, settled: Time) -> Time {
        self.windows.late_before(self.options.settled(settled))
    }
}

/// The scopes that read one source.
#[derive(Clone, Default)]
pub(super) struct Readers {
    /// Whether any takes its records as rows to look up.
    pub has_lookups: bool,
    /// Those that an event can be too late for. Of the scopes that always agree on that, only one is listed.
    judging_lateness: Vec<ScopeIndex>,
}

impl Readers {
    pub fn of_sources(plan: &Plan, lateness: &[Lateness], clocks: &ScopeClocks) -> Vec<Self> {
        let (mut all, mut rules) = (vec![Self::default(); plan.sources.len()], HashSet::new());
        for (index, (scope, Lateness { windows, .. })) in plan.scopes.iter().zip(lateness).enumerate() {
            // Kinds of window are compared by their `Debug` form.
            let is_new_rule = rules.insert((clocks.number(index), scope.allowed_lateness, format!("{windows:?}")));
            for input in &scope.inputs {
                let readers = &mut all[input.source];
                readers.has_lookups |= input.usage.is_rows();
                readers.judging_lateness.extend((is_new_rule && windows.have_late_events()).then_some(index));
            }
        }
        all
    }
}

/// What every stage of a step may read. The lists have one entry for each scope.
pub(super) struct Context<'a> {
    pub plan: &'a Plan,
    pub placement: &'a Placement,
    pub lateness: &'a [Lateness],
    /// This one is by source.
    pub readers: &'a [Readers],
    /// How each scope's watermarks move over the ticks of the step.
    pub timelines: &'a [Rc<Timeline>],
    pub dedup_clock: DedupClock,
    pub admission_states: Vec<AdmissionState>,
    pub tick: Duration,
}

impl Context<'_> {
    pub fn audit_writer<'a>(&'a self, scope: ScopeIndex, tick: Tick, lines: &'a mut Lines) -> AuditWriter<'a> {
        AuditWriter::of(self.plan, scope, tick, self.tick.clock_of(tick), lines)
    }

    /// In `tick`, events before this time are too late for the scope.
    pub fn late_before(&self, scope: ScopeIndex, tick: Tick) -> Time {
        self.lateness[scope].late_before(self.timelines[scope].settled.at(tick - 1))
    }

    /// Which event ids of `source` have expired by the start of `tick`. An id is kept for `dedup_window`, and for as
    /// long as any windowed scope could still admit a copy of its event.
    pub fn forgotten(&self, source: usize, tick: Tick) -> Horizon {
        let late_before = self.readers[source].judging_lateness.iter().map(|scope| self.late_before(*scope, tick));
        let clock = match &self.dedup_clock {
            DedupClock::Ticks => self.plan.tick.clock_of(tick - 1),
            DedupClock::Sources(clocks) => clocks[source],
        };
        let arrival = clock.saturating_sub(self.plan.sources[source].dedup_window.micros());
        Horizon { time: late_before.min().unwrap_or(INFINITY), arrival }
    }
}
