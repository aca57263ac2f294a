//! The `corrflow` command from end to end, on files: real processes, real RocksDB and real signals.

mod aliases;
mod bench;
// A build without the default features has no use for part of it.
#[cfg_attr(not(feature = "state"), allow(dead_code))]
mod browser;
mod budgets;
mod causes;
mod changes;
#[cfg(feature = "state")]
mod clocks;
#[cfg(feature = "state")]
mod cluster;
mod console;
#[cfg(feature = "state")]
mod consumer;
mod context;
mod debezium;
mod debezium_rows;
mod derive;
mod deviation;
#[cfg(feature = "state")]
mod diagnoses;
#[cfg(feature = "state")]
mod dlq;
mod examples;
mod explain;
mod failures;
#[cfg(feature = "state")]
mod formats;
mod init;
mod insight_bounds;
mod insights;
mod json;
mod listing;
#[cfg(feature = "state")]
mod live;
#[cfg(feature = "state")]
mod liveness;
#[cfg(feature = "state")]
mod logs;
#[cfg(feature = "state")]
mod memory;
#[cfg(feature = "state")]
mod metrics;
#[cfg(feature = "state")]
mod ownership;
mod page;
mod page_correlation;
mod page_list;
mod recanonicalize;
#[cfg(feature = "s3")]
mod remote;
mod replay;
#[cfg(feature = "state")]
mod resume;
#[cfg(feature = "state")]
mod rotated_log;
#[cfg(feature = "state")]
mod rotation;
#[cfg(feature = "state")]
mod rotation_unseen;
mod rules;
mod schema;
mod sequences;
mod sharing;
mod shop;
#[cfg(feature = "state")]
mod shop_live;
mod stdin;
mod story;
// A build without the default features has no use for part of it.
#[cfg_attr(not(feature = "state"), allow(dead_code))]
mod support;
#[cfg(feature = "state")]
mod tables;
mod times;
mod trace;
mod untidy;
mod values;
mod web;
mod writeback;
