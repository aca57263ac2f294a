//! The steps by which a live run gives up work under overload.

use serde::{Deserialize, Serialize};

// The variants are stored in checkpoints and written in pipelines, so their names and order must not change.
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
