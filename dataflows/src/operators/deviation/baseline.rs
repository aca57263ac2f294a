//! An entity's earlier observations, in a form that merges exactly, and the score of a new one against them.

use serde::{Deserialize, Serialize};

use crate::event::Time;
use crate::number::{FloatSum, Number};

/// A score is cut off here, so that a departure from a baseline with no spread at all is still a number.
pub(super) const MAX_SCORE: f64 = 1_000.0;
/// Without `min_spread`, a field's value is taken to vary by at least this share of its baseline.
const LEAST_RELATIVE_SPREAD: f64 = 0.05;
/// A larger observation is left out: its square could overflow, and leave its entity without a baseline for a horizon.
const MAX_OBSERVED: f64 = 1e145;

/// One role's observations. They are stored in checkpoints.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Moments {
    sum: FloatSum,
    squares: FloatSum,
}

impl Moments {
    /// The variance of `windows` observations, of which those that were not added are 0. The two terms of the usual
    /// formula nearly cancel where values are large and close together, so they are computed to twice a float's digits.
    fn variance(&self, windows: f64) -> Option<f64> {
        let (sum, mut scaled) = (split(&self.sum)?, FloatSum::default());
        split(&self.squares)?.into_iter().for_each(|part| add_product(&mut scaled, windows, part));
        sum.iter().for_each(|a| sum.iter().for_each(|b| add_product(&mut scaled, -a, *b)));
        Some(scaled.total()?.max(0.0) / (windows * windows))
    }
}

/// Adds `a` × `b` without rounding.
fn add_product(sum: &mut FloatSum, a: f64, b: f64) {
    [a * b, a.mul_add(b, -(a * b))].into_iter().filter(|part| !part.is_nan()).for_each(|part| sum.add(part));
}

/// Splits an exact sum into the nearest float and the nearest float to the remainder.
fn split(sum: &FloatSum) -> Option<[f64; 2]> {
    let (nearest, mut rest) = (sum.total()?, sum.clone());
    rest.add(-nearest);
    Some([nearest, rest.total()?])
}

/// Some windows of one entity. They are stored in checkpoints.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Past {
    /// The start of the first.
    pub start: Time,
    pub roles: Box<[Moments]>,
}

impl Past {
    pub fn of(start: Time, observations: &[Option<Number>]) -> Self {
        let moments = |observed: &Option<Number>| {
            let mut moments = Moments::default();
            if let Some(observed) = observed.as_ref().map(Number::to_f64).filter(|it| it.abs() < MAX_OBSERVED) {
                moments.sum.add(observed);
                add_product(&mut moments.squares, observed, observed);
            }
            moments
        };
        Self { start, roles: observations.iter().map(moments).collect() }
    }

    pub fn merge<'a>(mut parts: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let mut merged = parts.next()?.clone();
        for part in parts {
            merged.start = merged.start.min(part.start);
            for (total, moments) in merged.roles.iter_mut().zip(&part.roles) {
                total.sum.merge(&moments.sum);
                total.squares.merge(&moments.squares);
            }
        }
        Some(merged)
    }
}

/// The side of its baseline on which an observation can depart.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Direction {
    #[default]
    Above,
    Below,
    Both,
}

#[derive(Debug)]
pub(super) struct Role {
    /// Whether it counts events. If so, a window without any is an observation of 0.
    pub is_count: bool,
    pub direction: Direction,
    pub threshold: f64,
    pub min_spread: Option<f64>,
}

/// One role in one window. The figures are rounded as they are shown, and the rounded score decides `departs`.
pub(super) struct RoleScore {
    pub baseline: f64,
    pub spread: f64,
    pub score: f64,
    pub departs: bool,
}

impl Role {
    /// `None` while the role warms up. `elapsed` counts the windows since the first of `moments`.
    pub fn judge(&self, observed: &Number, moments: &Moments, elapsed: u64, warm_up: u64) -> Option<RoleScore> {
        let windows = Some(if self.is_count { elapsed } else { moments.sum.terms() }).filter(|it| *it >= warm_up)?;
        let baseline = moments.sum.total()? / windows as f64;
        let usual_floor = if self.is_count { 1.0 } else { baseline.abs() * LEAST_RELATIVE_SPREAD };
        let spread = moments.variance(windows as f64)?.sqrt().max(self.min_spread.unwrap_or(usual_floor));
        let distance = observed.to_f64() - baseline;
        let score = if distance == 0.0 { 0.0 } else { (distance / spread).clamp(-MAX_SCORE, MAX_SCORE) };
        let score = (score * 1e3).round() / 1e3;
        let outwards = match self.direction {
            Direction::Above => score,
            Direction::Below => -score,
            Direction::Both => score.abs(),
        };
        Some(RoleScore { baseline: shown(baseline), spread: shown(spread), score, departs: outwards >= self.threshold })
    }
}

/// Rounds to nine significant digits.
fn shown(figure: f64) -> f64 {
    format!("{figure:.8e}").parse().unwrap_or(figure)
}
