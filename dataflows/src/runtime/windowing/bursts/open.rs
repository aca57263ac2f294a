//! A burst whose first hit is settled, and which is not over. An entity has at most one. It is stored in checkpoints.

use serde::{Deserialize, Serialize};

use super::tester::HitRule;
use crate::event::{Event, Key, Time};
use crate::module::{Module, Pane};
use crate::runtime::revise::Change;
use crate::runtime::windowing::event_tree::EventTree;
use crate::runtime::windowing::parts::{Parts, push_part};
use crate::runtime::windowing::publisher::Publisher;
use crate::window::Window;

#[derive(Serialize, Deserialize)]
pub(super) struct OpenBurst<S> {
    pub first: Time,
    /// Its last settled hit.
    pub last: Time,
    /// The events of its first hit, which a restart must publish again.
    onset: Parts<S>,
    /// Its events that are no longer kept one by one.
    folded: Parts<S>,
}

impl<S> OpenBurst<S> {
    /// Starts at a hit that the tick has settled, and whose onset the dataflow therefore still holds.
    pub fn new<M: Module<Summary = S>>(first: Time, name: &Key, rule: &HitRule, publisher: &Publisher<M>) -> Box<Self> {
        let onset = publisher.parts(&Pane { window: rule.window_at(first), entity: name.clone() });
        Box::new(Self { first, last: first, onset: onset.cloned().unwrap_or_default(), folded: Parts::new() })
    }

    /// It is over once this time is settled, unless a hit comes before.
    pub fn over_at(&self, rule: &HitRule) -> Time {
        self.last + rule.width
    }

    fn window(&self, rule: &HitRule) -> Window {
        Window { end: self.last + 1, ..rule.window_at(self.first) }
    }

    pub fn publish_onset<M: Module<Summary = S>>(&self, name: &Key, rule: &HitRule, publisher: &mut Publisher<M>) {
        publisher.add(&Pane { window: rule.window_at(self.first), entity: name.clone() }, self.onset.iter().cloned());
    }

    /// Folds its events before `horizon`, which is before its last hit. Returns whether there were any.
    pub fn fold_before<M: Module<Summary = S>>(
        &mut self,
        horizon: Time,
        events: &EventTree<S>,
        rule: &HitRule,
        publisher: &Publisher<M>,
    ) -> bool {
        let mut old = Vec::<Event>::new();
        events.events_in(Window { end: horizon, ..self.window(rule) }, &mut old);
        publisher.summarize(&old).for_each(|part| push_part(&mut self.folded, part, &*publisher.module, drop));
        !old.is_empty()
    }

    /// Publishes the whole burst, and says that it is over.
    pub fn close<M: Module<Summary = S>>(
        self,
        name: &Key,
        events: &mut EventTree<S>,
        rule: &HitRule,
        publisher: &mut Publisher<M>,
    ) {
        let pane = Pane { window: self.window(rule), entity: name.clone() };
        if self.last > self.first {
            publisher.add(&pane, self.folded);
            publisher.add_from(events, &pane);
        }
        publisher.note(&pane, Change::Over);
    }
}
