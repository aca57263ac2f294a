//! An operator that only lists the events of each instant, so that a sequence's attempts can be traced through them.
//!
//! It gets the events as any operator does, with their context filled in and their roles decided. An event is too late
//! for it exactly when it is too late for a sequence.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use corrflow_dataflows::{
    Citation, Collection, Confidence, Content, Declaration, Duration, Event, Finding, Identity, Module, Pane, Setup,
    Windows, in_order, reduce_in_place,
};

pub(super) struct EventLister;

impl Module for EventLister {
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
        reduce_in_place(panes, "EventLister", move |Pane { window, entity }, summaries| {
            let events = in_order(summaries.iter().map(|it| &***it));
            // Without a digest, a change to a column that evidence does not show would make no new version.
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
