//! The correlation logic of corrflow.

pub mod condition;
pub mod number;
