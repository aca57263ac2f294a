//! What the governor asks of a running scope at the start of a tick: its size, to limit its output, and to shed events.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ScopeFlow;
use crate::event::{Event, Key, Sign, Tick, Time, push_event, push_text};
use crate::module::Tally;
use crate::runtime::revise::{OutputLimits, Withheld};
use crate::runtime::shard::key_hash;
use crate::runtime::state::{RECORD_OVERHEAD, Usage, event_bytes};

/// A withdrawal rebuilds its whole session, so sessions with more events than this are never shed.
const LARGEST_SESSION: u32 = 1024;

/// The order in which a scope over its budget sheds events: first those that are furthest from completing a
/// correlation, then the oldest. It depends only on the entity's events, so all workers can agree on where to cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShedRank {
    /// Minus the number of events that a correlation still needs.
    nearness: i64,
    /// The start of its slice.
    age: Time,
    /// Divides a slice, so that no more is shed than is needed.
    entity_hash: u8,
}

impl ScopeFlow {
    /// This worker's share of the state: the bytes of its events, and everything else but event ids. The first can be
    /// negative on one worker.
    pub fn usage(&self) -> (i64, Usage) {
        (self.meter.bytes(), self.usage_beside_events())
    }

    pub(super) fn usage_beside_events(&self) -> Usage {
        let (usage, [context, tables]) = (self.windower.usage(), self.lookups.as_ref().map_or([0; 2], |it| it.bytes()));
        Usage { context, broadcast: usage.broadcast + tables, ..usage }
    }

    /// A bound on how much its state can grow with `records` more records, not counting their text.
    pub fn most_growth(&self, records: u64) -> u64 {
        records * RECORD_OVERHEAD + (records + self.most_events()) * self.folded_bytes
    }

    /// A bound on the number of events in its windower.
    pub(super) fn most_events(&self) -> u64 {
        (self.meter.bytes().unsigned_abs() + self.copies.bytes().unsigned_abs()) / RECORD_OVERHEAD
    }

    /// What holds back its output.
    pub fn output_limits(&self) -> &OutputLimits {
        self.revise.limits()
    }

    /// Holds back its output from the next tick on.
    pub fn limit_output(&mut self, limits: OutputLimits) {
        self.revise.limit_output(limits);
    }

    /// The correlations that the limits have kept from being emitted, since the last call.
    pub fn take_withheld(&mut self) -> Vec<Withheld> {
        std::mem::take(&mut self.revise.withheld)
    }

    /// The bytes of this worker's events at each rank. `watermark` is that of the last tick.
    pub fn sizes_by_rank(&mut self, watermark: Time) -> BTreeMap<ShedRank, u64> {
        let mut sizes = BTreeMap::new();
        self.rank(watermark, |_, event, rank| *sizes.entry(rank).or_default() += event_bytes(event.cells.len()));
        sizes
    }

    /// This worker's events that rank no higher than `cut`.
    pub fn events_up_to(&mut self, watermark: Time, cut: ShedRank) -> Vec<(Key, Event)> {
        let mut events = Vec::new();
        self.rank(watermark, |entity, event, rank| {
            events.extend((rank <= cut).then(|| (entity.into(), event.clone())))
        });
        events
    }

    /// Visits the events that can be shed, one entity at a time, as they may not fit in memory together.
    fn rank(&mut self, watermark: Time, mut visit: impl FnMut(&str, &Event, ShedRank)) {
        let (settled, least) = (self.options.settled(watermark), self.least);
        let (horizon, late_before) = (self.retention.horizon(settled), self.windows.late_before(settled));
        let is_session = self.windows.is_session();
        // A final result may depend on an event that is too late, unless its entity is no candidate.
        let may_shed_late = !is_session && self.lookups.is_none();
        self.offer_handed(Tick::MAX);
        let is_kept = |event: &&Event| event.time() >= horizon;
        let mut judge = |entity: &str, event: &Event, tally: Tally| {
            let missing =
                least.roles.without(tally.roles).0.count_ones().max(least.events.saturating_sub(tally.events));
            let may_go = event.time() >= late_before || may_shed_late && missing > 0;
            if may_go
                && !(is_session && tally.events > LARGEST_SESSION)
                && let Some(slice) = self.retention.slice_of(event.time())
            {
                let entity_hash = (key_hash(entity.as_bytes()) >> 16) as u8;
                visit(entity, event, ShedRank { nearness: -i64::from(missing), age: slice.start, entity_hash });
            }
        };
        self.lookups.iter().for_each(|it| it.each_idle(|entity, event| judge(entity, &event, Tally::default())));
        self.windower.each_group(&mut |entity, events| {
            let tally = Tally::of(events.iter().filter(is_kept));
            for event in events.iter().filter(is_kept) {
                // An event that reads rows must be withdrawn as it arrived, before its columns were filled in.
                let original = self.lookups.as_mut().and_then(|lookups| lookups.original(event.position, entity));
                judge(entity, original.as_ref().unwrap_or(event), tally);
            }
        });
    }

    /// Withdraws events that were ranked, in the next tick.
    pub fn shed(&mut self, events: &[(Key, Event)]) {
        let (mut packed, mut body) = (Vec::new(), Vec::new());
        for (entity, event) in events {
            body.clear();
            [entity.as_bytes(), &event.cells].iter().for_each(|text| push_text(&mut body, text));
            push_event(&mut packed, Sign::Withdraw, event.position, event.roles, &body);
        }
        self.offer(&packed);
    }
}
