//! The pipeline keys of `first_seen`, and their checks.
//!
//! The doc comments of the settings are written for users: they go into the JSON Schema and the manual.

use std::sync::Arc;

use corrflow_times::TimeParser;
use schemars::JsonSchema;
use serde::Deserialize;

use super::FirstSeen;
use crate::event::{Duration, MINUS_INFINITY};
use crate::module::{FieldNames, Place, Reading, Setup, SightingPlan};
use crate::operators::scoring::{Having, MinConfidence, NamedValues, ScoreSettings, Scoring, Weight};

/// An event is a correlation when it has a value that its entity has not had within the horizon, and the entity is no
/// longer learning. The evidence lists the values as `new_values`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// For how long an entity's value stays known after it last had it.
    #[schemars(extend("examples" = ["30d"]))]
    horizon: Duration,
    /// For how long from an entity's first event its values are only learned. An entity that has been silent for a
    /// whole `horizon` learns again. With `"0s"`, an entity's very first event is reported too.
    #[schemars(extend("examples" = ["7d"]))]
    learning: Duration,
    /// A time before which all entities only learn. Without a zone, it is in UTC.
    #[schemars(extend("examples" = ["2026-03-09T00:00:00Z"]))]
    learning_until: Option<String>,
    #[serde(default)]
    values: NamedValues,
    having: Option<Having>,
    min_confidence: Option<MinConfidence>,
}

/// Events that have a value. What an entity has had in one role is known in all.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleSettings {
    /// The key that holds the value. Each item of a list is a value, and an event whose key is null is ignored.
    #[schemars(extend("examples" = ["country"]))]
    value: FieldNames,
    weight: Option<Weight>,
}

pub(super) fn configure(settings: Settings, roles: Vec<(String, RoleSettings)>, setup: &mut Setup) -> FirstSeen {
    let Settings { horizon, learning, learning_until, values, having, min_confidence } = settings;
    let most = Duration::MAX_WINDOW;
    if horizon == Duration::ZERO || horizon > most {
        let help = format!("write from \"1us\" to \"{most}\"");
        setup.fault(Place::scope(&["horizon"]), format!("a value cannot be known for {horizon}"), help);
    }
    if learning > most {
        let help = format!("write at most \"{most}\"");
        setup.fault(Place::scope(&["learning"]), format!("an entity cannot learn for {learning}"), help);
    }
    let learning_until = learning_until.and_then(|text| {
        let time = TimeParser::default().parse(&text);
        if time.is_none() {
            let help = "write one such as \"2026-03-09T00:00:00Z\"";
            setup.fault(Place::scope(&["learning_until"]), format!("{text:?} is not a time"), help);
        }
        time
    });
    let weights: Vec<_> = roles.iter().map(|(name, role)| (name.as_str(), role.weight)).collect();
    let scoring = ScoreSettings { values, having, min_confidence, max_evidence: None };
    let scoring = Scoring::configure(scoring, &weights, setup);
    let column = |(index, (_, role)): (usize, (_, RoleSettings))| {
        setup.column(index, Reading::Text(role.value), Place::role(index, "value"))
    };
    let plan = SightingPlan {
        columns: roles.into_iter().enumerate().map(column).collect(),
        horizon: horizon.min(most).micros(),
        learning: learning.min(most).micros(),
        learning_until: learning_until.unwrap_or(MINUS_INFINITY),
    };
    FirstSeen { plan: Arc::new(plan), scoring, new_values: setup.computed_field("new_values") }
}
