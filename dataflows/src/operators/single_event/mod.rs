//! `single_event`: one finding for each event that plays a role, whichever and however many roles those are.
//!
//! The finding's window is the event's microsecond, and its identity has the event's position. It must also pass
//! `having` and `min_confidence`. If no input of the scope can withdraw an event, nothing can change a finding either.
//! It is then final at once, and no event is too late.
//!
//! Ties: two events of one time are two findings.
//!
//! Limits: none. The dataflow arranges nothing, so it has no state.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::scoring::{Having, MinConfidence, NamedValues, ScoreSettings, Scoring, Weight};
use crate::event::{Duration, Event, Key, in_order};
use crate::module::{
    Collection, Declaration, Finding, Identity, Module, Modules, Pane, ScopedFindings, ScopedPanes, Setup,
};
use crate::window::Instants;

/// The module behind `operator = "single_event"`.
#[derive(Debug)]
pub struct SingleEvent {
    are_final: bool,
    scoring: Scoring,
}

/// Each event that plays a role is a correlation. The scope needs no `entity`, and takes events that lack theirs.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    values: NamedValues,
    having: Option<Having>,
    min_confidence: Option<MinConfidence>,
}

/// A kind of event to report.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleSettings {
    weight: Option<Weight>,
}

impl Module for SingleEvent {
    type Settings = Settings;
    type RoleSettings = RoleSettings;
    type Summary = Vec<Event>;

    fn correlate_scopes<'scope>(
        self: Arc<Self>,
        modules: Modules<Self>,
        panes: ScopedPanes<'scope, Vec<Event>>,
    ) -> ScopedFindings<'scope> {
        panes.flat_map(move |(scope, Pane { entity, .. }, events)| {
            let modules = modules.clone();
            (0..events.len()).filter_map(move |index| Some((scope, modules.get(scope).find(&entity, &events[index])?)))
        })
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Vec<Event>>)>,
    ) -> Collection<'scope, Finding> {
        Modules::correlate_one(self, panes)
    }

    fn shape(&self) -> Option<u8> {
        Some(0)
    }

    fn configure(settings: Settings, roles: Vec<(String, RoleSettings)>, setup: &mut Setup) -> Self {
        let Settings { values, having, min_confidence } = settings;
        let weights: Vec<_> = roles.iter().map(|(name, role)| (name.as_str(), role.weight)).collect();
        let settings = ScoreSettings { values, having, min_confidence, max_evidence: None };
        Self { are_final: setup.has_fixed_events, scoring: Scoring::configure(settings, &weights, setup) }
    }

    fn declare(&self) -> Declaration {
        let instants = Instants { slice: Duration::from_secs(1), are_final: self.are_final };
        Declaration { values: self.scoring.aggregates.names(), ..Declaration::new(instants.into()) }
    }

    fn summarize(&self, events: &[Event]) -> Vec<Event> {
        events.to_vec()
    }

    fn merge(&self, summaries: &[&Vec<Event>]) -> Vec<Event> {
        in_order(summaries.iter().copied())
    }
}

impl SingleEvent {
    fn find(&self, entity: &Key, event: &Event) -> Option<Finding> {
        let content = self.scoring.score_event(event)?;
        Some(Finding::new(Identity::of_event(entity.clone(), event.position), content.end, content))
    }
}
