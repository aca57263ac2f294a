//! The events of a `first_seen` scope, and why one is no first.

use corrflow_dataflows::{Identity, NoFirst, Time};

use super::Analysis;
use crate::base::text::printable;
use crate::commands::explain::explanation::{Moment, WhyNot};

const MAX_VALUE_CHARS: usize = 200;

impl Analysis<'_> {
    /// `None` if the event with this identity is a first.
    pub fn why_no_first(&self, identity: &Identity) -> Option<WhyNot> {
        let position = identity.first_event?;
        let events: Vec<_> = self.events_from(Time::MIN).take_while(|event| event.position <= position).collect();
        if events.last().is_none_or(|last| last.position != position) {
            return Some(WhyNot::WindowGone);
        }
        Some(match self.declaration.why_no_first(&events)? {
            NoFirst::NoValue => WhyNot::NoValue,
            NoFirst::Seen { value, event } => {
                WhyNot::SeenBefore { value: printable(value, MAX_VALUE_CHARS), event: self.event_ref(event) }
            }
            NoFirst::Learning { since, until } => WhyNot::Learning { since: Moment(since), until: Moment(until) },
        })
    }
}
