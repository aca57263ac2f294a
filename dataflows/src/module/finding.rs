//! What a module computes: findings, which the engine turns into versioned correlations.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::event::{Event, Key, Position, Time};
use crate::number::Number;

/// What makes two findings versions of one correlation. Its public id is a hash of this and the scope's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// The start of its window.
    pub start: Time,
    /// The entity that it is about.
    pub subject: Key,
    /// For a match, its first event, which tells it from others with the same subject and start.
    pub first_event: Option<Position>,
}

impl Identity {
    /// The only correlation about `subject` in the window from `start`.
    pub fn new(subject: Key, start: Time) -> Self {
        Self { start, subject, first_event: None }
    }

    /// The correlation about `subject` that starts with this event.
    pub(crate) fn of_event(subject: Key, first: Position) -> Self {
        Self { start: first.time, subject, first_event: Some(first) }
    }
}

/// A score from 0 to 1, in millionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Confidence(u32);

impl Confidence {
    /// No doubt.
    pub const CERTAIN: Self = Self(1_000_000);

    /// The nearest confidence to `score`; a tie goes to the even one.
    pub fn new(score: f64) -> Self {
        let score = score.clamp(0.0, 1.0);
        let scaled = score * 1e6;
        // The product may have been rounded onto a tie that the score itself is not on.
        let lost = score.mul_add(1e6, -scaled);
        let nudge = if scaled.fract() == 0.5 && lost != 0.0 { 0.25_f64.copysign(lost) } else { 0.0 };
        Self((scaled + nudge).round_ties_even() as u32)
    }

    /// The score.
    pub fn get(self) -> f64 {
        f64::from(self.0) / 1e6
    }
}

/// An event listed as evidence for one role. Citations sort as evidence is listed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Citation {
    /// The event.
    pub event: Event,
    /// The role's position in the scope.
    pub role: u8,
}

/// What a correlation says. A change to it makes a new version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Content {
    /// The end of its window.
    pub end: Time,
    /// Its score.
    pub confidence: Confidence,
    /// The number of events of each role; `None` leaves the role out.
    pub counts: SmallVec<[Option<u64>; 3]>,
    /// One for each name in [`Declaration::values`](crate::Declaration::values).
    pub values: Vec<Option<Number>>,
    /// The events that it lists, sorted.
    pub evidence: Vec<Citation>,
}

/// A correlation as it follows from the events so far.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    /// Which correlation this is.
    pub identity: Identity,
    /// The watermark at which it is confirmed: the end of the pane that it was found in, or a match's due time.
    pub due: Time,
    /// What it says.
    pub content: Arc<Content>,
    /// Correlations that this one absorbed. If one of them is retracted in the same tick, it points here.
    pub replaces: Vec<Identity>,
}

impl Finding {
    pub(crate) fn new(identity: Identity, due: Time, content: Content) -> Self {
        Self { identity, due, content: Arc::new(content), replaces: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn confidence_rounds_the_exact_score() {
        let rounded = [0.0078125, 0.9921875, 0.0000025, 0.0000035, 2.0, f64::NAN].map(|score| Confidence::new(score).0);
        assert_eq!(rounded, [7_812, 992_188, 3, 3, 1_000_000, 0]);
    }
}
