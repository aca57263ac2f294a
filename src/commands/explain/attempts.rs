//! The attempts of a sequence, and why one is no match.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use corrflow_dataflows::runtime::{AttemptEnd, AttemptTrace};
use corrflow_dataflows::{
    Citation, Collection, Confidence, Content, Declaration, Duration, Event, Finding, Identity, Module, Pane, Position,
    Setup, Time, Windows, in_order, reduce_in_place,
};

use super::facts::Reason;
use super::inquiry::Inquiry;

/// Lists the events of each instant as an operator gets them, with their context filled in and their roles decided.
/// An event is too late for it exactly when it is for a sequence.
pub(super) struct Echo;

impl Module for Echo {
    type Settings = ();
    type RoleSettings = ();
    type Summary = Vec<Event>;

    fn configure((): (), _: Vec<(String, ())>, _: &mut Setup) -> Self {
        Self
    }

    fn declare(&self) -> Declaration {
        let mut declaration = Declaration::new(Windows::Session(Duration::from_micros(1)));
        declaration.values.push("digest".to_owned());
        declaration
    }

    fn summarize(&self, events: &[Event]) -> Vec<Event> {
        events.to_vec()
    }

    fn merge(&self, summaries: &[&Vec<Event>]) -> Vec<Event> {
        in_order(summaries.iter().copied())
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Vec<Event>>)>,
    ) -> Collection<'scope, Finding> {
        reduce_in_place(panes, "Echo", move |Pane { window, entity }, summaries| {
            let events = in_order(summaries.iter().map(|it| &***it));
            // A change to a column that evidence does not show would else make no version.
            let mut digest = DefaultHasher::new();
            format!("{events:?}").hash(&mut digest);
            let content = Content {
                end: window.end,
                confidence: Confidence::CERTAIN,
                counts: Default::default(),
                values: vec![Some(digest.finish().into())],
                evidence: events.into_iter().map(|event| Citation { event, role: 0 }).collect(),
            };
            let identity = Identity::new(entity.clone(), window.start);
            Some(Finding { identity, due: window.end, content: Arc::new(content), replaces: Vec::new() })
        })
    }
}

impl Inquiry<'_> {
    /// The entity's events from a time on, in order, if the scope is a sequence.
    fn echoed(&self, from: Time) -> impl Iterator<Item = &Event> {
        let from = Identity::new(Default::default(), from);
        let instants = self.probes.iter().flat_map(|it| &it.echo).flat_map(move |it| it.standing.range(from.clone()..));
        instants.flat_map(|(_, version)| &version.content.evidence).map(|citation| &citation.event)
    }

    pub fn attempts(&self) -> impl Iterator<Item = Identity> {
        self.echoed(Time::MIN).filter(|event| event.roles.contains(0)).map(|first| Identity {
            start: first.time(),
            subject: self.asked.entity.as_str().into(),
            first_event: Some(first.position),
        })
    }

    /// `None` if no event starts that attempt.
    fn trace(&self, identity: &Identity) -> Option<AttemptTrace> {
        let first = self.echoed(identity.start).find(|event| Some(event.position) >= identity.first_event);
        let first = first.filter(|it| Some(it.position) == identity.first_event && it.roles.contains(0))?;
        let end = identity.start + self.declaration.windows.width()?.micros();
        AttemptTrace::of(&self.declaration, first, self.echoed(identity.start).take_while(|event| event.time() < end))
    }

    /// The match for which `overlap` has left this one out. Evidence may be cut short, so the events are traced.
    pub fn displaced_by(&self, identity: &Identity) -> Option<&Identity> {
        let taken = |identity: &Identity| -> Vec<_> {
            self.trace(identity).into_iter().flat_map(|it| it.taken).map(|(event, _)| event.position).collect()
        };
        let (own, skips) = (taken(identity), self.written.text(None, "overlap") == Some("skip"));
        let mut standing: Vec<_> =
            self.probes.as_ref()?.exact.standing.values().filter(|it| it.due > Some(identity.start)).collect();
        standing.sort_by_key(|it| (it.due, it.identity.first_event));
        let displaces = |event: &Position| if skips { Some(event) >= own.first() } else { own.contains(event) };
        standing.into_iter().map(|it| &it.identity).find(|other| taken(other).iter().any(displaces))
    }

    /// `None` for a match.
    pub fn why_no_match(&self, identity: &Identity) -> Option<Reason> {
        let Some(AttemptTrace { taken, passed, awaited, has_others, ending }) = self.trace(identity) else {
            return Some(Reason::WindowGone);
        };
        let end = identity.start + self.declaration.windows.width()?.micros();
        let awaited = |is_absent: bool| {
            let roles = (0..self.scope.roles.len()).filter(move |role| awaited.contains(*role));
            roles.filter(move |role| self.written.is_absent(*role) == is_absent)
        };
        match ending {
            AttemptEnd::Matched => None,
            AttemptEnd::GivenUp => Some(Reason::MaxSkipped),
            AttemptEnd::Failed(event) => {
                let played = awaited(true).filter(|role| event.roles.contains(*role));
                // One with no `provided` is sure to fit.
                let role = played.min_by_key(|role| self.written.text(Some(*role), "provided").is_some())?;
                let (role, event) = (self.scope.roles[role].name.clone(), self.mention(&event));
                Some(Reason::ForbiddenStep { role, event, has_other_choices: has_others })
            }
            AttemptEnd::Short => {
                let role = awaited(false).next()?;
                Some(Reason::MissingStep {
                    role: self.scope.roles[role].name.clone(),
                    after: self.mention(&taken.last()?.0),
                    skipped: passed.iter().filter(|event| event.roles.contains(role)).count(),
                    provided: self.written.text(Some(role), "provided").map(str::to_owned),
                    has_other_choices: has_others,
                    next: self.echoed(end).find(|event| event.roles.contains(role)).map(|event| self.mention(event)),
                })
            }
        }
    }
}
