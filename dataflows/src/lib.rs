//! The correlation logic of corrflow, on timely and differential dataflow. It has no I/O and reads no clock.
//!
//! A scope is a [`Module`]: a function from a collection of events to a collection of findings. [`CoOccurrence`],
//! [`Sequence`] and [`Deviation`] are the built-in ones. [`runtime`] holds what the engine puts around a module.

pub mod condition;
mod event;
mod module;
pub mod number;
mod operators;
pub mod runtime;
mod window;

pub use event::{
    Column, Duration, Event, INFINITY, Key, MINUS_INFINITY, Offset, Position, Roles, Tick, Tie, Time, in_order,
};
pub use module::*;
pub use operators::*;
pub use window::{Window, Windows};
