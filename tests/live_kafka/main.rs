//! `corrflow run` and `corrflow topics`, as a user runs them, against one real broker.

#![cfg(feature = "kafka")]

mod backlog;
mod canonical;
mod debezium;
mod delivery;
mod example;
mod gaps;
mod process;
mod security;
mod site;
mod stages;
mod start;
mod topics;
