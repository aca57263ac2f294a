//! Runs a plan. A replay and a live run go through the same code, and differ only in their `Input`.
//!
//! The `launcher` starts the threads. Each `worker` restores its share of the checkpoint and then runs the one loop:
//! agree with the others on a round, compute it, and hand the output to the leader's `committer`, which writes it to
//! the sinks and makes it durable.
//!
//! - In a [`replay`] the clock is recorded in the input and the partitions end, so the ticks follow from the files.
//! - A [`live`] run cuts ticks by the wall clock, so it writes each one down in the commit log first.

mod account;
mod committer;
pub(crate) mod health;
mod launcher;
pub(crate) mod live;
mod pacer;
mod progress_bar;
pub(crate) mod replay;
mod time_range;
mod worker;

pub(crate) use account::Account;
pub(crate) use pacer::Pacer;
pub(crate) use time_range::TimeRange;
