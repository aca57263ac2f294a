//! The built-in operators.

mod co_occurrence;
mod deviation;
mod scoring;
mod sequence;
mod window_schema;

pub use co_occurrence::CoOccurrence;
pub use deviation::Deviation;
pub use sequence::Sequence;
