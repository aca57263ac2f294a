//! What a scope has given up, and what that means for its correlations.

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
    /// An attempt of a sequence reached its limit, and did not read on.
    MaxSkipped,
}

/// A piece of event time in which events may be missing. It is stored in checkpoints.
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
    /// A correlation that one of these may touch says so, and none that rests on an absence is asserted.
    pub gaps: Vec<Gap>,
    /// A correlation is not first emitted with less confidence than this. Once emitted, it is revised as ever.
    pub min_confidence: f64,
}

impl OutputLimits {
    /// The parts of the gaps that lie from `from` up to `to`.
    pub(super) fn gaps_in(&self, from: Time, to: Time) -> Vec<Gap> {
        let parts = self.gaps.iter().map(|gap| Gap { from: gap.from.max(from), to: gap.to.min(to), ..*gap });
        parts.filter(|part| part.from < part.to).collect()
    }
}
