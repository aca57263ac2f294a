//! What a pipeline agrees to give up when it falls behind its input, step by step.

use corrflow_dataflows::Duration;

use super::{Scope, Step};

/// The `[overload]` table. Without one, the last step is backpressure.
#[derive(Clone, Debug)]
pub(crate) struct Overload {
    /// If this is `None`, the limit follows from the retention of the topics.
    pub max_lag: Option<Duration>,
    pub patience: Duration,
    pub last_step: Step,
    pub suspend_below: u32,
    pub min_confidence: f64,
    /// This and `max_shed` are percentages.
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
            // Events that are left out of a window would look like an absence, or would distort a baseline.
            Step::Narrow => {
                declaration.windows.is_tumbling() && !declaration.rests_on_absence && declaration.history.is_none()
            }
            Step::RaiseThreshold | Step::ShedInput => true,
        }
    }
}
