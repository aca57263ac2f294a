#![doc = include_str!("../README.md")]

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
