//! corrflow.
