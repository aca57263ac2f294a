//! The pipeline keys of `co_occurrence`, and their checks.
//!
//! The doc comments of the settings are written for users: they go into the JSON Schema and the manual.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::CoOccurrence;
use crate::event::Column;
use crate::module::{FieldNames, Place, Reading, Setup};
use crate::operators::scoring::{Having, MaxEvidence, MinConfidence, NamedValues, ScoreSettings, Scoring, Weight};
use crate::window::Windows;

/// A window that holds an event of the entity matches when the count of every role is from its `min` to its `max`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How the entity's events are grouped in time.
    #[schemars(extend("examples" = [{ "tumbling": "5m" }]))]
    window: Windows,
    #[serde(default)]
    values: NamedValues,
    having: Option<Having>,
    min_confidence: Option<MinConfidence>,
    max_evidence: Option<MaxEvidence>,
}

/// A role whose events are counted.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleSettings {
    /// The fewest events of the role that a match needs. The default is 1, or 0 if `max` is given.
    #[schemars(extend("examples" = [1]))]
    min: Option<u64>,
    /// The most events of the role that a match may have. `max = 0` asks for their absence.
    #[schemars(extend("examples" = [0]))]
    max: Option<u64>,
    weight: Option<Weight>,
    /// Only the first event with each value of this key counts, in the evidence and the values too. An event whose key
    /// is null does not count.
    #[schemars(extend("examples" = ["card_number"]))]
    distinct: Option<FieldNames>,
}

#[derive(Clone, Debug)]
pub(super) struct Role {
    pub min: u64,
    pub max: Option<u64>,
    pub distinct: Option<Column>,
}

pub(super) fn configure(settings: Settings, roles: Vec<(String, RoleSettings)>, setup: &mut Setup) -> CoOccurrence {
    let Settings { window, values, having, min_confidence, max_evidence } = settings;
    let weights: Vec<_> = roles.iter().map(|(name, role)| (name.as_str(), role.weight)).collect();
    let scoring = Scoring::configure(ScoreSettings { values, having, min_confidence, max_evidence }, &weights, setup);
    let roles = roles.into_iter().enumerate().map(|(index, (_, role))| configure_role(index, role, setup)).collect();
    CoOccurrence { windows: window, roles, scoring: Arc::new(scoring) }
}

fn configure_role(index: usize, settings: RoleSettings, setup: &mut Setup) -> Role {
    let RoleSettings { min, max, distinct, .. } = settings;
    let min = min.unwrap_or(u64::from(max.is_none()));
    if let Some(max) = max.filter(|max| *max < min) {
        let message = format!("`max` is {max}, below `min`, which is {min}, so nothing can match");
        setup.fault(Place::role(index, "max"), message, "raise `max` or lower `min`");
    }
    let distinct = distinct.map(|key| setup.column(index, Reading::Text(key), Place::role(index, "distinct")));
    Role { min, max, distinct }
}
