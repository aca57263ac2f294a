//! The built-in operators, one folder each. Start at a folder's `mod.rs`: its `correlate` is the whole operator, as a
//! function from a differential collection of panes to one of findings. `scoring` is what they share.

mod co_occurrence;
mod deviation;
mod first_seen;
mod scoring;
mod sequence;
mod single_event;

pub use co_occurrence::CoOccurrence;
pub use deviation::Deviation;
pub use first_seen::FirstSeen;
pub use sequence::Sequence;
pub use single_event::SingleEvent;
