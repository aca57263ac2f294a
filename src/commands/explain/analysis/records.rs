//! What became of each record that names the entity.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::mem::discriminant;
use std::ops::Range;

use corrflow_dataflows::runtime::{PackedEvent, Sign, Timeline};
use corrflow_dataflows::{Duration, Event, Offset, Tick, Time};

use super::Analysis;
use crate::commands::explain::explanation::{Disposition, EventRef, LeftOut, Moment, RecordReport};
use crate::engine::{Objection, Screening, Tapped};
use crate::record::{
    Line, Origin, QuarantineReason, Shed, ShedItem, Stream, TooLate, Unresolved, event_id, name_of, round_up,
};

const MAX_RAW_CHARS: usize = 300;

/// The records that name the entity, in the order in which they were taken.
#[derive(Default)]
pub(super) struct Records(Vec<RecordReport>);

/// An event that the scope was fed, or lost.
pub(super) struct EventChange {
    pub tick: Tick,
    pub event: EventRef,
    pub disposition: Disposition,
    /// Whether it is a broadcast event or a row of a table.
    pub is_shared: bool,
}

impl Disposition {
    fn is_of_no_interest(&self) -> bool {
        matches!(self, Self::NoRole { null_fields, selections }
            if null_fields.is_empty() && selections.iter().all(Objection::is_of_log_source))
    }

    /// The fewer tests of a Sigma rule stand in a record's way, the likelier it is the one that was expected to match.
    fn objections(&self) -> usize {
        let Self::NoRole { selections, .. } = self else { return 0 };
        selections.iter().filter(|it| !it.is_of_log_source()).map(|it| if it.holds { 1 } else { it.tests.len() }).sum()
    }

    fn is_left_out(&self) -> bool {
        !matches!(self, Self::Admitted { .. } | Self::Update | Self::MovedHere { .. } | Self::NoChange)
    }
}

impl Records {
    /// The records within `times`, and those whose time could not be read.
    pub fn between(&self, times: Range<Time>) -> impl Iterator<Item = &RecordReport> {
        self.0.iter().filter(move |it| times.contains(&it.event.time.0) || it.event.time.0 == Time::MIN)
    }

    pub fn nearest(&self, time: Option<Time>) -> Option<&RecordReport> {
        self.0.iter().min_by_key(|it| it.event.time.0.abs_diff(time.unwrap_or(Time::MAX)))
    }

    /// Groups the records within `times` that did not count by what became of them.
    pub fn left_out(&self, times: Range<Time>) -> Vec<LeftOut> {
        let needs = |it: &RecordReport| {
            if let Disposition::Late { needs, .. } = &it.disposition { needs.parse::<Duration>().ok() } else { None }
        };
        let mut groups = Vec::<LeftOut>::new();
        for record in
            self.between(times.clone()).filter(|it| it.disposition.is_left_out() && times.contains(&it.event.time.0))
        {
            let kind = |disposition: &Disposition| (discriminant(disposition), disposition.is_of_no_interest());
            match groups.iter_mut().find(|group| kind(&group.example.disposition) == kind(&record.disposition)) {
                Some(group) if needs(record) > needs(&group.example) => {
                    *group = LeftOut { count: group.count + 1, example: record.clone() };
                }
                Some(group) => group.count += 1,
                None => groups.push(LeftOut { count: 1, example: record.clone() }),
            }
        }
        groups
    }

    /// At most `limit` records, and how many more there are. Those that did not count are preferred, and then the
    /// latest.
    pub fn shown(&self, times: Range<Time>, limit: usize) -> (Vec<RecordReport>, usize) {
        let mut records: Vec<_> = self.between(times).enumerate().collect();
        records.sort_by_key(|(index, RecordReport { disposition: it, .. })| {
            (it.is_left_out() && !it.is_of_no_interest(), Reverse(it.objections()), *index)
        });
        let hidden = records.len().saturating_sub(limit);
        let shown: BTreeMap<_, _> = records.drain(hidden..).collect();
        (shown.into_values().cloned().collect(), hidden)
    }
}

impl Analysis<'_> {
    pub fn event_ref(&self, event: &Event) -> EventRef {
        let (at, sources) = (event.position, &self.plan.sources);
        EventRef {
            source: sources[self.scope.inputs[usize::from(at.source)].source].name.clone(),
            id: event_id(event.id(), at.partition, Offset::of(at.offset)),
            time: Moment(at.time),
        }
    }

    /// The times of the events that the entity still has, and that play a role whatever their context.
    pub fn plainly_admitted(&self) -> impl Iterator<Item = Time> {
        self.held.iter().map(|position| position.time)
    }

    fn admitted(&self, event: &Event) -> Disposition {
        let roles = |is_deferred: bool| {
            let played = (0..self.scope.roles.len()).filter(|role| event.roles.contains(*role));
            let own = played.filter(|role| self.scope.sides.deferred.iter().any(|it| it.role == *role) == is_deferred);
            own.map(|role| self.scope.roles[role].name.clone()).collect()
        };
        match self.scope.inputs[usize::from(event.position.source)].usage.is_rows() {
            true => Disposition::Update,
            false => Disposition::Admitted { roles: roles(false), if_context: roles(true) },
        }
    }

    /// Joins the records of a step to the events and the `dlq` records that came of them.
    pub fn note_records(&mut self, tapped: &Tapped, timeline: &Timeline) {
        let (mut records, mut offered) = (Vec::new(), HashMap::new());
        let length = self.plan.tick;
        let record = |tick, event, (partition, Offset { offset, item }), disposition, raw| {
            let taken_at = Moment(length.clock_of(tick));
            RecordReport { event, partition, offset, item, taken_at, disposition, raw }
        };
        for (original, screening) in &tapped.records {
            let source = &self.plan.sources[original.log.source as usize].name;
            let place = (original.partition, Offset::of(original.offset));
            let disposition = match screening {
                Screening::Quarantined(reason, message) => Disposition::Quarantined {
                    reason: reason.name().to_owned(),
                    message: message.clone().filter(|_| *reason != QuarantineReason::FutureTime),
                },
                Screening::Duplicate => Disposition::Duplicate,
                Screening::NoRole(fields, selections) => {
                    Disposition::NoRole { null_fields: fields.clone(), selections: selections.clone() }
                }
                Screening::Offered => {
                    offered.insert((original.tick, source.clone(), place), records.len());
                    Disposition::NoChange
                }
            };
            let id = event_id(original.id.as_deref(), place.0, place.1);
            let raw = String::from_utf8_lossy(&original.text).chars().take(MAX_RAW_CHARS).collect();
            let event = EventRef { source: source.clone(), id, time: Moment(original.time) };
            records.push(record(original.tick, event, place, disposition, Some(raw)));
        }
        let moves: HashMap<_, _> = tapped.moves.iter().map(|(tick, at, other)| ((*tick, *at), other)).collect();
        for (tick, packed) in tapped.events.iter().flat_map(|(tick, all)| PackedEvent::all(all).map(|it| (*tick, it))) {
            let (at, event, usual) =
                (packed.position(), self.event_ref(&packed.unpack()), self.admitted(&packed.unpack()));
            let (place, is_shared) = ((at.partition, Offset::of(at.offset)), self.scope.sides.is_everywhere(at.source));
            match (packed.sign(), &usual) {
                (Sign::Add, Disposition::Admitted { roles, .. }) if !is_shared && !roles.is_empty() => {
                    self.held.insert(at)
                }
                _ => self.held.remove(&at),
            };
            let disposition = match (packed.sign(), moves.get(&(tick, at))) {
                (Sign::Add, None) => usual,
                (Sign::Add, Some(other)) => Disposition::MovedHere { from: other.to_string() },
                (Sign::Withdraw, None) => Disposition::Withdrawn,
                (Sign::Withdraw, Some(other)) => Disposition::MovedAway { to: other.to_string() },
            };
            self.changes.push(EventChange { tick, event: event.clone(), disposition: disposition.clone(), is_shared });
            let known = offered.get(&(tick, event.source.clone(), place)).filter(|_| packed.sign() == Sign::Add);
            match known.map(|index| &mut records[*index]) {
                _ if is_shared => {}
                Some(RecordReport { disposition: Disposition::Admitted { .. }, .. }) => {}
                Some(known) => (known.disposition, known.raw) = (disposition, None),
                None => records.push(record(tick, event, place, disposition, None)),
            }
        }
        for line in tapped.lines.iter() {
            if line.tick > self.last_tick || line.stream != Stream::Shed && offered.is_empty() {
                continue;
            }
            let Some((event, place, disposition, is_own)) = self.set_aside(&line, timeline) else { continue };
            if is_own {
                records.push(record(line.tick, event.clone(), place, disposition.clone(), None));
                self.changes.push(EventChange { tick: line.tick, event, disposition, is_shared: false });
            } else if let Some(index) = offered.get(&(line.tick, event.source, place)) {
                records[*index].disposition = disposition;
            }
        }
        records.sort_by_key(|record| record.taken_at);
        self.records.0.extend(records);
        self.changes.sort_by_key(|change| change.tick);
    }

    /// The event that a `dlq` record of this scope is about, its place, its disposition and whether the record names
    /// the entity. A correlation of the entity that was withheld is only noted.
    fn set_aside(
        &mut self,
        line: &Line<'_>,
        timeline: &Timeline,
    ) -> Option<(EventRef, (u32, Offset), Disposition, bool)> {
        let (scope, origin, id, time, disposition, entity) = match line.stream {
            Stream::Late => {
                let TooLate { scope, origin, id, time, replaces_time, .. } = line.read()?;
                let watermark = timeline.settled.at(line.tick - 1);
                let end = self.declaration.windows.first_end(replaces_time.unwrap_or(time).0);
                let needs = Duration::from_micros(watermark.saturating_sub(end).saturating_add(1));
                let needs = Duration::from_micros(round_up(needs.micros())).to_string();
                (scope, origin, id, time, Disposition::Late { watermark: Moment(watermark), needs }, None)
            }
            Stream::Resolution => {
                let Unresolved { scope, origin, id, time, reason, .. } = line.read()?;
                (scope?, origin, id?, time?, Disposition::Unresolved { reason }, None)
            }
            Stream::Shed => {
                let Shed { scope, reason, item, .. } = line.read()?;
                match item {
                    ShedItem::Event { source, id, partition, offset, item, time, entity } => {
                        let origin = Origin { source, partition, offset, item };
                        (scope, origin, id, time, Disposition::Shed { reason: name_of(reason) }, entity)
                    }
                    ShedItem::Correlation { correlation, entity, .. } => {
                        let is_own = scope == self.scope.name && entity == self.question.entity;
                        self.withheld.extend(is_own.then(|| (correlation, name_of(reason))));
                        return None;
                    }
                    ShedItem::Offsets { .. } => return None,
                }
            }
            _ => return None,
        };
        let (place, is_own) = ((origin.partition, origin.place()), entity.as_ref() == Some(&self.question.entity));
        let event = EventRef { source: origin.source, id, time: Moment(time.0) };
        (scope == self.scope.name).then_some((event, place, disposition, is_own))
    }
}
