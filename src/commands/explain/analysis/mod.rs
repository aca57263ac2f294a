//! Follows a replay step by step, keeps what concerns the entity, and builds the explanation at the end.
//!
//! The child modules each answer one question: what became of a record ([`records`]), what caused a version
//! ([`causes`]), and why a window or an attempt has no correlation ([`reasons`], [`attempts`], [`firsts`],
//! [`bursts`]).

mod attempts;
mod bursts;
mod causes;
mod firsts;
mod notes;
mod reasons;
mod records;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use corrflow_dataflows::runtime::{Emit, Onsets, PartitionId, ScopeOptions, Timeline, WatermarkPair};
use corrflow_dataflows::{Declaration, Duration, INFINITY, Identity, MINUS_INFINITY, Position, Tick, Time};
use serde_json::value::RawValue;

use super::explanation::{Cause, Described, Explanation, Moment, VersionReport, WhyNot, WindowReport};
use super::probe::{EventLister, Probe, Probes};
use super::{Question, wording};
use crate::config::{RelaxedOperators, WrittenScope};
use crate::engine::Tapped;
use crate::plan::{Plan, Scope, ScopeIndex};
use crate::record::{Audit, Correlation, Counts, Stream, correlation_id, name_of};
use records::{EventChange, Records};

pub(super) struct Analysis<'a> {
    plan: &'a Plan,
    scope: &'a Scope,
    index: ScopeIndex,
    question: &'a Question,
    written: &'a WrittenScope,
    declaration: Declaration,
    /// The operators that become probes at the first step. An operator of the user's own has none, and so no probes.
    relaxed: Option<RelaxedOperators>,
    probes: Option<Probes>,
    /// The last tick that `--as-of` lets count.
    last_tick: Tick,
    /// The first tick after that with a record of the entity.
    first_later: Option<Tick>,
    watermarks: WatermarkPair,
    /// The clock up to which the input proves an absence, once it has ended.
    observed: Option<Time>,
    /// The newest time in each partition.
    reached: BTreeMap<PartitionId, Time>,
    records: Records,
    /// The events that the entity still has, and that play a role whatever their context.
    held: BTreeSet<Position>,
    /// The changes of the ticks whose versions have yet to be explained, in order.
    changes: Vec<EventChange>,
    /// This and the next two are keyed by a correlation's id.
    identities: HashMap<String, Identity>,
    /// Why the scope withheld it.
    withheld: HashMap<String, String>,
    /// Its last version, and the reports on all its versions so far.
    versions: HashMap<String, (Correlation, Vec<VersionReport>)>,
    /// How often the governor took each action on the scope, and when it first did.
    audit: BTreeMap<String, (u64, Time)>,
}

impl<'a> Analysis<'a> {
    pub fn new(
        plan: &'a Plan,
        index: ScopeIndex,
        question: &'a Question,
        written: &'a WrittenScope,
        relaxed: Option<RelaxedOperators>,
    ) -> Self {
        let scope = &plan.scopes[index];
        let (reached, records, held, changes, identities, withheld, versions, audit) = Default::default();
        Self {
            plan,
            scope,
            index,
            question,
            written,
            declaration: scope.operator.declaration(),
            relaxed,
            probes: None,
            last_tick: question.as_of.map_or(Tick::MAX, |clock| plan.tick.tick_of(clock) - 1),
            first_later: None,
            watermarks: WatermarkPair::START,
            observed: None,
            reached,
            records,
            held,
            changes,
            identities,
            withheld,
            versions,
            audit,
        }
    }

    fn is_deviation(&self) -> bool {
        self.probes.is_some() && self.declaration.history.is_some()
    }

    fn is_first_seen(&self) -> bool {
        self.declaration.remembers().is_some()
    }

    fn install(&self, RelaxedOperators { open, unscored, having }: RelaxedOperators, options: ScopeOptions) -> Probes {
        // Following windows that are still open costs more, so it is done only if the explanation can be about one.
        let lists_events = self.declaration.follows_pattern() || self.is_first_seen();
        let is_early = options.emit == Emit::Early || self.question.as_of.is_some() || lists_events;
        let is_early = is_early || self.declaration.windows.is_session();
        let emit = if is_early { Emit::Early } else { Emit::OnClose };
        let options = ScopeOptions { emit, onsets: Onsets::Unread, ..options };
        let probe = |operator| Probe::new(operator, options.clone());
        Probes {
            exact: probe(Arc::clone(&self.scope.operator)),
            open: probe(open),
            unscored: probe(unscored),
            having: probe(having),
            events: (lists_events || self.rolling_width().is_some()).then(|| probe(Arc::new(EventLister))),
        }
    }

    pub fn step(&mut self, mut tapped: Tapped, options: ScopeOptions, mut timeline: Timeline) {
        if let Some(relaxed) = self.relaxed.take() {
            self.probes = Some(self.install(relaxed, options));
        }
        let later = tapped.records.iter().map(|(original, _)| original.tick).find(|tick| *tick > self.last_tick);
        self.first_later = self.first_later.or(later);
        if timeline.ticks().start > self.last_tick {
            return;
        }
        tapped.records.retain(|(original, _)| original.tick <= self.last_tick);
        tapped.events.retain(|(tick, _)| *tick <= self.last_tick);
        self.observed = timeline.take_observed();
        self.note_records(&tapped, &timeline);
        for mark in tapped.marks.iter().filter(|mark| mark.tick <= self.last_tick) {
            let newest = self.reached.entry(mark.id).or_insert(MINUS_INFINITY);
            *newest = mark.newest.max(*newest);
        }
        let events: Vec<_> = tapped.events.iter().map(|(tick, packed)| (*tick, &packed[..])).collect();
        if let Some(probes) = &mut self.probes {
            probes.all().for_each(|probe| probe.feed(&events, &timeline));
            for version in probes.widest(&self.declaration).ahead.iter().filter(|version| version.number == 1) {
                self.identities.insert(correlation_id(&self.scope.name, &version.identity), version.identity.clone());
            }
        }
        let mut lines: Vec<_> = tapped.lines.iter().filter(|line| line.tick <= self.last_tick).collect();
        lines.sort_by_key(|line| (line.tick, line.stream != Stream::Audit));
        for line in lines {
            if line.stream == Stream::Audit && line.key == Some(self.scope.name.as_bytes()) {
                if let Some(Audit { action, figures, .. }) = line.read()
                    && figures.events != Some(0)
                {
                    self.audit.entry(name_of(action)).or_insert((0, self.plan.tick.clock_of(line.tick))).0 += 1;
                }
            } else if line.stream == Stream::Correlation(self.index as u32)
                && line.key == Some(self.question.entity.as_bytes())
            {
                self.note_version(line.text, line.tick, &timeline);
            }
        }
        let last = self.last_tick.min(timeline.ticks().end - 1);
        self.probes.iter_mut().flat_map(Probes::all).for_each(|probe| probe.reach(last));
        self.changes.retain(|change| change.tick > last);
        self.watermarks = timeline.at(last);
    }

    fn note_version(&mut self, text: &[u8], tick: Tick, timeline: &Timeline) {
        let record = serde_json::from_slice::<Box<RawValue>>(text).ok();
        let Some((record, current)) = record.zip(serde_json::from_slice::<Correlation>(text).ok()) else { return };
        self.probes.iter_mut().flat_map(Probes::all).for_each(|probe| probe.reach(tick));
        let (before, mut versions) = self.versions.remove(&current.id).unzip();
        let reasons = self.why_not(&current.id, Some(&current), timeline.at(tick));
        let causes = match reasons[..] {
            [WhyNot::Undecided { .. }] => vec![Cause::EndOfInput],
            [WhyNot::GivenUp { .. }] => vec![Cause::Governor],
            _ => self.causes(&current, before.as_ref(), tick, timeline),
        };
        let text = wording::version(&current, before.as_ref());
        let report = VersionReport { record, text, causes: described(causes), reasons: described(reasons) };
        versions.get_or_insert_default().push(report);
        self.versions.insert(current.id.clone(), (current, versions.unwrap_or_default()));
    }

    /// The times of the events that can share a window with the time that was asked for.
    fn around(&self) -> Range<Time> {
        let windows = &self.declaration.windows;
        // Nobody types the time of an event to the microsecond.
        let near = windows.are_instants().then_some(Duration::from_secs(1));
        match self.question.at.zip(windows.width().or(near)) {
            Some((at, _)) if windows.is_tumbling() => windows.late_before(at)..windows.first_end(at),
            Some((at, width)) => at - width.micros()..at + width.micros(),
            None => MINUS_INFINITY..INFINITY,
        }
    }

    /// Every window that the entity has or had, by id.
    fn windows(&mut self) -> HashMap<String, Range<Time>> {
        let (windows, subject) = (&self.declaration.windows, self.question.entity.as_str());
        let open = self.probes.iter().flat_map(|probes| probes.widest(&self.declaration).current.values());
        let mut found: BTreeMap<_, _> = open.map(|version| (version.identity.clone(), version.content.end)).collect();
        let within = windows.width().map_or(1, |width| width.micros());
        found.extend(self.attempts().chain(self.near_misses()).map(|it| (it.clone(), it.start + within)));
        for time in self.plainly_admitted().filter(|_| self.is_deviation()) {
            found.insert(Identity::new(subject.into(), windows.late_before(time)), windows.first_end(time));
        }
        let mut windows: HashMap<_, _> =
            self.versions.iter().map(|(id, (last, _))| (id.clone(), last.window.range())).collect();
        for (identity, end) in found {
            let id = correlation_id(&self.scope.name, &identity);
            if !self.versions.get(&id).is_some_and(|(last, _)| last.stands()) {
                windows.insert(id.clone(), identity.start..end);
            }
            self.identities.insert(id, identity);
        }
        windows
    }

    fn window_report(&mut self, id: String, window: Range<Time>) -> WindowReport {
        let (last, versions) = self.versions.remove(&id).unzip();
        WindowReport {
            start: Moment(window.start),
            end: Moment(window.end),
            stands: last.as_ref().is_some_and(Correlation::stands),
            versions: versions.unwrap_or_default(),
            reasons: described(self.why_not(&id, last.as_ref(), self.watermarks)),
            left_out: described(self.records.left_out(window)),
            id,
        }
    }

    pub fn finish(mut self, counts: &Counts, similar: Vec<String>) -> Explanation {
        let (at, limit) = (self.question.at, self.question.limit as usize);
        let mut windows: Vec<_> =
            self.windows().into_iter().filter(|(_, it)| at.is_none_or(|at| it.contains(&at))).collect();
        let place = |(id, window): &(String, Range<Time>)| {
            (window.start, self.identities.get(id).and_then(|it| it.first_event), id.clone())
        };
        windows.sort_by_cached_key(|window| (self.versions.contains_key(&window.0), place(window)));
        let windows_not_shown = windows.drain(..windows.len().saturating_sub(limit)).count();
        windows.sort_by_cached_key(place);

        let spanned = windows.iter().map(|(_, it)| it.clone()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let (records, records_not_shown) = self.records.shown(at.and(spanned).unwrap_or(self.around()), limit);
        let reasons = windows.is_empty().then(|| self.why_no_window(similar));
        let windows: Vec<_> = windows.into_iter().map(|(id, window)| self.window_report(id, window)).collect();
        Explanation {
            pipeline: self.plan.name.clone(),
            scope: self.scope.name.clone(),
            operator: self.written.operator.clone(),
            class: self.scope.class.clone(),
            entity: self.question.entity.clone(),
            windows_not_shown,
            reasons: described(reasons),
            records,
            records_not_shown,
            notes: self.notes(counts),
            live: self.live(&windows),
            windows,
        }
    }
}

fn described<T: std::fmt::Display>(facts: impl IntoIterator<Item = T>) -> Vec<Described<T>> {
    facts.into_iter().map(|fact| Described { text: fact.to_string(), fact }).collect()
}
