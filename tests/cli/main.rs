//! The `corrflow` command from end to end, on files: real processes, real RocksDB and real signals.

#[cfg(feature = "state")]
mod cluster;
mod debezium;
mod derive;
mod examples;
mod failures;
#[cfg(feature = "state")]
mod formats;
#[cfg(feature = "state")]
mod live;
#[cfg(feature = "s3")]
mod remote;
mod replay;
#[cfg(feature = "state")]
mod resume;
mod stdin;
// A build without the default features has no use for part of it.
#[cfg_attr(not(feature = "state"), allow(dead_code))]
mod support;
mod trace;
mod untidy;
