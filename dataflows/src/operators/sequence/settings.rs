//! The pipeline keys of `sequence`, and their checks.
//!
//! The doc comments of the settings are written for users: they go into the JSON Schema and the manual.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

use super::Sequence;
use super::provided::Provided;
use super::steps::{RequiredStep, Steps};
use crate::event::{Duration, Roles};
use crate::module::{Overlap, Place, Setup};
use crate::operators::scoring::{Having, MaxEvidence, MinConfidence, NamedValues, ScoreSettings, Scoring, Weight};

/// Each event of a repeated step is read by up to this many attempts.
const MAX_TIMES: u32 = 1_000;
/// What an attempt may skip however many compete with it, unless `max_skipped` says otherwise.
const DEFAULT_WORK_LIMIT: u32 = 256;

/// The roles are steps that the events of one entity must take in order. Each event of the first step starts an
/// attempt.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The time after the first step in which all the others must happen.
    #[schemars(extend("examples" = ["10m"]))]
    within: Duration,
    /// Which matches are kept where several share events. Matches are taken by due time, then by first event.
    /// `"disjoint"` leaves out any that shares an event with one taken before. `"skip"` also leaves out any that does
    /// not start after the last event of the one before. `"all"` keeps every match.
    #[schemars(extend("default" = "disjoint", "examples" = ["all"]))]
    overlap: Option<Overlap>,
    /// The most events that one attempt may skip because a `provided` was not true, equalities aside. It also scales
    /// the limit on attempts that compete for the same events, which is the only limit by default.
    #[schemars(extend("examples" = [256]))]
    max_skipped: Option<u32>,
    #[serde(default)]
    values: NamedValues,
    having: Option<Having>,
    min_confidence: Option<MinConfidence>,
    max_evidence: Option<MaxEvidence>,
}

/// A step of the sequence.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleSettings {
    /// How many events the step takes.
    #[schemars(extend("default" = 1, "examples" = [3], "minimum" = 1, "maximum" = MAX_TIMES))]
    times: Option<u32>,
    /// `true` forbids the step between its neighbours, but not between their repeats. For the last step, it forbids it
    /// until the window ends. `"throughout"` forbids it anywhere between the first event taken and the last, wherever
    /// the step is listed. The first step cannot be absent, nor can a step with `times`.
    #[serde(default)]
    #[schemars(extend("default" = false, "examples" = [true]))]
    absent: Absent,
    /// A further condition for taking the step. In it, `$ROLE.FIELD` reads the last event that the attempt took for
    /// that role, or null if there is none yet. The first step cannot have one.
    #[schemars(extend("examples" = ["payee = $added.payee"]))]
    provided: Option<String>,
    weight: Option<Weight>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema)]
#[schemars(with = "bool", extend("type" = ["boolean", "string"], "enum" = [true, false, "throughout"]))]
enum Absent {
    #[default]
    No,
    Here,
    Throughout,
}

impl<'de> Deserialize<'de> for Absent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms;
        impl Visitor<'_> for Forms {
            type Value = Absent;
            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("true, false or \"throughout\"")
            }
            fn visit_bool<E: Error>(self, absent: bool) -> Result<Absent, E> {
                Ok(if absent { Absent::Here } else { Absent::No })
            }
            fn visit_str<E: Error>(self, text: &str) -> Result<Absent, E> {
                match text {
                    "throughout" => Ok(Absent::Throughout),
                    _ => Err(E::custom(format!("{text:?} is not an absence; write true, false or \"throughout\""))),
                }
            }
        }
        deserializer.deserialize_any(Forms)
    }
}

pub(super) fn configure(settings: Settings, roles: &[(String, RoleSettings)], setup: &mut Setup) -> Sequence {
    let Settings { within, overlap, max_skipped, values, having, min_confidence, max_evidence } = settings;
    if within == Duration::ZERO || within > Duration::MAX_WINDOW {
        let help = format!("write from \"1us\" to \"{}\"", Duration::MAX_WINDOW);
        setup.fault(Place::scope(&["within"]), format!("a sequence cannot be within {within}"), help);
    }
    let weights: Vec<_> = roles.iter().map(|(name, role)| (name.as_str(), role.weight)).collect();
    let names: Vec<_> = weights.iter().map(|(name, _)| *name).collect();
    let scoring = Scoring::configure(ScoreSettings { values, having, min_confidence, max_evidence }, &weights, setup);
    let (mut required, mut provided) = (Vec::new(), Vec::new());
    let (mut taken, mut absent, mut absent_throughout) = (0, Roles::default(), Roles::default());
    for (role, (_, step)) in roles.iter().enumerate() {
        check(role, step, setup);
        provided.push(step.provided.as_ref().and_then(|text| Provided::configure(text, role, &names, setup)));
        match step.absent {
            Absent::Here => absent = absent.with(role),
            Absent::Throughout => absent_throughout = absent_throughout.with(role),
            Absent::No => {
                let reached = taken;
                taken += step.times.unwrap_or(1).clamp(1, MAX_TIMES);
                required.push(RequiredStep { role, taken: reached..taken, absent_before: std::mem::take(&mut absent) });
            }
        }
    }
    if let Some(role) = (1..roles.len()).find(|role| taken == 1 && absent_throughout.contains(*role)) {
        let message = "a sequence of one event has no gap in which to forbid this step";
        setup.fault(Place::role(role, "absent"), message, "write absent = true to forbid it until the window ends");
    }
    let (work_limit, has_provided) = (max_skipped.unwrap_or(DEFAULT_WORK_LIMIT), provided.iter().any(Option::is_some));
    let in_format_1 = (overlap.unwrap_or(Overlap::Skip), work_limit);
    let (overlap, max_skipped) = (overlap.unwrap_or_default(), max_skipped.unwrap_or(u32::MAX));
    let steps = Steps { required, absent_throughout, absent_at_end: absent, provided, overlap, max_skipped, scoring };
    let steps = Arc::new(steps);
    let mut search = steps.search();
    (search.work_limit, search.in_format_1) = (has_provided.then_some(work_limit), in_format_1);
    Sequence { within, steps, search: Arc::new(search) }
}

fn check(role: usize, step: &RoleSettings, setup: &mut Setup) {
    let mut fault = |key, message: &str, help: &str| setup.fault(Place::role(role, key), message, help);
    if role == 0 && step.absent != Absent::No {
        fault("absent", "the first step starts an attempt, so it cannot be absent", "put a step that happens first");
    }
    if role == 0 && step.provided.is_some() {
        fault("provided", "the first step has no earlier one to compare with", "move the condition to `where`");
    }
    match step.times {
        Some(_) if step.absent != Absent::No => {
            fault("times", "one event of an absent step fails the attempt, so it cannot repeat", "remove `times`");
        }
        Some(0) => fault("times", "a step is taken at least once", "to forbid it, write absent = true"),
        Some(times) if times > MAX_TIMES => {
            let message = format!("a step repeats at most {MAX_TIMES} times");
            fault("times", &message, "to count more events, use `min` in a co_occurrence scope");
        }
        _ => {}
    }
}
