//! The pipeline keys of `deviation`, and their checks.
//!
//! The doc comments of the settings are written for users: they go into the JSON Schema and the manual.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Deviation;
use super::baseline::{Direction, MAX_SCORE, Role};
use crate::event::Duration;
use crate::module::{Declaration, Place, Setup};
use crate::operators::scoring::{Aggregates, Having, MaxEvidence, MinConfidence, Threshold, max_evidence};
use crate::window::Windows;

const MAX_HORIZON: Duration = Duration::from_secs(90 * 86_400);
const DEFAULT_WARM_UP: u64 = 7;
const DEFAULT_MEASURE: &str = "count";
const DEFAULT_THRESHOLD: f64 = 3.0;

/// A window is a correlation when what the entity did in it departs from its baseline, the mean of its earlier windows.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The window that is observed. It must be a tumbling one, with or without `zone`.
    window: Windows,
    /// How far back the baseline reaches. It is at most `"90d"`.
    #[schemars(extend("examples" = ["30d"]))]
    horizon: Duration,
    /// How many earlier observations a role needs before it has a score.
    #[schemars(extend("default" = DEFAULT_WARM_UP, "examples" = [DEFAULT_WARM_UP], "minimum" = 1))]
    warm_up: Option<u64>,
    /// How many roles must depart in the same window. By default all of them must.
    #[schemars(extend("minimum" = 1))]
    min_departures: Option<usize>,
    having: Option<Having>,
    min_confidence: Option<MinConfidence>,
    max_evidence: Option<MaxEvidence>,
}

/// A role, which gives one observation for each window.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleSettings {
    /// What is observed: `"count"`, or the `sum`, `min`, `max` or `avg` of a field.
    #[schemars(extend("default" = DEFAULT_MEASURE, "examples" = ["sum(amount)"]))]
    measure: Option<String>,
    /// The side of the baseline on which the role can depart.
    #[serde(default)]
    direction: Direction,
    /// The score from which the role departs. The score is the distance from the baseline in standard deviations.
    #[schemars(extend("default" = DEFAULT_THRESHOLD))]
    threshold: Option<f64>,
    /// The least standard deviation that is assumed, so that a steady entity does not depart by a tiny change. By
    /// default it is 1 for a count, and otherwise 5% of the baseline.
    min_spread: Option<f64>,
}

pub(super) fn configure(settings: Settings, roles: &[(String, RoleSettings)], setup: &mut Setup) -> Deviation {
    let warm_up = settings.warm_up.unwrap_or(DEFAULT_WARM_UP);
    check_lengths(&settings, warm_up, setup);
    let min_departures = settings.min_departures.unwrap_or(roles.len());
    if !(1..=roles.len()).contains(&min_departures) {
        let message = format!("{min_departures} of the scope's {} roles cannot be asked to depart", roles.len());
        setup.fault(Place::scope(&["min_departures"]), message, format!("write 1 to {}", roles.len()));
    }
    let figures =
        |(name, _): &(String, _)| ["observed", "baseline", "spread", "score"].map(|it| format!("{name}_{it}"));
    let values: Vec<_> = ["score".to_owned()].into_iter().chain(roles.iter().flat_map(figures)).collect();
    let mut aggregates = Aggregates::new(roles.len(), max_evidence(settings.max_evidence, setup));
    let role = |(index, (_, role)): (usize, &(_, RoleSettings))| configure_role(index, role, &mut aggregates, setup);
    // A window that the input ends in is not known to have stayed low.
    let rests_on_absence = roles.iter().any(|(_, role)| !matches!(role.direction, Direction::Above));
    Deviation {
        roles: roles.iter().enumerate().map(role).collect(),
        threshold: Threshold::configure(settings.having, settings.min_confidence, &values, setup),
        declaration: Declaration {
            values,
            rests_on_absence,
            history: Some(settings.horizon),
            ..Declaration::new(settings.window)
        },
        aggregates,
        warm_up,
        min_departures,
    }
}

fn check_lengths(Settings { window, horizon, .. }: &Settings, warm_up: u64, setup: &mut Setup) {
    let Some(width) = window.width().filter(|_| window.is_tumbling()) else {
        let message = "a baseline is made of windows that follow one another";
        return setup.fault(Place::scope(&["window"]), message, "write window = { tumbling = \"1h\" }");
    };
    let windows = (horizon.micros() / width.micros()).unsigned_abs();
    if *horizon > MAX_HORIZON {
        let message = format!("a baseline reaches back at most {MAX_HORIZON}");
        setup.fault(Place::scope(&["horizon"]), message, format!("write horizon = \"{MAX_HORIZON}\" or less"));
    } else if warm_up == 0 {
        setup.fault(Place::scope(&["warm_up"]), "a baseline needs at least one window", "write 1 or more");
    } else if windows < warm_up {
        let message = format!("{horizon} holds {windows} windows of {width}, and `warm_up` asks for {warm_up}");
        setup.fault(Place::scope(&["horizon"]), message, "lengthen `horizon`, or lower `warm_up`");
    }
}

fn configure_role(index: usize, settings: &RoleSettings, aggregates: &mut Aggregates, setup: &mut Setup) -> Role {
    let RoleSettings { ref measure, direction, threshold, min_spread } = *settings;
    let threshold = threshold.unwrap_or(DEFAULT_THRESHOLD);
    if !(threshold > 0.0 && threshold <= MAX_SCORE) {
        let help = format!("write a number of standard deviations, above 0 and at most {MAX_SCORE}");
        setup.fault(Place::role(index, "threshold"), format!("{threshold} is not a threshold"), help);
    }
    if let Some(spread) = min_spread.filter(|spread| !(0.0..f64::INFINITY).contains(spread)) {
        setup.fault(Place::role(index, "min_spread"), format!("{spread} is not a spread"), "write 0 or more");
    }
    let is_count = aggregates.observe(index, measure.as_deref().unwrap_or(DEFAULT_MEASURE), setup);
    Role { is_count, direction, threshold, min_spread }
}
