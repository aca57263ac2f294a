//! The pipeline keys of `co_occurrence`, and their checks.

use serde::Deserialize;

use super::CoOccurrence;
use crate::event::Column;
use crate::module::{FieldNames, Place, Reading, Setup};
use crate::operators::scoring::{NamedValues, ScoreSettings, Scoring};
use crate::window::Windows;

/// The keys of a `co_occurrence` scope.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    window: Windows,
    #[serde(default)]
    values: NamedValues,
    having: Option<String>,
    min_confidence: Option<f64>,
    max_evidence: Option<u32>,
}

/// The keys of one of its roles.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RoleSettings {
    min: Option<u64>,
    max: Option<u64>,
    weight: Option<f64>,
    distinct: Option<FieldNames>,
}

#[derive(Debug)]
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
    CoOccurrence { windows: window, roles, scoring }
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
