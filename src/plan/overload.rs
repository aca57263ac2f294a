//! What a pipeline agrees to give up when it falls behind its input, step by step.

use corrflow_dataflows::Duration;
use serde::{Deserialize, Serialize};

use super::Scope;

// They are stored, and are the words of a pipeline's `never` and `last_step`.
/// The steps of overload, in the order in which they are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    #[default]
    None,
    Backpressure,
    Suspend,
    RaiseThreshold,
    Narrow,
    ShedInput,
}

impl Step {
    pub const ALL: [Self; 6] =
        [Self::None, Self::Backpressure, Self::Suspend, Self::RaiseThreshold, Self::Narrow, Self::ShedInput];

    pub fn name(self) -> &'static str {
        ["none", "backpressure", "suspend", "raise_threshold", "narrow", "shed_input"][self as usize]
    }
}

/// The `[overload]` table. Without one, the last step is backpressure.
#[derive(Clone, Debug)]
pub(crate) struct Overload {
    /// `None` goes by the retention of the topics.
    pub max_lag: Option<Duration>,
    pub patience: Duration,
    pub last_step: Step,
    pub suspend_below: u32,
    pub min_confidence: f64,
    /// In percent.
    pub narrow_to: u8,
    pub max_shed: u8,
}

impl Overload {
    /// Whether a step applies to a scope.
    pub fn touches(&self, step: Step, scope: &Scope) -> bool {
        let declaration = scope.operator.declaration();
        let is_suspended = scope.priority < self.suspend_below && !scope.never.contains(&Step::Suspend);
        match step {
            _ if step > self.last_step || scope.never.contains(&step) => false,
            Step::None | Step::Backpressure => true,
            Step::Suspend => is_suspended,
            _ if is_suspended => false,
            // Half a window would make an absence of what was left out, and a false baseline.
            Step::Narrow => {
                declaration.windows.is_tumbling() && !declaration.rests_on_absence && declaration.history.is_none()
            }
            Step::RaiseThreshold | Step::ShedInput => true,
        }
    }
}
