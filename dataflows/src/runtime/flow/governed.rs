//! What the governor can ask of a running scope: its size, shedding, and restraint. Each is for the start of a tick.

use super::ScopeFlow;
use crate::event::{Event, Key};
use crate::packed::{Sign, push_event, push_text};
use crate::runtime::shed::{Inventory, Terms};
use crate::runtime::sides::RECORD_OVERHEAD;
use crate::runtime::{Restraint, Usage, Withheld};
use crate::time::Time;
use crate::windows::Windows;

impl ScopeFlow {
    /// This worker's share of the state: its events, which may be negative here, and all the rest but event ids.
    pub fn usage(&self) -> (i64, Usage) {
        (self.meter.bytes(), self.usage_beside_events())
    }

    pub(super) fn usage_beside_events(&self) -> Usage {
        let (usage, [context, tables]) = (self.intake.usage(), self.lookups.as_ref().map_or([0; 2], |it| it.bytes));
        Usage { context, broadcast: usage.broadcast + tables, ..usage }
    }

    /// A bound on how much its state can grow with so many more records, their texts aside.
    pub fn most_growth(&self, records: u64) -> u64 {
        let retained = self.meter.bytes().unsigned_abs() / RECORD_OVERHEAD;
        records * RECORD_OVERHEAD + (records + retained) * self.folded_bytes
    }

    /// This worker's events, ranked for shedding. `watermark` is that of the last tick.
    pub fn inventory(&self, watermark: Time) -> Inventory {
        let (horizon, mut events) = (self.intake.horizon(watermark), Vec::new());
        let mut list = |entity: &str, event: &Event| {
            let slice = self.intake.slice_of(event.time()).filter(|_| event.time() >= horizon);
            events.extend(slice.map(|slice| (Key::from(entity), slice.start, event.clone())));
        };
        // An event that reads rows is withdrawn as it came, and not as the gate has it.
        self.lookups.iter().flat_map(|lookups| lookups.held()).for_each(|it| list(it.entity_text(), &it.unpack()));
        self.intake.each_event(&mut |entity, event| {
            if self.lookups.as_ref().is_none_or(|lookups| !lookups.holds(event.position, entity)) {
                list(entity, event);
            }
        });
        let is_session = matches!(self.windows, Windows::Session(_));
        let terms = Terms {
            least: self.intake.declared_least(),
            tiles: self.windows.tiles(),
            is_session,
            late_before: self.windows.late_before(self.rules.settled(watermark)),
            takes_strays: !is_session && self.lookups.is_none(),
        };
        Inventory::new(events, terms)
    }

    /// Withdraws events of the inventory, in the next tick.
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
    pub fn restrain(&mut self, restraint: Restraint) {
        self.revise.restrain(restraint);
    }

    /// The correlations that restraint has kept from being emitted, since the last call.
    pub fn take_withheld(&mut self) -> Vec<Withheld> {
        std::mem::take(&mut self.revise.withheld)
    }
}
