//! The correlation logic of corrflow, on timely and differential dataflow. It has no I/O and reads no clock.
//!
//! A scope is a [`Module`]: a function from a collection of events to a collection of findings. [`CoOccurrence`],
//! [`Sequence`] and [`Deviation`] are the built-in ones. [`runtime`] holds what the engine puts around a module.

mod calendar;
mod co_occurrence;
pub mod condition;
mod deviation;
mod event;
mod event_module;
mod finding;
mod list;
mod module;
pub mod number;
mod offset;
mod packed;
mod pattern;
pub mod runtime;
mod scoring;
mod sequence;
mod setup;
mod tie;
mod time;
mod totals;
mod windows;

pub use co_occurrence::CoOccurrence;
pub use deviation::Deviation;
pub use event::{Column, Event, Key, Position, Roles, in_order};
pub use event_module::{Adapter, Digest, EventModule, Field, ModuleFault, Outline, digest, joined};
pub use finding::{Citation, Confidence, Content, Finding, Identity};
pub use module::{Collection, Declaration, Module, Pane, Step, Tally, reduce_in_place};
pub use offset::Offset;
pub use pattern::{Course, Move, Overlap, Pattern, Progress};
pub use sequence::Sequence;
pub use setup::{ColumnRequest, ColumnUses, FieldNames, Place, Reading, SettingFault, Setup};
pub use tie::Tie;
pub use time::{Duration, INFINITY, MINUS_INFINITY, Tick, Time};
pub use windows::{Window, Windows};
