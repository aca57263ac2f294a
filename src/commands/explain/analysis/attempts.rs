//! The attempts of a sequence, and why one is no match.

use corrflow_dataflows::runtime::{AttemptEnd, AttemptTrace};
use corrflow_dataflows::{Event, Identity, Position, Time};

use super::Analysis;
use crate::commands::explain::explanation::WhyNot;

impl Analysis<'_> {
    /// The entity's events from a time on, in order, if a probe lists them.
    pub fn events_from(&self, from: Time) -> impl Iterator<Item = &Event> {
        let from = Identity::new(Default::default(), from);
        let instants =
            self.probes.iter().flat_map(|it| &it.events).flat_map(move |it| it.current.range(from.clone()..));
        instants.flat_map(|(_, version)| &version.content.evidence).map(|citation| &citation.event)
    }

    /// In a `first_seen`, every event is one.
    pub fn attempts(&self) -> impl Iterator<Item = Identity> {
        let events = self.events_from(Time::MIN).take_while(|_| self.rolling_width().is_none());
        events.filter(|event| event.roles.contains(0) || self.is_first_seen()).map(|first| Identity {
            start: first.time(),
            subject: self.question.entity.as_str().into(),
            first_event: Some(first.position),
        })
    }

    /// `None` if no event starts that attempt.
    fn trace(&self, identity: &Identity) -> Option<AttemptTrace> {
        let first = self.events_from(identity.start).find(|event| Some(event.position) >= identity.first_event);
        let first = first.filter(|it| Some(it.position) == identity.first_event && it.roles.contains(0))?;
        let end = identity.start + self.declaration.windows.width()?.micros();
        let within = self.events_from(identity.start).take_while(|event| event.time() < end);
        AttemptTrace::of(&self.declaration, first, within)
    }

    /// The match for which `overlap` has left this one out. Evidence may be cut short, so the events are traced.
    pub fn displaced_by(&self, identity: &Identity) -> Option<&Identity> {
        let taken = |identity: &Identity| -> Vec<_> {
            self.trace(identity).into_iter().flat_map(|it| it.taken).map(|(event, _)| event.position).collect()
        };
        let (own, skips) = (taken(identity), self.written.text(None, "overlap") == Some("skip"));
        let mut matches: Vec<_> =
            self.probes.as_ref()?.exact.current.values().filter(|it| it.due > Some(identity.start)).collect();
        matches.sort_by_key(|it| (it.due, it.identity.first_event));
        let displaces = |event: &Position| if skips { Some(event) >= own.first() } else { own.contains(event) };
        matches.into_iter().map(|it| &it.identity).find(|other| taken(other).iter().any(displaces))
    }

    /// `None` if the attempt is a match.
    pub fn why_no_match(&self, identity: &Identity) -> Option<WhyNot> {
        let Some(AttemptTrace { taken, passed, awaited, has_others, ending }) = self.trace(identity) else {
            return Some(WhyNot::WindowGone);
        };
        let end = identity.start + self.declaration.windows.width()?.micros();
        let awaited = |is_absent: bool| {
            let roles = (0..self.scope.roles.len()).filter(move |role| awaited.contains(*role));
            roles.filter(move |role| self.written.is_absent(*role) == is_absent)
        };
        match ending {
            AttemptEnd::Matched => None,
            AttemptEnd::GivenUp => Some(WhyNot::MaxSkipped),
            AttemptEnd::Failed(event) => {
                let played = awaited(true).filter(|role| event.roles.contains(*role));
                // A step without `provided` certainly fits the event, so it is named first.
                let role = played.min_by_key(|role| self.written.text(Some(*role), "provided").is_some())?;
                let (role, event) = (self.scope.roles[role].name.clone(), self.event_ref(&event));
                Some(WhyNot::ForbiddenStep { role, event, has_other_choices: has_others })
            }
            AttemptEnd::Short => {
                let role = awaited(false).next()?;
                let next = self.events_from(end).find(|event| event.roles.contains(role));
                Some(WhyNot::MissingStep {
                    role: self.scope.roles[role].name.clone(),
                    after: self.event_ref(&taken.last()?.0),
                    skipped: passed.iter().filter(|event| event.roles.contains(role)).count(),
                    provided: self.written.text(Some(role), "provided").map(str::to_owned),
                    has_other_choices: has_others,
                    next: next.map(|event| self.event_ref(event)),
                })
            }
        }
    }
}
