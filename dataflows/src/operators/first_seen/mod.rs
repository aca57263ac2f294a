//! `first_seen`: one finding for each event with a value that its entity has not had within the horizon.
//!
//! A value of an event at t is *new* if no earlier event of the entity with a time after t − `horizon` has it. An event
//! with no value takes no part. An entity *learns* for `learning` from each of its events that follows no other within
//! the horizon, and before `learning_until`. An event with a new value is a finding unless its entity is learning, and
//! must also pass `having` and `min_confidence`. Whether it is one or not, its values are known from then on.
//!
//! Ties: "earlier" is in the order of [`Position`](crate::Position), so of two events of one time only one is first.
//!
//! Limits: the runtime remembers one time for each entity and value. Differential's `reduce` reads all of a key again
//! at each change, so as a shortcut the runtime publishes only the sightings that follow no other within the horizon.

mod settings;

use std::sync::Arc;

use super::scoring::Scoring;
use crate::event::{Column, Duration, Event, Key, Position};
use crate::module::{
    Collection, Declaration, Finding, Identity, Module, Modules, Pane, ScopedFindings, ScopedPanes, Setup, Sighting,
    SightingPlan, reduce_in_place,
};
use crate::window::Instants;

/// Events are kept one by one for up to this much longer than they must be, so that they can be folded together.
const LONGEST_SLICE: Duration = Duration::from_secs(10);

/// The module behind `operator = "first_seen"`.
#[derive(Debug)]
pub struct FirstSeen {
    plan: Arc<SightingPlan>,
    scoring: Scoring,
    /// Where the evidence lists the new values.
    new_values: Column,
}

impl Module for FirstSeen {
    type Settings = settings::Settings;
    type RoleSettings = settings::RoleSettings;
    type Summary = Vec<Sighting>;

    /// Groups the sightings by entity and value to find the new ones, and then joins those to their events.
    fn correlate_scopes<'scope>(
        self: Arc<Self>,
        modules: Modules<Self>,
        panes: ScopedPanes<'scope, Vec<Sighting>>,
    ) -> ScopedFindings<'scope> {
        let sightings = panes.flat_map(|(scope, Pane { entity, .. }, summary)| {
            Arc::unwrap_or_clone(summary).into_iter().map(move |sighting| ((scope, entity.clone()), sighting))
        });
        let by_value = sightings.clone().flat_map(|(subject, sighting)| match &sighting {
            Sighting::Value { value, .. } => Some(((subject, value.clone()), sighting)),
            Sighting::Event { .. } => None,
        });
        let plans = modules.clone();
        let new_values = reduce_in_place(by_value, "NewValues", move |(subject, _), sightings| {
            let new = plans.get(subject.0).new_among(sightings);
            Some(new.into_iter().map(|sighting| (subject.clone(), sighting.clone())).collect::<Vec<_>>())
        });
        let events = sightings.filter(|(_, sighting)| matches!(sighting, Sighting::Event { is_learning: false, .. }));
        let by_event =
            events.concat(new_values.flat_map(|new| new)).map(|(subject, it)| ((subject, position(&it)), it));
        reduce_in_place(by_event, "FirstSeen", move |((scope, entity), _), sightings| {
            Some((*scope, modules.get(*scope).find(entity, sightings)?))
        })
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Vec<Sighting>>)>,
    ) -> Collection<'scope, Finding> {
        Modules::correlate_one(self, panes)
    }

    fn shape(&self) -> Option<u8> {
        Some(0)
    }

    fn configure(settings: Self::Settings, roles: Vec<(String, Self::RoleSettings)>, setup: &mut Setup) -> Self {
        settings::configure(settings, roles, setup)
    }

    fn declare(&self) -> Declaration {
        let slice = Duration::from_micros((self.plan.horizon / 4).clamp(1, LONGEST_SLICE.micros()));
        Declaration {
            values: self.scoring.aggregates.names(),
            sightings: Some(Arc::clone(&self.plan)),
            ..Declaration::new(Instants { slice, are_final: false }.into())
        }
    }

    fn sighted(&self, sighting: &Sighting) -> Option<Vec<Sighting>> {
        Some(vec![sighting.clone()])
    }

    /// As if nothing came before these events.
    fn summarize(&self, events: &[Event]) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        for event in events {
            let position = event.position;
            let values = self.plan.values(event).into_iter();
            sightings.extend(values.map(|value| Sighting::Value { position, value: value.into(), remembered: None }));
            sightings.push(Sighting::Event { event: event.clone(), is_learning: false });
        }
        sightings
    }

    fn merge(&self, summaries: &[&Vec<Sighting>]) -> Vec<Sighting> {
        summaries.iter().copied().flatten().cloned().collect()
    }
}

impl FirstSeen {
    /// Of the sightings of one entity and value, in order, those that follow no other within the horizon.
    fn new_among<'a>(&self, sightings: &[&'a Sighting]) -> Vec<&'a Sighting> {
        let (mut new, mut previous) = (Vec::new(), None);
        for sighting in sightings {
            let Sighting::Value { position, remembered, .. } = sighting else { continue };
            if !self.plan.is_known(previous.max(*remembered), position.time) {
                new.push(*sighting);
            }
            previous = Some(position.time);
        }
        new
    }

    /// `sightings` are an event, if its entity has learned, and then its new values.
    fn find(&self, entity: &Key, sightings: &[&Sighting]) -> Option<Finding> {
        let [Sighting::Event { event, .. }, new @ ..] = sightings else { return None };
        let value =
            |it: &&Sighting| if let Sighting::Value { value, .. } = it { Some(value.to_string()) } else { None };
        let new = Some(new.iter().filter_map(value).collect::<Vec<_>>()).filter(|new| !new.is_empty())?;
        let content =
            self.scoring.score_event(&event.with(self.new_values, &serde_json::Value::from(new).to_string()))?;
        Some(Finding::new(Identity::of_event(entity.clone(), event.position), content.end, content))
    }
}

fn position(sighting: &Sighting) -> Position {
    match sighting {
        Sighting::Event { event, .. } => event.position,
        Sighting::Value { position, .. } => *position,
    }
}
