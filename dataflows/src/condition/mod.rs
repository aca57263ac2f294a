//! SQL conditions.
