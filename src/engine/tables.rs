//! The reference tables on one worker. Each record of a table is decoded once for each form, admitted for every scope
//! that uses it, and sent to every worker once for each *holder* of its rows.

use std::collections::HashMap;
use std::rc::Rc;

use corrflow_dataflows::runtime::{ScopeSet, SharedTable, Sign, TimeBounds, Timeline, VisitRow};
use corrflow_dataflows::{Duration, Key, Position, Tick, Time};

use super::admit::{Admission, Arrival};
use super::context::Lateness;
use super::exchange::{self, EventHeader, Events};
use super::input::{Match, Slice, Target};
use super::table_uses::UseState;
use crate::plan::{Plan, ScopeIndex, TableUse};
use crate::record::{Original, SetAside};

/// Uses of one form that hold their rows together, or a single use whose scope holds its own.
pub(super) struct Holder {
    /// Each with its position among the sources.
    uses: Vec<(usize, TableUse)>,
    /// The scope and the input for which the rows of this form are decoded.
    decoded_for: (u32, u8),
    lane: usize,
    /// The shared rows, and the name under which they are stored.
    pub store: Option<(Key, SharedTable)>,
}

/// The rows of a holder, for comparing them with a table's files.
pub(crate) struct HeldRows<'a> {
    /// The first use of their form, by its position among the sources.
    pub form: usize,
    pub ttl: Option<Duration>,
    /// Events before this time can no longer change in any scope, so they need no updates.
    pub late_before: Time,
    holder: &'a Holder,
    scopes: &'a ScopeSet,
}

pub(super) struct Tables {
    pub holders: Vec<Holder>,
    /// By source: the holders that it reads for.
    by_reader: Vec<Vec<usize>>,
    /// Each store has a lane, after those of the plan. This is the number of all lanes.
    pub lanes: usize,
}

impl Tables {
    /// The scope that is `tapped` holds its own rows, since the tap copies them from its lane.
    pub fn new(
        plan: &Plan,
        uses: &[UseState],
        tapped: Option<ScopeIndex>,
        lateness: &[Lateness],
        scopes: &mut ScopeSet,
    ) -> Self {
        let mut tables = Self { holders: Vec::new(), by_reader: vec![Vec::new(); uses.len()], lanes: plan.lanes() };
        let mut by_store = HashMap::new();
        for (source, UseState { reader, store }) in uses.iter().enumerate() {
            let Some(own) = &plan.sources[source].table_use else { continue };
            let (store, next) = (store.as_ref().filter(|_| tapped != Some(own.scope)), tables.holders.len());
            let index = store.map_or(next, |name| *by_store.entry(name).or_insert(next));
            if index == next {
                let store = store.map(|name| (name.clone(), SharedTable::new(&lateness[own.scope].options, own.ttl)));
                let lane = if store.is_some() { tables.lanes } else { own.scope };
                let first = plan.sources[own.first_alike].table_use.as_ref().unwrap_or(own);
                tables.lanes += usize::from(store.is_some());
                tables.by_reader[*reader].push(index);
                let decoded_for = (first.scope as u32, first.place);
                tables.holders.push(Holder { uses: Vec::new(), decoded_for, lane, store });
            }
            let holder = &mut tables.holders[index];
            holder.store.iter().for_each(|(_, rows)| scopes[own.scope].share_table(own.place, rows.clone()));
            holder.uses.push((source, own.clone()));
        }
        tables
    }

    /// What the holders that `reader` reads for have. `late_before` gives that of a scope.
    pub fn held<'a>(
        &'a self,
        reader: usize,
        scopes: &'a ScopeSet,
        late_before: impl Fn(ScopeIndex) -> Time,
    ) -> Vec<HeldRows<'a>> {
        let held = |index: &usize| {
            let holder = &self.holders[*index];
            let late_before = holder.uses.iter().map(|(_, it)| late_before(it.scope)).min()?;
            let (_, TableUse { first_alike, ttl, .. }) = holder.uses.first()?;
            Some(HeldRows { form: *first_alike, ttl: *ttl, late_before, holder, scopes })
        };
        self.by_reader[reader].iter().filter_map(held).collect()
    }

    /// Passes a slice of a table through the admission of every use that it is read for.
    #[inline(never)]
    pub fn route(&self, slice: &Slice, admission: &mut Admission<'_>) {
        let reader = slice.id.source as usize;
        self.by_reader[reader].iter().for_each(|holder| self.holders[*holder].route(slice, admission));
        let counts = &mut admission.output.counts.sources[reader];
        if let unstamped @ [first, ..] = slice.unstamped() {
            let place = (slice.id.partition, slice.block.records()[*first].offset);
            counts.missing_arrivals.note(unstamped.len(), place, slice.block.text(*first));
        }
        counts.note_block(&slice.block.decoded.unseen, 0);
    }

    /// Gives the shared tables their updates, before any of their scopes is fed.
    pub fn feed(&self, events: &[Vec<Events>], timelines: &[Rc<Timeline>], scopes: &mut ScopeSet) {
        for holder in &self.holders {
            let Some((_, rows)) = &holder.store else { continue };
            let (parts, ticks) = (exchange::by_tick(events, holder.lane), timelines[holder.uses[0].1.scope].ticks());
            // As for events, the updates of a later tick belong to the first that the next round ends.
            let tick_of = |part: &(Tick, &[u8])| part.0.clamp(ticks.start, ticks.end);
            for batch in parts.chunk_by(|one, next| tick_of(one) == tick_of(next)) {
                let (tick, packed) = (tick_of(&batch[0]), batch.iter().map(|(_, packed)| *packed));
                if let Some(bounds) = holder.bounds(scopes, |scope| timelines[scope].settled.at(tick - 1)) {
                    rows.update(tick, packed, bounds);
                }
            }
            if !parts.is_empty() {
                holder.wake(scopes);
            }
        }
    }

    /// Call this when all scopes have been fed.
    pub fn end_step(&self, timelines: &[Rc<Timeline>], scopes: &mut ScopeSet) {
        for holder in &self.holders {
            let Some((_, rows)) = &holder.store else { continue };
            let bytes = rows.bytes();
            rows.end_round(|| holder.bounds(scopes, |scope| timelines[scope].settled.last()));
            // The table is part of the size of each scope, which a resting one does not measure again.
            if rows.bytes() != bytes {
                holder.wake(scopes);
            }
        }
    }
}

impl Holder {
    fn bounds(&self, scopes: &ScopeSet, settled: impl Fn(ScopeIndex) -> Time) -> Option<TimeBounds> {
        self.uses.iter().map(|(_, it)| scopes[it.scope].time_bounds(settled(it.scope))).reduce(TimeBounds::and)
    }

    fn wake(&self, scopes: &mut ScopeSet) {
        self.uses.iter().for_each(|(_, it)| scopes.wake(it.scope));
    }

    fn route(&self, slice: &Slice, admission: &mut Admission<'_>) {
        let (context, plan, block) = (admission.context, admission.context.plan, &slice.block);
        let source = &plan.sources[slice.id.source as usize];
        let late_before = self.uses.iter().map(|(_, it)| context.late_before(it.scope, slice.tick));
        let late_before = (!source.time.is_empty()).then(|| late_before.max()).flatten();
        let original_for = |source: usize, index: usize| Original { source: source as u32, ..slice.original(index) };
        let (mut read, mut updates) = (0, 0);
        for (index, record) in slice.records() {
            if let Some(reason) = record.quarantine(record.arrival_or(slice.clock), source.max_future.micros()) {
                for (source, _) in &self.uses {
                    admission.output.counts.sources[*source].quarantined[reason as usize] += 1;
                    let original = &original_for(*source, index);
                    SetAside { plan, original }.quarantined(reason, block.error(index), &mut admission.output.lines);
                }
                read += 1;
                continue;
            }
            let matches = block.matches(record);
            let found = matches.iter().find(|it| (it.scope, it.source) == self.decoded_for);
            // An edit of a table's file has rows of its own for each form.
            read += u64::from(found.is_some() || matches.is_empty());
            let Some(found) = found else { continue };
            let (body, partition) = (block.bytes(&found.body), block.first_partition(index, slice.id.partition));
            let number = if self.store.is_some() { SharedTable::SOURCE } else { self.uses[0].1.place };
            let position =
                Position { time: record.time, source: number, tie: block.tie(index), partition, offset: record.offset };
            if found.target == Target::Null || late_before.is_some_and(|time| record.time < time) {
                for (source, TableUse { scope, place, .. }) in &self.uses {
                    let found = &Match { scope: *scope as u32, source: *place, ..found.clone() };
                    let arrival = Arrival { tick: slice.tick, found, position, body, owner_shard: 0 };
                    if let Some(refusal) = admission.refusal(arrival) {
                        admission.set_aside(refusal, found, &original_for(*source, index));
                    }
                }
            }
            // A late update is reported, but still applies to the windows that are not final.
            if found.target != Target::Null {
                let header =
                    EventHeader { tick: slice.tick, lane: self.lane, sign: Sign::Add, position, roles: found.roles };
                admission.send(admission.input(found), header, body);
                updates += 1;
            }
        }
        let counts = &mut admission.output.counts;
        for (source, own) in &self.uses {
            counts.sources[*source].read += read;
            counts.sources[*source].read_for_it += if *source == slice.id.source as usize { 0 } else { read };
            if updates > 0 {
                counts.scopes[own.scope].updates += updates;
            }
        }
    }
}

impl HeldRows<'_> {
    /// The one among a record's `matches` that is for these rows.
    pub fn own<'m>(&self, matches: &'m [Match]) -> Option<&'m Match> {
        matches.iter().find(|it| (it.scope, it.source) == self.holder.decoded_for)
    }

    /// Visits each key, with its retained updates in order.
    pub fn each_row(&self, visit: VisitRow<'_>) {
        match (&self.holder.store, &self.holder.uses[0].1) {
            (Some((_, rows)), _) => rows.each_row(visit),
            (None, own) => self.scopes[own.scope].each_row(own.place, visit),
        }
    }
}
