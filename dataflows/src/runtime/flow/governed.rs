//! What the governor can ask of a running scope: its size, shedding, and limits. Each is for the start of a tick.

use std::collections::BTreeMap;

use super::ScopeFlow;
use super::shed::{ShedRank, Terms};
use crate::event::{Event, Key, Sign, Tick, Time, push_event, push_text};
use crate::module::Tally;
use crate::runtime::revise::{OutputLimits, Withheld};
use crate::runtime::state::{RECORD_OVERHEAD, Usage, event_bytes};
use crate::window::Windows;

impl ScopeFlow {
    /// This worker's share of the state: its events, which may be negative here, and all the rest but event ids.
    pub fn usage(&self) -> (i64, Usage) {
        (self.meter.bytes(), self.usage_beside_events())
    }

    pub(super) fn usage_beside_events(&self) -> Usage {
        let (usage, [context, tables]) = (self.windower.usage(), self.lookups.as_ref().map_or([0; 2], |it| it.bytes));
        Usage { context, broadcast: usage.broadcast + tables, ..usage }
    }

    /// A bound on how much its state can grow with so many more records, their texts aside.
    pub fn most_growth(&self, records: u64) -> u64 {
        let retained = self.meter.bytes().unsigned_abs() / RECORD_OVERHEAD;
        records * RECORD_OVERHEAD + (records + retained) * self.folded_bytes
    }

    /// How many bytes of this worker's events there are of each worth. `watermark` is that of the last tick.
    pub fn sizes_by_rank(&mut self, watermark: Time) -> BTreeMap<ShedRank, u64> {
        let mut sizes = BTreeMap::new();
        self.rank(watermark, |_, event, worth| *sizes.entry(worth).or_default() += event_bytes(event.cells.len()));
        sizes
    }

    /// This worker's events that are worth no more than `cut`.
    pub fn events_up_to(&mut self, watermark: Time, cut: ShedRank) -> Vec<(Key, Event)> {
        let mut events = Vec::new();
        self.rank(watermark, |entity, event, worth| {
            events.extend((worth <= cut).then(|| (entity.into(), event.clone())))
        });
        events
    }

    /// Visits the events that can be shed, one entity at a time, as they may not fit in memory together.
    fn rank(&mut self, watermark: Time, mut visit: impl FnMut(&str, &Event, ShedRank)) {
        let (horizon, is_session) = (self.windower.horizon(watermark), matches!(self.windows, Windows::Session(_)));
        let terms = Terms {
            least: self.windower.declared_least(),
            is_session,
            late_before: self.windows.late_before(self.options.settled(watermark)),
            takes_strays: !is_session && self.lookups.is_none(),
        };
        self.offer_handed(Tick::MAX);
        self.windower.catch_up();
        let is_kept = |event: &&Event| event.time() >= horizon;
        let mut judge = |entity: &str, event: &Event, tally: Tally| {
            let worth = self.windower.slice_of(event.time()).and_then(|it| terms.worth(entity, event, it.start, tally));
            worth.into_iter().for_each(|worth| visit(entity, event, worth));
        };
        self.lookups.iter().for_each(|it| it.each_idle(|entity, event| judge(entity, &event, Tally::default())));
        self.windower.each_group(&mut |entity, events| {
            let tally = Tally::of(events.iter().filter(is_kept));
            for event in events.iter().filter(is_kept) {
                // An event that reads rows is withdrawn as it came, and not as the gate has it.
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

    /// Holds back its output from the next tick on.
    pub fn limit_output(&mut self, limits: OutputLimits) {
        self.revise.limit_output(limits);
    }

    /// The correlations that limits has kept from being emitted, since the last call.
    pub fn take_withheld(&mut self) -> Vec<Withheld> {
        std::mem::take(&mut self.revise.withheld)
    }
}
