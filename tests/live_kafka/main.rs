//! `corrflow run` and `corrflow topics`, as a user runs them, against one real broker.

#![cfg(feature = "kafka")]

mod backlog;
mod batches;
mod canonical;
mod clocks;
mod console;
mod context;
mod debezium;
mod delivery;
mod diagnoses;
mod example;
mod explain;
mod gaps;
mod insights;
mod logs;
mod overload;
mod ownership;
mod pipeline;
mod process;
mod repair;
mod resolution;
mod retention;
mod security;
mod stages;
mod start;
#[allow(dead_code, reason = "the tests in `cli` use the rest of it")]
#[path = "../support/mod.rs"]
mod support;
mod topics;
