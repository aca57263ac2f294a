//! What every other part needs: errors, logging, text for people, signals and versioned records.

pub(crate) mod clock;
pub(crate) mod dictionary;
pub(crate) mod error;
pub(crate) mod faults;
pub(crate) mod log;
pub(crate) mod memory;
pub(crate) mod paths;
#[cfg(test)]
pub(crate) mod reference;
pub(crate) mod signals;
pub(crate) mod size;
pub(crate) mod suggest;
pub(crate) mod text;
pub(crate) mod threads;
pub(crate) mod versioned;
