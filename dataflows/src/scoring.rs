//! From a match to a correlation: its values and confidence, and the tests `having` and `min_confidence`.

use crate::condition::{Condition, ConditionError, Fields};
use crate::finding::{Confidence, Content};
use crate::number::Number;
use crate::setup::{Place, Setup};
use crate::time::Time;
use crate::totals::{Measures, NamedValues, Totals};

const DEFAULT_MAX_EVIDENCE: u32 = 20;

/// The keys of a scope that say how a match is scored.
pub(crate) struct ScoreSettings {
    pub values: NamedValues,
    pub having: Option<String>,
    pub min_confidence: Option<f64>,
    pub max_evidence: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Scoring {
    pub measures: Measures,
    /// `None` if no role has a weight.
    weights: Option<Vec<f64>>,
    having: Option<Condition>,
    min_confidence: f64,
}

impl Scoring {
    /// `roles` holds each role's name and weight.
    pub fn configure(settings: ScoreSettings, roles: &[(&str, Option<f64>)], setup: &mut Setup) -> Self {
        let max_evidence = settings.max_evidence.unwrap_or(DEFAULT_MAX_EVIDENCE);
        if max_evidence == 0 {
            let message = "a correlation lists at least one event of each role";
            setup.fault(Place::scope(&["max_evidence"]), message, "write 1 or more; the default is 20");
        }
        let mut share = |share: Option<f64>, place: Place| {
            if let Some(share) = share.filter(|share| !(0.0..=1.0).contains(share)) {
                setup.fault(place, format!("{share} is not between 0 and 1"), "write a share, such as 0.6 for 60%");
            }
            share.unwrap_or(0.0)
        };
        let min_confidence = share(settings.min_confidence, Place::scope(&["min_confidence"]));
        let weights = roles.iter().enumerate().map(|(role, (_, weight))| share(*weight, Place::role(role, "weight")));
        let weights = Some(weights.collect()).filter(|_| roles.iter().any(|(_, weight)| weight.is_some()));
        let names: Vec<_> = roles.iter().map(|(name, _)| *name).collect();
        let measures = Measures::configure(settings.values, &names, max_evidence, setup);
        let having = settings.having.and_then(|text| {
            let report = |error: ConditionError| setup.fault(Place::scope(&["having"]), error.message, error.help);
            compile_having(&text, &measures.names()).map_err(report).ok()
        });
        Self { measures, weights, having, min_confidence }
    }

    /// The content of a match, if it passes the tests.
    pub fn score(&self, totals: Totals, end: Time) -> Option<Content> {
        let confidence = self.weights.as_ref().map_or(Confidence::CERTAIN, |weights| {
            let doubts = weights.iter().zip(totals.counts()).map(|(weight, count)| (1.0 - weight).powf(*count as f64));
            Confidence::new(1.0 - doubts.product::<f64>())
        });
        let values = self.measures.values(&totals);
        let passes = |having: &Condition| having.holds(&Texts::of(&values));
        if confidence.get() < self.min_confidence || !self.having.as_ref().is_none_or(passes) {
            return None;
        }
        let counts = totals.counts().iter().copied().map(Some).collect();
        Some(Content { end, confidence, counts, values, evidence: totals.evidence })
    }
}

fn compile_having(text: &str, values: &[String]) -> Result<Condition, ConditionError> {
    Condition::compile(text, &mut |name| {
        values.iter().position(|value| value == name).ok_or_else(|| ConditionError {
            message: format!("`having` reads the scope's values, and `{name}` is not one"),
            help: match values {
                [] => "declare it first, as in values = { total = \"sum($role.amount)\" }".to_owned(),
                _ => format!("its values are {}", values.join(", ")),
            },
        })
    })
}

struct Texts(Vec<Option<String>>);

impl Texts {
    fn of(values: &[Option<Number>]) -> Self {
        Self(values.iter().map(|value| value.as_ref().map(Number::to_string)).collect())
    }
}

impl Fields for Texts {
    fn text(&self, slot: usize) -> Option<&str> {
        self.0[slot].as_deref()
    }
}
