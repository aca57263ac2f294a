//! What became of each record that names the entity.

use std::collections::{BTreeMap, HashMap};
use std::mem::discriminant;
use std::ops::Range;

use corrflow_dataflows::runtime::{PackedEvent, Sign, Timeline};
use corrflow_dataflows::{Duration, Event, Offset, Tick, Time};
use serde::Deserialize;

use super::facts::{Fate, LeftOut, Mention, Moment, Record};
use super::inquiry::{Inquiry, time_of};
use crate::engine::{Screening, Tapped};
use crate::record::{Reason, Stream, round_up};

const MAX_RAW_CHARS: usize = 300;

/// Each with its tick, in their order.
#[derive(Default)]
pub(super) struct Records(pub Vec<(Tick, Record)>);

/// An event that the scope was fed, or lost.
pub(super) struct Change {
    pub tick: Tick,
    pub event: Mention,
    pub fate: Fate,
    /// Whether it is a broadcast event or a row of a table.
    pub is_shared: bool,
}

/// The fields that the `dlq` outputs have in common.
#[derive(Deserialize)]
struct SetAside {
    scope: String,
    source: Option<String>,
    partition: Option<u32>,
    offset: Option<u64>,
    item: Option<u16>,
    id: Option<String>,
    time: Option<String>,
    replaces_time: Option<String>,
    entity: Option<String>,
    correlation: Option<String>,
    #[serde(default)]
    reason: String,
}

impl Fate {
    fn is_of_no_interest(&self) -> bool {
        matches!(self, Self::NoRole { null_fields } if null_fields.is_empty())
    }

    fn is_left_out(&self) -> bool {
        !matches!(self, Self::Admitted { .. } | Self::Update | Self::MovedHere { .. } | Self::NoChange)
    }
}

impl Records {
    /// A record whose time cannot be read may be of any.
    pub fn between(&self, times: Range<Time>) -> impl Iterator<Item = &Record> {
        let records = self.0.iter().map(|(_, record)| record);
        records.filter(move |it| times.contains(&it.event.time.0) || it.event.time.0 == Time::MIN)
    }

    pub fn nearest(&self, time: Option<Time>) -> Option<&Record> {
        self.0.iter().map(|(_, record)| record).min_by_key(|it| it.event.time.0.abs_diff(time.unwrap_or(Time::MAX)))
    }

    pub fn left_out(&self, times: Range<Time>) -> Vec<LeftOut> {
        let needs =
            |it: &Record| if let Fate::Late { needs, .. } = &it.fate { needs.parse::<Duration>().ok() } else { None };
        let mut groups = Vec::<LeftOut>::new();
        for record in self.between(times.clone()).filter(|it| it.fate.is_left_out() && times.contains(&it.event.time.0))
        {
            let kind = |fate: &Fate| (discriminant(fate), fate.is_of_no_interest());
            match groups.iter_mut().find(|group| kind(&group.example.fate) == kind(&record.fate)) {
                Some(group) if needs(record) > needs(&group.example) => {
                    *group = LeftOut { count: group.count + 1, example: record.clone() };
                }
                Some(group) => group.count += 1,
                None => groups.push(LeftOut { count: 1, example: record.clone() }),
            }
        }
        groups
    }

    /// The last `limit` of those that did not count, then of the others; and how many more there are.
    pub fn shown(&self, times: Range<Time>, limit: usize) -> (Vec<Record>, usize) {
        let mut records: Vec<_> = self.between(times).enumerate().collect();
        records.sort_by_key(|(index, it)| (it.fate.is_left_out() && !it.fate.is_of_no_interest(), *index));
        let hidden = records.len().saturating_sub(limit);
        let shown: BTreeMap<_, _> = records.drain(hidden..).collect();
        (shown.into_values().cloned().collect(), hidden)
    }
}

impl Inquiry<'_> {
    pub fn mention(&self, event: &Event) -> Mention {
        let (at, sources) = (event.position, &self.plan.sources);
        Mention {
            source: sources[self.scope.inputs[usize::from(at.source)].source].name.clone(),
            id: event.id().map_or_else(|| format!("{}:{}", at.partition, Offset::of(at.offset)), str::to_owned),
            time: Moment(at.time),
        }
    }

    /// The times of the events that the entity still has, and that play a role whatever their context.
    pub fn plainly_admitted(&self) -> impl Iterator<Item = Time> {
        self.held.iter().map(|position| position.time)
    }

    fn admitted(&self, event: &Event) -> Fate {
        let roles = |is_deferred: bool| {
            let played = (0..self.scope.roles.len()).filter(|role| event.roles.contains(*role));
            let own = played.filter(|role| self.scope.sides.deferred.iter().any(|it| it.role == *role) == is_deferred);
            own.map(|role| self.scope.roles[role].name.clone()).collect()
        };
        match self.scope.inputs[usize::from(event.position.source)].usage.is_rows() {
            true => Fate::Update,
            false => Fate::Admitted { roles: roles(false), if_context: roles(true) },
        }
    }

    /// Joins the records of a step to the events and the `dlq` records that came of them.
    pub fn note_records(&mut self, tapped: &Tapped, timeline: &Timeline) {
        let (mut records, mut offered) = (Vec::new(), HashMap::new());
        let record = |tick, event, (partition, Offset { offset, item }), fate, raw| {
            (
                tick,
                Record { event, partition, offset, item, taken_at: Moment(self.plan.tick.clock_of(tick)), fate, raw },
            )
        };
        for (original, screening) in &tapped.records {
            let (source, place) = (
                &self.plan.sources[original.log.source as usize].name,
                (original.partition, Offset::of(original.offset)),
            );
            let fate = match screening {
                Screening::Quarantined(reason, message) => Fate::Quarantined {
                    reason: reason.name().to_owned(),
                    message: message.clone().filter(|_| *reason != Reason::FutureTime),
                },
                Screening::Duplicate => Fate::Duplicate,
                Screening::NoRole(fields) => Fate::NoRole { null_fields: fields.clone() },
                Screening::Offered => {
                    offered.insert((original.tick, source.clone(), place), records.len());
                    Fate::NoChange
                }
            };
            let id = original.id.as_deref().map_or_else(|| format!("{}:{}", place.0, place.1), str::to_owned);
            let raw = String::from_utf8_lossy(&original.text).chars().take(MAX_RAW_CHARS).collect();
            let event = Mention { source: source.clone(), id, time: Moment(original.time) };
            records.push(record(original.tick, event, place, fate, Some(raw)));
        }
        let moves: HashMap<_, _> = tapped.moves.iter().map(|(tick, at, other)| ((*tick, *at), other)).collect();
        for (tick, packed) in tapped.events.iter().flat_map(|(tick, all)| PackedEvent::all(all).map(|it| (*tick, it))) {
            let (at, event, usual) =
                (packed.position(), self.mention(&packed.unpack()), self.admitted(&packed.unpack()));
            let (place, is_shared) = ((at.partition, Offset::of(at.offset)), self.scope.sides.is_everywhere(at.source));
            match (packed.sign(), &usual) {
                (Sign::Add, Fate::Admitted { roles, .. }) if !is_shared && !roles.is_empty() => self.held.insert(at),
                _ => self.held.remove(&at),
            };
            let fate = match (packed.sign(), moves.get(&(tick, at))) {
                (Sign::Add, None) => usual,
                (Sign::Add, Some(other)) => Fate::MovedHere { from: other.to_string() },
                (Sign::Withdraw, None) => Fate::Withdrawn,
                (Sign::Withdraw, Some(other)) => Fate::MovedAway { to: other.to_string() },
            };
            self.changes.push(Change { tick, event: event.clone(), fate: fate.clone(), is_shared });
            let known = offered.get(&(tick, event.source.clone(), place)).filter(|_| packed.sign() == Sign::Add);
            match known.map(|index| &mut records[*index].1) {
                _ if is_shared => {}
                Some(Record { fate: Fate::Admitted { .. }, .. }) => {}
                Some(known) => (known.fate, known.raw) = (fate, None),
                None => records.push(record(tick, event, place, fate, None)),
            }
        }
        for line in tapped.lines.iter().filter(|line| line.tick <= self.last_tick) {
            let is_of_use = line.stream == Stream::Shed
                || matches!(line.stream, Stream::Late | Stream::Resolution) && !offered.is_empty();
            let read = is_of_use.then(|| serde_json::from_slice::<SetAside>(line.text).ok()).flatten();
            let Some(aside) = read.filter(|aside| aside.scope == self.scope.name) else { continue };
            let is_own = aside.entity.as_ref() == Some(&self.asked.entity);
            self.withheld.extend(aside.correlation.filter(|_| is_own).map(|id| (id, aside.reason.clone())));
            let offset = aside.offset.map(|offset| Offset { offset, item: aside.item });
            let Some(((source, place), time)) = aside.source.zip(aside.partition.zip(offset)).zip(aside.time) else {
                continue;
            };
            let fate = match line.stream {
                Stream::Late => {
                    let (watermark, time) =
                        (timeline.settled.at(line.tick - 1), aside.replaces_time.as_ref().unwrap_or(&time));
                    let needs =
                        watermark.saturating_sub(self.declaration.windows.first_end(time_of(time))).saturating_add(1);
                    let needs = Duration::from_micros(round_up(Duration::from_micros(needs).micros()));
                    Fate::Late { watermark: Moment(watermark), needs: needs.to_string() }
                }
                Stream::Shed => Fate::Shed { reason: aside.reason },
                _ => Fate::Unresolved { reason: aside.reason },
            };
            if is_own {
                let event = Mention { source, id: aside.id.unwrap_or_default(), time: Moment(time_of(&time)) };
                self.changes.push(Change {
                    tick: line.tick,
                    event: event.clone(),
                    fate: fate.clone(),
                    is_shared: false,
                });
                records.push(record(line.tick, event, place, fate, None));
            } else if let Some(index) = offered.get(&(line.tick, source, place)) {
                records[*index].1.fate = fate;
            }
        }
        records.sort_by_key(|(tick, _)| *tick);
        self.records.0.extend(records);
        self.changes.sort_by_key(|change| change.tick);
    }
}
