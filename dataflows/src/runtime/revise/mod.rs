//! Turns differential's retractions and additions of findings into versions.
//!
//! For each identity it knows the finding that holds now and the last version emitted. At the end of each tick that
//! changes the finding, or whose watermark changes its status, it emits one version if the two differ. A final
//! correlation is forgotten at once, and changes to what was final before are ignored: they come from expiry.
//!
//! The burst of a rolling window is not final by the watermark, but when its windower says that it is over.

mod correlation;
mod gap;
mod onsets;
mod resume;
mod version;

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::options::{Emit, ScopeOptions};
use super::state::{RowKind, RowState, StateError, Store, Timers, decode, encode, trim};
use super::watermark::{Deadline, Timeline, WatermarkPair};
use crate::event::{Duration, INFINITY, MINUS_INFINITY, Tick, Time, earliest};
use crate::module::{Content, Declaration, Identity};
use correlation::{Correlation, Emitted};
use onsets::OnsetStream;
use version::reads_the_same;

pub(crate) use correlation::{Change, Changes};
pub use gap::{Gap, GapCause, OutputLimits};
pub use version::{Status, Version, Withheld, WithheldReason};

pub(crate) struct Revise {
    options: Arc<ScopeOptions>,
    rests_on_absence: bool,
    forbids_between: bool,
    /// Whether a finding is final at once, whatever the watermarks.
    are_final_on_arrival: bool,
    /// Format 1 emitted a match even if a gap could hide an event that is forbidden between its steps.
    follows_format_1: bool,
    limits: OutputLimits,
    /// Whether the next tick must look at every correlation, because the limits changed or a restart found differences.
    pub revisits_all: bool,
    /// Whether the incoming findings rebuild a checkpoint, and so give no versions.
    pub is_resuming: bool,
    has_differences: bool,
    /// The length of a match's window, if the findings are matches.
    within: Option<Time>,
    /// The width of the rolling window, if the findings are bursts.
    rolling: Option<Time>,
    onsets: Option<Box<OnsetStream>>,
    /// The kind of the rows that it stores.
    rows: RowKind,
    pub withheld: Vec<Withheld>,
    /// How long past its due time a retracted correlation is remembered, in case its window has grown.
    grace: Time,
    correlations: HashMap<Identity, Correlation>,
    /// Timers on the watermark, and on the settled watermark.
    confirming: Timers<Identity>,
    settling: Timers<Identity>,
    /// Stored rows whose correlations have been forgotten since.
    gone: Vec<Identity>,
    pub undecided: u64,
    /// While the last tick is drained in steps: the real timeline, which ends with that tick.
    pub draining: Option<Rc<Timeline>>,
}

impl Revise {
    pub fn new(options: Arc<ScopeOptions>, declaration: &Declaration, grace: Time) -> Self {
        let rolling = declaration.windows.rolling_width().map(Duration::micros);
        let onsets = rolling.map(|width| OnsetStream::new(width, &options, declaration));
        Self { rolling, onsets, ..Self::plain(options, declaration, grace) }
    }

    /// For findings that are final once their due time is settled.
    fn plain(options: Arc<ScopeOptions>, declaration: &Declaration, grace: Time) -> Self {
        let (limits, withheld, correlations, confirming, settling, gone) = Default::default();
        Self {
            options,
            rests_on_absence: declaration.rests_on_absence,
            forbids_between: declaration.forbids_between,
            are_final_on_arrival: declaration.windows.are_final_on_arrival(),
            follows_format_1: false,
            limits,
            revisits_all: false,
            is_resuming: false,
            has_differences: false,
            within: declaration.within(),
            rolling: None,
            onsets: None,
            rows: RowKind::Version,
            withheld,
            grace,
            correlations,
            confirming,
            settling,
            gone,
            undecided: 0,
            draining: None,
        }
    }

    pub fn limit_output(&mut self, limits: OutputLimits) {
        self.revisits_all |= limits != self.limits;
        self.onsets.iter_mut().for_each(|onsets| onsets.revise.limit_output(limits.clone()));
        self.limits = limits;
    }

    pub fn limits(&self) -> &OutputLimits {
        &self.limits
    }

    pub fn follow_format_1(&mut self, follows: bool) {
        self.follows_format_1 = follows;
        self.revisits_all |= self.forbids_between;
        self.revisit_differences();
    }

    pub fn deadline(&self) -> Deadline {
        self.onsets.iter().fold(self.own_deadline(), |deadline, onsets| deadline.or(onsets.revise.own_deadline()))
    }

    fn own_deadline(&self) -> Deadline {
        Deadline { watermark: self.confirming.next(), settled: self.settling.next() }
    }

    /// Appends the versions of the timeline's ticks, by tick and identity. `changes` must be complete for those ticks.
    pub fn run(&mut self, mut changes: Changes, timeline: &Timeline, versions: &mut Vec<Version>) {
        changes.sort_by_key(|(tick, ..)| *tick);
        self.onsets.iter_mut().for_each(|onsets| onsets.run(&changes, timeline, self.is_resuming));
        let is_timed = !self.are_final_on_arrival && self.rolling.is_none();
        let mut changes = changes.into_iter().peekable();
        let (mut touched, draining) = (Vec::new(), self.draining.take());
        loop {
            let woken = timeline.first_reaching(self.own_deadline());
            let first = timeline.ticks().next().filter(|_| self.revisits_all);
            let Some(tick) = earliest([first, woken, changes.peek().map(|(tick, ..)| *tick)]) else { break };
            if std::mem::take(&mut self.revisits_all) {
                touched.extend(self.correlations.keys().cloned());
            }
            let settled_before = self.options.settled(timeline.settled.at(tick - 1));
            while let Some((_, identity, change)) = changes.next_if(|(at, ..)| *at == tick) {
                let correlation = match change {
                    Change::Finding { due, .. } if due <= settled_before && is_timed => None,
                    Change::Hit(_) => None,
                    Change::Finding { .. } | Change::NearLimit(true) | Change::Over => {
                        Some(self.correlations.entry(identity.clone()).or_default())
                    }
                    Change::GivenUp { end } => {
                        self.undecided += 1;
                        let reason = WithheldReason::MaxSkipped;
                        self.withheld.push(Withheld { tick, identity, end, confidence: None, reason });
                        continue;
                    }
                    _ => self.correlations.get_mut(&identity),
                };
                if let Some(correlation) = correlation {
                    correlation.apply(change, self.grace);
                    touched.push(identity);
                }
            }
            let WatermarkPair { watermark, settled } = timeline.at(tick);
            while let Some(woken) = self.confirming.pop(watermark).or_else(|| self.settling.pop(settled)) {
                touched.extend(woken);
            }
            touched.sort();
            touched.dedup();
            let end =
                draining.as_ref().map(|whole| (whole.ticks().end - 1, &**whole)).filter(|(last, _)| *last <= tick);
            if end.is_some() {
                touched.retain(|identity| self.is_final_or_postponed(identity, settled));
            }
            let (tick, timeline) = end.unwrap_or((tick, timeline));
            versions.extend(touched.drain(..).filter_map(|identity| self.revise(identity, tick, timeline)));
        }
        self.draining = draining;
        if std::mem::take(&mut self.is_resuming) {
            self.end_resuming();
        }
        self.revisits_all |= self.onsets.as_ref().is_some_and(|onsets| onsets.revise.revisits_all);
        trim(&mut self.correlations);
    }

    /// A correlation has at most one version in the last tick, so it waits for the step in which it is final.
    fn is_final_or_postponed(&mut self, identity: &Identity, settled: Time) -> bool {
        let Some(correlation) = self.correlations.get_mut(identity) else { return false };
        let final_at = self.options.final_at(correlation.emitted.lives_until);
        if settled < final_at {
            correlation.settles_at.take_if(|at| *at <= settled);
            self.settling.arm(&mut correlation.settles_at, final_at, || identity.clone());
        }
        final_at <= settled
    }

    fn revise(&mut self, identity: Identity, tick: Tick, timeline: &Timeline) -> Option<Version> {
        let reached = if self.are_final_on_arrival { WatermarkPair::both(INFINITY) } else { timeline.at(tick) };
        let watermark = reached.watermark;
        // A finding due after this would assert an absence beyond the end of the input. A global one is never due.
        let provable = timeline.observed.filter(|_| watermark == INFINITY && self.rests_on_absence).unwrap_or(INFINITY);
        let options = &*self.options;
        let correlation = self.correlations.get_mut(&identity)?;
        let settled = options.settled(reached.settled);
        let holding = correlation.found.iter().filter(|(.., count)| *count > 0);
        let is_over = correlation.is_over;
        let mut found = if is_over { holding.max() } else { holding.min() }.map(|(due, content, _)| (*due, content));
        let is_final = |due: Time| if self.rolling.is_some() { is_over } else { due <= settled };
        if found.take_if(|(due, _)| *due > provable && *due < INFINITY).is_some() {
            self.undecided += 1;
        }
        let replaced_by = correlation.replaced_by.take().filter(|_| found.is_none()).map(|other| *other);
        let stands = correlation.emitted.status != Status::Retracted;
        let end = found.map(|(_, content)| content).or(correlation.shown.as_ref()).map_or(MINUS_INFINITY, |it| it.end);
        // A burst is over only because no hit followed within the width.
        let reach = end + self.rolling.filter(|_| is_over).map_or(0, |width| width - 1);
        let mut gaps = self.limits.gaps_in(identity.start.saturating_sub(options.looks_back.micros()), reach);
        let is_interrupted = || found.is_some_and(|(due, _)| gaps.iter().any(|gap| gap.from < due));
        let is_absence = self.rests_on_absence && !gaps.is_empty() && (self.rolling.is_none() || is_interrupted())
            || self.forbids_between && !self.follows_format_1 && is_interrupted();
        // A match has read all its own events, so another attempt's limit casts no doubt on an absence.
        if correlation.is_near_limit {
            gaps.push(Gap { from: identity.start, to: end, cause: GapCause::MaxSkipped });
        }
        let causes = gaps.iter().fold(0, |causes, gap| causes | 1 << gap.cause as u8);
        let has_new_causes = correlation.causes.replace(causes).is_some_and(|before| before != causes);
        let is_weak = |content: &Content| !stands && content.confidence.get() < self.limits.min_confidence;
        let next = match found {
            Some((due, content)) if is_absence || is_weak(content) => {
                if is_final(due) {
                    self.undecided += u64::from(is_absence);
                    let reason =
                        if is_absence { WithheldReason::AbsenceOverGap } else { WithheldReason::BelowThreshold };
                    let confidence = Some(content.confidence);
                    self.withheld.push(Withheld { tick, identity: identity.clone(), end, confidence, reason });
                }
                correlation.shown.take().map(|content| (Status::Retracted, content))
            }
            Some((due, content)) => {
                let status = match () {
                    () if watermark < due => Status::Provisional,
                    () if !is_final(due) => Status::Confirmed,
                    () => Status::Final,
                };
                // Content is not stored. After a restart, the last version is taken to match what was found again.
                let same =
                    |shown: &Arc<Content>| Arc::ptr_eq(shown, content) || reads_the_same(shown, content, options);
                let emits = match stands {
                    true => {
                        status != correlation.emitted.status
                            || has_new_causes
                            || !correlation.shown.as_ref().is_none_or(same)
                    }
                    false => status >= first_shown(options.emit),
                };
                correlation.differs_after_restart = emits && self.is_resuming;
                let emits = emits && !self.is_resuming;
                correlation.shown = (stands || emits).then(|| Arc::clone(content));
                emits.then(|| (status, Arc::clone(content)))
            }
            None => correlation.shown.take().map(|content| (Status::Retracted, content)),
        };
        if let Some((status, _)) = next {
            correlation.emitted = Emitted { versions: correlation.emitted.versions + 1, status, ..correlation.emitted };
            correlation.row.changed = true;
        }
        let (number, due) = (correlation.emitted.versions, found.map(|(due, _)| due));
        let goes_on = due.is_some_and(|due| !is_final(due));
        correlation.confirms_at.take_if(|at| *at <= watermark);
        correlation.settles_at.take_if(|at| *at <= reached.settled);
        match due.or((number > 0).then_some(correlation.emitted.lives_until)).filter(|until| settled < *until) {
            Some(until) if due.is_some() && watermark < until => {
                self.confirming.arm(&mut correlation.confirms_at, until, || identity.clone());
            }
            Some(until) => self.settling.arm(&mut correlation.settles_at, options.final_at(until), || identity.clone()),
            None if goes_on => {}
            None if self.correlations.remove(&identity).is_some_and(|correlation| correlation.row.stored) => {
                self.gone.push(identity.clone())
            }
            None => {}
        }
        let (status, content) = next?;
        let due = due.filter(|_| status != Status::Retracted);
        let asserted = due.filter(|due| self.rests_on_absence && *due <= watermark);
        let idle = asserted.map(|due| timeline.idle_short_of(tick, due)).unwrap_or_default();
        Some(Version { tick, identity, number, status, due, content, replaced_by, gaps, idle })
    }

    pub fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError> {
        for identity in std::mem::take(&mut self.gone) {
            store.delete(self.rows.key(&identity)?);
        }
        for (identity, correlation) in self.correlations.iter_mut().filter(|(_, correlation)| correlation.row.changed) {
            if correlation.emitted.versions > 0 {
                store.put(self.rows.key(identity)?, encode(&correlation.emitted)?);
                correlation.row = RowState::SAVED;
            }
        }
        self.onsets.iter_mut().try_for_each(|onsets| onsets.revise.save(store))
    }

    pub fn restore(&mut self, identity: Identity, row: &[u8]) -> Result<(), StateError> {
        let mut correlation = Correlation { emitted: decode(row)?, row: RowState::SAVED, ..Correlation::default() };
        let final_at = self.options.final_at(correlation.emitted.lives_until);
        self.settling.arm(&mut correlation.settles_at, final_at, || identity.clone());
        self.correlations.insert(identity, correlation);
        Ok(())
    }
}

fn first_shown(emit: Emit) -> Status {
    match emit {
        Emit::Early => Status::Provisional,
        Emit::OnClose => Status::Confirmed,
        Emit::Final => Status::Final,
    }
}
