//! An entity's earlier observations, in a form that merges exactly, and how a new one is held against them.

use serde::{Deserialize, Serialize};

use crate::number::{Number, Sum};
use crate::time::Time;

/// A score is cut off here, so that a departure from a baseline with no spread at all is still a number.
pub(super) const MAX_SCORE: f64 = 1_000.0;
/// Without `min_spread`, a field's value is taken to vary by at least this share of its baseline.
const LEAST_RELATIVE_SPREAD: f64 = 0.05;

/// One role's observations. They are stored in checkpoints.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Moments {
    sum: Sum,
    squares: Sum,
}

/// Some windows of one entity. They are stored in checkpoints.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Past {
    /// Of the first.
    pub start: Time,
    pub roles: Box<[Moments]>,
}

impl Past {
    pub fn of(start: Time, observations: &[Option<Number>]) -> Self {
        let moments = |observed: &Option<Number>| {
            let mut moments = Moments::default();
            // One absurd value must not leave an entity without a baseline for the whole horizon.
            let square = observed.as_ref().and_then(|it| Number::from_f64(it.to_f64() * it.to_f64()));
            if let Some((observed, square)) = observed.as_ref().zip(square.filter(|it| it.to_f64() < 1e290)) {
                moments.sum.add(observed);
                moments.squares.add(&square);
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
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Direction {
    #[default]
    Above,
    Below,
    Both,
}

#[derive(Debug)]
pub(super) struct Role {
    /// Then a window without events is an observation too, of 0.
    pub is_count: bool,
    pub direction: Direction,
    pub threshold: f64,
    pub min_spread: Option<f64>,
}

/// The figures are rounded as they are shown, and the score is tested so.
pub(super) struct Verdict {
    pub baseline: f64,
    pub spread: f64,
    pub score: f64,
    pub departs: bool,
}

impl Role {
    /// `None` while the role warms up. `elapsed` counts the windows since the first of `moments`.
    pub fn judge(&self, observed: &Number, moments: &Moments, elapsed: u64, warm_up: u64) -> Option<Verdict> {
        let windows = Some(if self.is_count { elapsed } else { moments.sum.terms() }).filter(|it| *it >= warm_up)?;
        let mean = |sum: &Sum| sum.total().map(|total| total.to_f64() / windows as f64);
        let baseline = mean(&moments.sum)?;
        let usual_floor = if self.is_count { 1.0 } else { baseline.abs() * LEAST_RELATIVE_SPREAD };
        let deviation = (mean(&moments.squares)? - baseline * baseline).max(0.0).sqrt();
        let spread = deviation.max(self.min_spread.unwrap_or(usual_floor));
        let distance = observed.to_f64() - baseline;
        let score = if distance == 0.0 { 0.0 } else { (distance / spread).clamp(-MAX_SCORE, MAX_SCORE) };
        let score = (score * 1e3).round() / 1e3;
        let outwards = match self.direction {
            Direction::Above => score,
            Direction::Below => -score,
            Direction::Both => score.abs(),
        };
        Some(Verdict { baseline: shown(baseline), spread: shown(spread), score, departs: outwards >= self.threshold })
    }
}

/// Nine significant digits.
fn shown(figure: f64) -> f64 {
    format!("{figure:.8e}").parse().unwrap_or(figure)
}
