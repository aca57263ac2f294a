//! The state folder, against real RocksDB and a real MinIO.
#![cfg(feature = "state")]

mod checkpoints;
mod crashes;
#[cfg(feature = "s3")]
mod minio;
mod ownership;
#[cfg(feature = "s3")]
mod remote;
mod support;
