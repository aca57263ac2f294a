//! The `corrflow` command from end to end, on files: real processes, real RocksDB and real signals.

mod commands;
mod console;
mod health;
mod input;
mod library;
mod runs;
mod scopes;
mod sigma;
#[cfg(feature = "state")]
mod state;
// A build without the default features has no use for part of it.
#[cfg_attr(not(feature = "state"), allow(dead_code))]
#[path = "../support/mod.rs"]
mod support;
