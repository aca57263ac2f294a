//! All that an operator of your own needs. The manual's page follows.
//!
#![doc = include_str!("../../docs/modules.md")]

pub use corrflow_dataflows::number::{Number, Sum};
pub use corrflow_dataflows::{
    Citation, Collection, Column, Confidence, Content, Course, Declaration, Digest, Duration, Event, EventModule,
    Field, FieldNames, Finding, INFINITY, Identity, Key, MINUS_INFINITY, Module, Move, Outline, Overlap, Pane, Pattern,
    Place, Position, Progress, Reading, Roles, Setup, Step, Tally, Time, Window, Windows, digest, joined,
    reduce_in_place,
};
pub use {differential_dataflow, timely};
