//! From a match to a correlation: its values and confidence, and the tests `having` and `min_confidence`.

mod distribution;
mod gauges;
mod running;
#[cfg(test)]
mod tests;
mod totals;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::condition::{Condition, ConditionError, Definitions, Fields};
use crate::event::{Event, Time};
use crate::module::{Confidence, Content, Place, Setup};
use crate::number::Number;

pub(crate) use gauges::Gauges;
pub(crate) use running::RunningHaving;
pub(crate) use totals::{Aggregates, NamedValues, Totals};

const DEFAULT_MAX_EVIDENCE: u32 = 20;

type Values = Vec<Option<Number>>;

// Several operators have the keys below. Each has a type of its own, so that it is described once, for users.

/// A condition on the values, by their names. A match for which it is not true is no correlation.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(extend("examples" = ["total > 500"]))]
pub(crate) struct Having(String);

/// A match with less confidence than this is no correlation.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(extend("default" = 0, "examples" = [0.5], "minimum" = 0, "maximum" = 1))]
pub(crate) struct MinConfidence(f64);

/// How many of the first events of each role are listed as evidence.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(extend("default" = DEFAULT_MAX_EVIDENCE, "examples" = [DEFAULT_MAX_EVIDENCE], "minimum" = 1))]
pub(crate) struct MaxEvidence(u32);

/// How much each event of the role adds to the confidence, which is 1 − ∏ (1 − weight)^count over the roles. If no
/// role has a weight, the confidence is 1.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[schemars(extend("default" = 0, "examples" = [0.6], "minimum" = 0, "maximum" = 1))]
pub(crate) struct Weight(f64);

/// The keys of a scope that say how a match is scored.
pub(crate) struct ScoreSettings {
    pub values: NamedValues,
    pub having: Option<Having>,
    pub min_confidence: Option<MinConfidence>,
    pub max_evidence: Option<MaxEvidence>,
}

#[derive(Debug)]
pub(crate) struct Scoring {
    pub aggregates: Aggregates,
    /// `None` if no role has a weight.
    weights: Option<Vec<f64>>,
    threshold: Threshold,
}

impl Scoring {
    /// `roles` holds each role's name and weight.
    pub fn configure(settings: ScoreSettings, roles: &[(&str, Option<Weight>)], setup: &mut Setup) -> Self {
        let max_evidence = max_evidence(settings.max_evidence, setup);
        let weight = |role: usize| share(roles[role].1.map(|it| it.0), Place::role(role, "weight"), setup);
        let has_weights = roles.iter().any(|(_, weight)| weight.is_some());
        let weights = has_weights.then(|| (0..roles.len()).map(weight).collect());
        let names: Vec<_> = roles.iter().map(|(name, _)| *name).collect();
        let aggregates = Aggregates::configure(settings.values, &names, max_evidence, setup);
        let threshold = Threshold::configure(settings.having, settings.min_confidence, &aggregates.names(), setup);
        Self { aggregates, weights, threshold }
    }

    /// The content of a match, if it passes the tests.
    pub fn score(&self, totals: Totals, end: Time) -> Option<Content> {
        let (confidence, values) = (self.confidence(&totals.counts), self.aggregates.values(&totals));
        self.threshold.content(totals, end, confidence, values)
    }

    /// The same for a match of one event, in all its roles.
    pub fn score_event(&self, event: &Event) -> Option<Content> {
        self.score(self.aggregates.total(event.roles.iter().map(|role| (event, role))), event.time() + 1)
    }

    /// The content of some events, whatever the tests.
    pub fn describe(&self, totals: Totals, end: Time) -> Content {
        let (confidence, values) = (self.confidence(&totals.counts), self.aggregates.values(&totals));
        content(totals, end, confidence, values)
    }

    /// Whether these counts reach `min_confidence`.
    pub fn is_confident(&self, counts: &[u64]) -> bool {
        self.threshold.min_confidence == 0.0 || self.confidence(counts).get() >= self.threshold.min_confidence
    }

    fn confidence(&self, counts: &[u64]) -> Confidence {
        self.weights.as_ref().map_or(Confidence::CERTAIN, |weights| {
            let doubts = weights.iter().zip(counts).map(|(weight, count)| (1.0 - weight).powf(*count as f64));
            Confidence::new(1.0 - doubts.product::<f64>())
        })
    }
}

/// `having` and `min_confidence`.
#[derive(Debug)]
pub(crate) struct Threshold {
    having: Option<Condition>,
    min_confidence: f64,
}

impl Threshold {
    pub fn configure(
        having: Option<Having>,
        min_confidence: Option<MinConfidence>,
        values: &[String],
        setup: &mut Setup,
    ) -> Self {
        let min_confidence = share(min_confidence.map(|it| it.0), Place::scope(&["min_confidence"]), setup);
        let definitions = setup.definitions();
        let report = |error: ConditionError| setup.fault(Place::scope(&["having"]), error.message, error.help);
        let having = having.and_then(|Having(text)| compile_having(&text, &definitions, values).map_err(report).ok());
        Self { having, min_confidence }
    }

    /// What a correlation says of a match, if that passes both tests.
    pub fn content(&self, totals: Totals, end: Time, score: Confidence, values: Values) -> Option<Content> {
        (score.get() >= self.min_confidence && self.having_holds(&values)).then(|| content(totals, end, score, values))
    }

    fn having_holds(&self, values: &[Option<Number>]) -> bool {
        let texts = || ValueTexts(values.iter().map(|value| value.as_ref().map(Number::to_string)).collect());
        self.having.as_ref().is_none_or(|having| having.holds(&texts()))
    }
}

fn content(totals: Totals, end: Time, confidence: Confidence, values: Values) -> Content {
    let counts = totals.counts.iter().copied().map(Some).collect();
    Content { end, confidence, counts, values, evidence: totals.evidence }
}

pub(crate) fn max_evidence(setting: Option<MaxEvidence>, setup: &mut Setup) -> u32 {
    let setting = setting.map(|it| it.0);
    if setting == Some(0) {
        let message = "a correlation lists at least one event of each role";
        let help = format!("write 1 or more; the default is {DEFAULT_MAX_EVIDENCE}");
        setup.fault(Place::scope(&["max_evidence"]), message, help);
    }
    setting.unwrap_or(DEFAULT_MAX_EVIDENCE)
}

/// A setting that must be from 0 to 1, and is 0 if left out.
fn share(setting: Option<f64>, place: Place, setup: &mut Setup) -> f64 {
    if let Some(share) = setting.filter(|share| !(0.0..=1.0).contains(share)) {
        setup.fault(place, format!("{share} is not between 0 and 1"), "write a share, such as 0.6 for 60%");
    }
    setting.unwrap_or(0.0)
}

fn compile_having(text: &str, definitions: &Definitions, values: &[String]) -> Result<Condition, ConditionError> {
    Condition::compile_with(text, definitions, &mut |name| {
        values.iter().position(|value| value == name).ok_or_else(|| ConditionError {
            message: format!("`having` reads the scope's values, and `{name}` is not one"),
            help: match values {
                [] => "declare it first, as in values = { total = \"sum($role.amount)\" }".to_owned(),
                _ => format!("its values are {}", values.join(", ")),
            },
        })
    })
}

/// A match's values as the fields of `having`, which reads text.
struct ValueTexts(Vec<Option<String>>);

impl Fields for ValueTexts {
    fn text(&self, slot: usize) -> Option<&str> {
        self.0[slot].as_deref()
    }
}
