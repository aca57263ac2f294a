//! `corrflow run` and `corrflow topics`, as a user runs them, against one real broker.

#![cfg(feature = "kafka")]

mod backlog;
mod batches;
// It and the two that it needs belong to the CLI tests, which use more of them.
#[allow(dead_code)]
#[path = "../cli/browser.rs"]
mod browser;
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
mod process;
mod repair;
mod resolution;
mod retention;
mod security;
mod site;
mod stages;
mod start;
#[allow(dead_code)]
#[path = "../cli/support.rs"]
mod support;
mod topics;
#[allow(dead_code)]
#[path = "../cli/web.rs"]
mod web;
