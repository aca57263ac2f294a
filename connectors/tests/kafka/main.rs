//! The Kafka connector against real brokers.

#![cfg(feature = "kafka")]

mod reading;
mod restart;
mod security;
mod settings;
mod speed;
mod support;
mod topics;
mod writing;
