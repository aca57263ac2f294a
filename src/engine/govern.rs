//! Runs a round: cuts it into steps wherever the governor may have something to decide, and applies its decisions.
//!
//! While all scopes are far from their budgets, a round is one step. Near a budget, the workers stop at every tick that
//! has input and measure their state. The output is the same either way.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use corrflow_dataflows::runtime::{Gap, GapCause, OutputLimits, PartitionId, ProgressMark, ShedRank, Usage};
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Tick, Time};

use super::governor::{AuditWriter, EventTimeBounds, GovernedScope, Policy, UsageSample};
use super::input::Slice;
use super::{Engine, Round};
use crate::base::error::Result;
use crate::cluster::{Channel, WorkerGroup};
use crate::plan::{Scope, ScopeIndex};
use crate::record::{AuditAction, AuditFigures, Counts, GapTimes, Output, OverloadFigures};

/// What the governor goes by in a round.
#[derive(Clone)]
pub(crate) enum GovernorMode {
    /// No budget applies.
    Off,
    /// No budget applies, but state is measured at every tick, for `validate --sample`.
    MeasureOnly,
    /// The plan's budgets apply.
    Replay,
    /// The round is one tick. Its manifest may hold a new policy, and partitions that have lost input.
    Live(Option<Policy>, Vec<(PartitionId, GapCause)>),
}

pub(super) struct Channels {
    samples: Channel<UsageSample>,
    sizes: Channel<BTreeMap<ShedRank, u64>>,
    /// How many events were shed, and the first and last of their times.
    shed: Channel<(u64, Time, Time)>,
}

impl Channels {
    pub fn new(group: &mut WorkerGroup<'_>) -> Self {
        Self { samples: group.channel(), sizes: group.channel(), shed: group.channel() }
    }
}

impl Engine {
    /// Runs a round, and returns this worker's output.
    pub fn run(&mut self, group: &mut WorkerGroup<'_>, round: Round, mode: &GovernorMode) -> Result<Output> {
        let Round { mut slices, mut marks, until, dedup_clock } = round;
        slices.sort_by_key(|slice| (slice.tick, slice.id));
        marks.sort_by_key(|mark| mark.tick);
        let mut output = Output::new(&self.plan);
        let is_live = matches!(mode, GovernorMode::Live(..));
        if let GovernorMode::Off = mode {
            self.step(group, Round { slices, marks, until, dedup_clock }, false, &mut output)?;
            return Ok(output);
        }
        let growth = self.measure(group, &slices);
        let (mut slices, mut marks) = (slices.into_iter().peekable(), &marks[..]);
        let mut checks_every_tick = matches!(mode, GovernorMode::MeasureOnly);
        let is_near_budget = |engine: &Self, it: ScopeIndex| {
            engine.plan.scopes[it].depth == 0 && !engine.governor.is_well_within_budget(it, growth[it])
        };
        loop {
            if let GovernorMode::MeasureOnly = mode {
                self.note_peaks(&mut output.counts);
            }
            let next = self.watermarks.next;
            if is_live || marks.first().is_some_and(|mark| mark.tick <= next) && self.governor.state.last_tick < next {
                self.govern(group, mode, marks, &mut output);
            }
            checks_every_tick |= !is_live
                && (self.replay_policy(mode).is_some() || (0..growth.len()).any(|it| is_near_budget(self, it)));
            let cut = self.next_cut(marks, checks_every_tick).filter(|_| !is_live);
            let before;
            (before, marks) = marks.split_at(marks.partition_point(|mark| cut.is_none_or(|cut| mark.tick < cut)));
            let last_tick = &mut self.governor.state.last_tick;
            *last_tick = before.last().map_or(*last_tick, |mark| mark.tick.max(next));
            let slices =
                std::iter::from_fn(|| slices.next_if(|slice| cut.is_none_or(|cut| slice.tick < cut))).collect();
            let part =
                Round { slices, marks: before.to_vec(), until: cut.unwrap_or(until), dedup_clock: dedup_clock.clone() };
            self.step(group, part, is_live, &mut output)?;
            if cut.is_none() {
                return Ok(output);
            }
            self.measure(group, &[]);
        }
    }

    /// The policy with a replay's budgets, unless it is in force already. It is applied at the first tick with input.
    fn replay_policy(&self, mode: &GovernorMode) -> Option<Policy> {
        let differs = |(scope, now): (&Scope, &GovernedScope)| {
            scope.state_budget.unwrap_or(0) != now.policy.budget || now.policy.is_of_format_1
        };
        (matches!(mode, GovernorMode::Replay) && self.plan.scopes.iter().zip(&self.governor.state.scopes).any(differs))
            .then(|| Policy::new(&self.plan, Default::default(), Default::default()))
    }

    /// The next tick at whose start the governor must check the scopes.
    fn next_cut(&self, marks: &[ProgressMark], checks_every_tick: bool) -> Option<Tick> {
        let mut last = self.governor.state.last_tick;
        marks.iter().map(|mark| mark.tick).filter(|tick| *tick > self.watermarks.next).find(|tick| {
            let before = std::mem::replace(&mut last, *tick);
            let is_due = |(index, scope): (usize, &Scope)| {
                scope.depth > 0 && scope.state_budget.is_some() && self.is_checked(index, before, *tick)
            };
            checks_every_tick || self.plan.scopes.iter().enumerate().any(is_due)
        })
    }

    /// Whether a replay checks the scope's budget at `tick`, when the last tick with input was `before`. The growth
    /// that derived events cause cannot be known in advance, so a scope that reads them is checked at fixed intervals.
    fn is_checked(&self, scope: ScopeIndex, before: Tick, tick: Tick) -> bool {
        let stride = (self.plan.scopes[scope].reach().micros() / 4 / self.watermarks.tick.micros()).max(1);
        self.plan.scopes[scope].depth == 0 || before.div_euclid(stride) != tick.div_euclid(stride)
    }

    /// Brings the governor's figures up to date. Returns a bound on what all workers' `slices` can add to each scope
    /// that has a budget.
    pub(super) fn measure(&mut self, group: &mut WorkerGroup<'_>, slices: &[Slice]) -> Vec<u64> {
        let mut by_source = vec![(0, 0, None); self.plan.sources.len()];
        for slice in slices {
            let (records, bytes, last) = &mut by_source[slice.id.source as usize];
            *records += slice.range.len() as u64;
            // Consecutive slices may share a block, whose bytes then count once.
            if last.replace(Rc::as_ptr(&slice.block)) != Some(Rc::as_ptr(&slice.block)) {
                *bytes += slice.block.decoded.bytes.len() as u64;
            }
        }
        let growth = self.plan.scopes.iter().enumerate().map(|(index, scope)| {
            if scope.state_budget.is_none() && self.governor.state.scopes[index].policy.budget == 0 {
                return 0;
            }
            let inputs = scope.inputs.iter().map(|input| by_source[self.read_through[input.source]]);
            let (records, bytes) = inputs.fold((0, 0), |sum, (records, bytes, _)| (sum.0 + records, sum.1 + bytes));
            // A pool decodes only the columns of the roles that a record plays, and an empty cell takes a byte.
            let cells = scope.inputs.iter().map(|input| input.columns.len() as u64).max().unwrap_or(0);
            self.flows.scopes[index].most_growth(records) + 2 * bytes + records * cells
        });
        let scopes = self.plan.scopes.len();
        let sample = UsageSample {
            growth: growth.collect(),
            usage: self.own_usage(),
            turned_away: std::mem::replace(&mut self.governor.turned_away, vec![MINUS_INFINITY; scopes]),
            ids: self.dedup.meters.iter_mut().map(std::mem::take).collect(),
        };
        let samples = self.governing.samples.share(group, sample);
        self.governor.update(&samples, self.dedup.sources.iter().map(|source| Some(source.as_ref()?.1)));
        (0..scopes).map(|scope| samples.iter().map(|sample| sample.growth[scope]).sum()).collect()
    }

    /// This worker's part of each scope's state just now: the bytes of its events, and the rest.
    pub fn own_usage(&self) -> Vec<(i64, Usage)> {
        let (mut usage, clocks): (Vec<_>, _) = (self.flows.scopes.usage().collect(), &self.watermarks.scopes);
        let settled = |scope: usize| clocks[scope].reached.settled;
        self.pools.each_size(settled, &self.flows.scopes, |scope, bytes| usage[scope].0 += bytes);
        usage
    }

    fn note_peaks(&self, counts: &mut Counts) {
        for (scope, usage) in self.governor.usage.iter().enumerate() {
            counts.scopes[scope].peak = Usage::zip(counts.scopes[scope].peak, *usage, u64::max);
        }
    }

    /// Takes the governor's decisions at the start of the next tick. `marks` must begin with those of that tick.
    fn govern(
        &mut self,
        group: &mut WorkerGroup<'_>,
        mode: &GovernorMode,
        marks: &[ProgressMark],
        output: &mut Output,
    ) {
        let (plan, tick) = (Arc::clone(&self.plan), self.watermarks.next);
        let (clock, is_leader) = (self.watermarks.tick.clock_of(tick), group.index() == 0);
        let policy = match mode {
            GovernorMode::Live(policy, _) => policy.clone(),
            _ => self.replay_policy(mode),
        };
        let new_step = policy.as_ref().filter(|policy| policy.step != self.governor.state.step);
        let overload = new_step.map(|Policy { step, lag, .. }| OverloadFigures {
            step: *step,
            lag_seconds: (lag.micros / 1000) as f64 / 1e3,
            backlog: lag.backlog,
        });
        let Output { lines, counts, .. } = output;
        let mut audit = AuditWriter { plan: &plan, scope: None, tick, clock, overload, is_leader, lines };
        if let Some(policy) = new_step {
            let step_before = Some(std::mem::replace(&mut self.governor.state.step, policy.step));
            audit.record(AuditAction::Overload, AuditFigures { step_before, ..AuditFigures::default() });
        }
        let before = std::mem::replace(&mut self.governor.state.last_tick, tick);
        for (index, scope) in plan.scopes.iter().enumerate() {
            let has_losses = matches!(mode, GovernorMode::Live(_, losses) if !losses.is_empty());
            if policy.is_none() && !has_losses && self.governor.state.scopes[index].needs_no_checks() {
                continue;
            }
            let times = self.time_bounds(index);
            (audit.scope, audit.overload) = (Some(scope), overload);
            let governed = &mut self.governor.state.scopes[index];
            if let Some(policy) = &policy {
                governed.apply_policy(policy.of(index), policy.resume.contains(&index), times, &mut audit);
            }
            if let GovernorMode::Live(_, losses) = mode {
                governed.bound_losses(marks, |id| Some(plan.sources[id.source as usize].max_skew?.micros()));
                let reads = |source: u32| scope.inputs.iter().any(|it| self.read_through[it.source] == source as usize);
                let own = losses.iter().filter(|(id, _)| reads(id.source));
                own.for_each(|(id, cause)| governed.note_loss(*id, *cause, times.late_before, clock));
            }
            audit.overload = None;
            if (matches!(mode, GovernorMode::Live(..)) || self.is_checked(index, before, tick))
                && let Some(wanted) = self.governor.check_budget(index, times.late_before, &mut audit)
            {
                counts.scopes[index].shed_from_state += self.shed(group, index, wanted, &mut audit);
                self.governor.suspend_if_full(index, times.late_before, &mut audit);
            }
        }
        self.limit_output();
    }

    fn time_bounds(&self, scope: ScopeIndex) -> EventTimeBounds {
        let (clock, lateness) = (&self.watermarks.scopes[scope], &self.lateness[scope]);
        let partitions = clock.sources.iter().flat_map(|source| &self.watermarks.sources[*source].partitions);
        let newest = partitions.map(|partition| partition.newest).fold(clock.reached.watermark, Time::max);
        let unopened =
            if matches!(newest, MINUS_INFINITY | INFINITY) { newest } else { lateness.windows.first_end(newest) };
        EventTimeBounds { late_before: lateness.late_before(clock.reached.settled), unopened }
    }

    /// Sheds a scope's least valuable events on all workers to free `wanted` bytes. Returns how many this worker has
    /// shed.
    fn shed(
        &mut self,
        group: &mut WorkerGroup<'_>,
        scope: ScopeIndex,
        wanted: u64,
        audit: &mut AuditWriter<'_>,
    ) -> u64 {
        let watermark = self.watermarks.scopes[scope].reached.settled;
        self.pools.of(scope).into_iter().for_each(|pool| pool.detach(scope, watermark, &mut self.flows.scopes));
        let flow = &mut self.flows.scopes[scope];
        let sizes = self.governing.sizes.share(group, flow.sizes_by_rank(watermark));
        let figures = self.governor.figures(scope);
        let Some((cut, freed)) = self.governor.choose_cut(scope, wanted, &sizes) else {
            // The record says why a suspension follows.
            if self.governor.is_full(scope) {
                audit.record(AuditAction::Shed, AuditFigures { freed: Some(0), events: Some(0), ..figures });
            }
            return 0;
        };
        let events = flow.events_up_to(watermark, cut);
        events.iter().for_each(|(entity, event)| audit.shed_from_state(entity, event.id(), event.position));
        flow.shed(&events);
        let times = || events.iter().map(|(_, event)| event.time());
        let own = (events.len() as u64, times().min().unwrap_or(INFINITY), times().max().unwrap_or(MINUS_INFINITY));
        let all = self.governing.shed.share(group, own);
        let (count, first, last) =
            all.into_iter().reduce(|a, b| (a.0 + b.0, a.1.min(b.1), a.2.max(b.2))).unwrap_or(own);
        self.governor.state.scopes[scope].add_gap(Gap { from: first, to: last + 1, cause: GapCause::StateShed });
        let gap = Some(GapTimes::new(first, last + 1));
        audit.record(AuditAction::Shed, AuditFigures { freed: Some(freed), events: Some(count), gap, ..figures });
        own.0
    }

    /// Tells each scope its gaps and its raised threshold, which mark or withhold its correlations.
    pub(super) fn limit_output(&mut self) {
        for (index, governed) in self.governor.state.scopes.iter().enumerate() {
            let limits = OutputLimits { gaps: self.governor.gaps(index), min_confidence: governed.min_confidence() };
            if *self.flows.scopes[index].output_limits() != limits {
                self.flows.scopes[index].limit_output(limits);
            }
        }
    }
}
