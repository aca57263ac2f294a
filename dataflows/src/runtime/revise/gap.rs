//! Gaps: the times for which a scope may lack events, and how they limit its output.

use serde::{Deserialize, Serialize};

use crate::event::Time;

/// Why events may be missing. It is stored in checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapCause {
    /// State was shed to stay within the budget.
    StateShed,
    /// The scope was suspended.
    Suspended,
    /// Windows were narrowed.
    Narrowed,
    /// Input was shed.
    InputShed,
    /// Input was gone before it was read.
    InputLost,
    /// An attempt of a sequence reached its limit, and stopped reading.
    MaxSkipped,
}

/// An interval of event time in which events may be missing. It is stored in checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gap {
    /// The first time in it.
    pub from: Time,
    /// The first time after it; infinity while it lasts.
    pub to: Time,
    /// Why.
    pub cause: GapCause,
}

/// How the governor holds back a scope's output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutputLimits {
    /// A correlation that overlaps one of these lists it, or is withheld if it depends on an absence.
    pub gaps: Vec<Gap>,
    /// A new correlation needs this confidence. One that has been emitted is revised as usual.
    pub min_confidence: f64,
}

impl OutputLimits {
    /// The parts of the gaps that lie from `from` up to `to`.
    pub(super) fn gaps_in(&self, from: Time, to: Time) -> Vec<Gap> {
        let parts = self.gaps.iter().map(|gap| Gap { from: gap.from.max(from), to: gap.to.min(to), ..*gap });
        parts.filter(|part| part.from < part.to).collect()
    }
}
