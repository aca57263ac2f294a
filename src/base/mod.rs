//! What every other part needs: errors, logging, text for people, signals and versioned records.

pub(crate) mod error;
pub(crate) mod faults;
pub(crate) mod log;
pub(crate) mod signals;
pub(crate) mod text;
pub(crate) mod versioned;
