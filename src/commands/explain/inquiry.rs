//! Follows a replay step by step, and keeps what concerns the entity.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use corrflow_dataflows::runtime::{Emit, PartitionId, ScopeOptions, Timeline, WatermarkPair};
use corrflow_dataflows::{Declaration, INFINITY, Identity, MINUS_INFINITY, Position, Tick, Time};
use serde_json::value::RawValue;

use super::attempts::Echo;
use super::facts::{Case, Cause, Explanation, Moment, Reason, Said, Version};
use super::probe::Probe;
use super::records::{Change, Records};
use super::{Question, wording};
use crate::config::{Lenient, Written};
use crate::engine::Tapped;
use crate::plan::{Plan, Scope};
use crate::record::{Audit, Correlation, Counts, Stream, correlation_id, name_of};

pub(super) struct Probes {
    /// The scope's own operator, which the governor and the end of the input leave alone.
    pub exact: Probe,
    pub open: Probe,
    pub unscored: Probe,
    pub having: Probe,
    /// For a sequence.
    pub echo: Option<Probe>,
}

impl Probes {
    /// The place of `open` in [`Self::all`].
    const OPEN: usize = 1;

    fn all(&mut self) -> impl Iterator<Item = &mut Probe> {
        [&mut self.exact, &mut self.open, &mut self.unscored, &mut self.having].into_iter().chain(&mut self.echo)
    }
}

pub(super) struct Inquiry<'a> {
    pub plan: &'a Plan,
    pub scope: &'a Scope,
    pub index: usize,
    pub asked: &'a Question,
    pub written: &'a Written,
    pub declaration: Declaration,
    /// Becomes the probes at the first step.
    lenient: Option<Lenient>,
    pub probes: Option<Probes>,
    /// Later ticks are ignored.
    pub last_tick: Tick,
    /// The first of those with a record of the entity.
    pub first_later: Option<Tick>,
    pub watermarks: WatermarkPair,
    /// The clock up to which the input proves an absence, once it has ended.
    pub observed: Option<Time>,
    /// The newest time in each partition.
    pub reached: BTreeMap<PartitionId, Time>,
    pub records: Records,
    /// The events that the entity still has, and that play a role whatever their context.
    pub held: BTreeSet<Position>,
    /// Of the ticks that have yet to be looked at, in order.
    pub changes: Vec<Change>,
    /// By a correlation's id.
    pub identities: HashMap<String, Identity>,
    /// By id: why the scope withheld it.
    pub withheld: HashMap<String, String>,
    /// By id: the last version, and all so far.
    versions: HashMap<String, (Correlation, Vec<Version>)>,
    /// How often the governor took each action on the scope, and when it first did.
    pub audit: BTreeMap<String, (u64, Time)>,
}

impl<'a> Inquiry<'a> {
    pub fn new(
        plan: &'a Plan,
        index: usize,
        asked: &'a Question,
        written: &'a Written,
        lenient: Option<Lenient>,
    ) -> Self {
        let scope = &plan.scopes[index];
        let (reached, records, held, changes, identities, withheld, versions, audit) = Default::default();
        Self {
            plan,
            scope,
            index,
            asked,
            written,
            declaration: scope.operator.declaration(),
            lenient,
            probes: None,
            last_tick: asked.as_of.map_or(Tick::MAX, |clock| plan.tick.tick_of(clock) - 1),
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

    pub fn is_deviation(&self) -> bool {
        self.probes.is_some() && self.declaration.history.is_some()
    }

    fn install(&self, Lenient { open, unscored, having }: Lenient, rules: ScopeOptions) -> Probes {
        // Open windows cost more to follow, and count only where one may be asked about.
        let is_early = rules.emit == Emit::Early || self.asked.as_of.is_some() || self.declaration.follows_pattern();
        let is_early = is_early || self.declaration.windows.is_session();
        let rules = ScopeOptions { emit: if is_early { Emit::Early } else { Emit::OnClose }, ..rules };
        let probe = |operator| Probe::new(operator, rules.clone());
        Probes {
            exact: probe(Arc::clone(&self.scope.operator)),
            open: probe(open),
            unscored: probe(unscored),
            having: probe(having),
            echo: self.declaration.follows_pattern().then(|| probe(Arc::new(Echo))),
        }
    }

    pub fn step(&mut self, mut tapped: Tapped, rules: ScopeOptions, mut timeline: Timeline) {
        if let Some(lenient) = self.lenient.take() {
            self.probes = Some(self.install(lenient, rules));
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
        for (index, probe) in self.probes.iter_mut().flat_map(Probes::all).enumerate() {
            // All that the others find, the open one does.
            for version in probe.feed(&events, &timeline).filter(|version| index == Probes::OPEN && version.number == 1)
            {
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
                && line.key == Some(self.asked.entity.as_bytes())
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
        let Some((record, told)) = record.zip(serde_json::from_slice::<Correlation>(text).ok()) else { return };
        self.probes.iter_mut().flat_map(Probes::all).for_each(|probe| probe.reach(tick));
        let (before, mut versions) = self.versions.remove(&told.id).unzip();
        let reasons = match &told.replaced_by {
            _ if told.stands() => Vec::new(),
            Some(by) => vec![Reason::Absorbed { by: by.clone() }],
            None => self.reasons(&told.id, timeline.at(tick)),
        };
        let causes = match reasons[..] {
            [Reason::Undecided { .. }] => vec![Cause::EndOfInput],
            [Reason::GivenUp { .. }] => vec![Cause::Governor],
            _ => self.causes(&told, before.as_ref(), tick, timeline),
        };
        let text = wording::version(&told, before.as_ref());
        versions.get_or_insert_default().push(Version { record, text, causes: said(causes), reasons: said(reasons) });
        self.versions.insert(told.id.clone(), (told, versions.unwrap_or_default()));
    }

    /// The times of the events that can share a window with the time that was asked for.
    pub fn around(&self) -> Range<Time> {
        let windows = &self.declaration.windows;
        match self.asked.at.zip(windows.width()) {
            Some((at, _)) if windows.is_tumbling() => windows.late_before(at)..windows.first_end(at),
            Some((at, width)) => at - width.micros()..at + width.micros(),
            None => MINUS_INFINITY..INFINITY,
        }
    }

    /// Every window that the entity has or had, by id.
    fn windows(&mut self) -> HashMap<String, Range<Time>> {
        let (windows, subject) = (&self.declaration.windows, self.asked.entity.as_str());
        let open = self.probes.iter().flat_map(|probes| probes.open.standing.values());
        let mut found: BTreeMap<_, _> = open.map(|version| (version.identity.clone(), version.content.end)).collect();
        let within = windows.width().unwrap_or_default().micros();
        found.extend(self.attempts().map(|attempt| (attempt.clone(), attempt.start + within)));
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

    fn case(&mut self, id: String, window: Range<Time>) -> Case {
        let (last, versions) = self.versions.remove(&id).unzip();
        let stands = last.as_ref().is_some_and(Correlation::stands);
        let reasons = match last.and_then(|last| last.replaced_by) {
            _ if stands => Vec::new(),
            Some(by) => vec![Reason::Absorbed { by }],
            None => self.reasons(&id, self.watermarks),
        };
        Case {
            start: Moment(window.start),
            end: Moment(window.end),
            stands,
            versions: versions.unwrap_or_default(),
            reasons: said(reasons),
            left_out: said(self.records.left_out(window)),
            id,
        }
    }

    pub fn finish(mut self, counts: &Counts, similar: Vec<String>) -> Explanation {
        let (at, limit) = (self.asked.at, self.asked.limit as usize);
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
        let windows: Vec<_> = windows.into_iter().map(|(id, window)| self.case(id, window)).collect();
        Explanation {
            pipeline: self.plan.name.clone(),
            scope: self.scope.name.clone(),
            operator: self.written.operator.clone(),
            class: self.scope.class.clone(),
            entity: self.asked.entity.clone(),
            windows_not_shown,
            reasons: said(reasons),
            records,
            records_not_shown,
            notes: self.notes(counts),
            live: self.live(&windows),
            windows,
        }
    }
}

fn said<T: std::fmt::Display>(facts: impl IntoIterator<Item = T>) -> Vec<Said<T>> {
    facts.into_iter().map(Said::from).collect()
}
