//! The parts of the benchmark that run from Kafka to Kafka, exactly once, on a broker of their own.

pub mod backlog;
mod contender;
pub mod latency;
mod receiver;
mod stage;
