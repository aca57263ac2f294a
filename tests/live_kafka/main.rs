//! `corrflow run` and `corrflow topics`, as a user runs them, against one real broker.

#![cfg(feature = "kafka")]

mod backlog;
mod canonical;
mod clocks;
mod context;
mod debezium;
mod delivery;
mod diagnoses;
mod example;
mod explain;
mod gaps;
mod insights;
mod overload;
mod ownership;
mod process;
mod repair;
mod resolution;
mod retention;
mod security;
mod site;
mod stages;
mod start;
mod topics;
