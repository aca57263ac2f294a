//! How an event module builds a finding: its subject and window first, then its events, values and confidence.

use std::sync::Arc;

use super::digest::Digest;
use crate::event::Key;
use crate::module::finding::{Confidence, Content, Finding, Identity};
use crate::number::Number;
use crate::window::Window;

/// One subject of several parts, written as a composite key is, so that different parts never give the same subject.
pub fn joined(parts: &[&str]) -> Key {
    parts.iter().map(|part| part.replace('\\', "\\\\").replace('|', "\\|")).collect::<Vec<_>>().join("|").into()
}

impl Finding {
    /// A certain finding about `subject`, due when `window` ends, with no counts, values or evidence yet.
    pub fn about(subject: impl Into<Key>, window: Window) -> Self {
        let (counts, values, evidence) = Default::default();
        let content = Content { end: window.end, confidence: Confidence::CERTAIN, counts, values, evidence };
        Self::new(Identity::new(subject.into(), window.start), window.end, content)
    }

    /// Adds a digest's counts and evidence.
    #[must_use]
    pub fn with_events(mut self, digest: &Digest) -> Self {
        let Content { counts, evidence, .. } = Arc::make_mut(&mut self.content);
        counts.resize(counts.len().max(digest.counts.len()), Some(0));
        counts.iter_mut().zip(&digest.counts).for_each(|(total, count)| *total = Some(total.unwrap_or(0) + count));
        evidence.extend_from_slice(digest.evidence());
        evidence.sort();
        self
    }

    /// Adds the next of the declared values.
    #[must_use]
    pub fn with_value(mut self, value: impl Into<Option<Number>>) -> Self {
        Arc::make_mut(&mut self.content).values.push(value.into());
        self
    }

    /// Sets the confidence, from 0 to 1.
    #[must_use]
    pub fn with_confidence(mut self, score: f64) -> Self {
        Arc::make_mut(&mut self.content).confidence = Confidence::new(score);
        self
    }

    /// Says that it absorbs any findings about `subjects` in its window: their retractions name it in `replaced_by`.
    #[must_use]
    pub fn replacing(mut self, subjects: impl IntoIterator<Item = Key>) -> Self {
        let others = subjects.into_iter().filter(|subject| *subject != self.identity.subject);
        self.replaces.extend(others.map(|subject| Identity::new(subject, self.identity.start)));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_parts_stay_apart() {
        assert_eq!([["a|b", "c"], ["a", "b|c"], ["a\\", "b"]].map(|it| joined(&it)), [r"a\|b|c", r"a|b\|c", r"a\\|b"]);
    }
}
