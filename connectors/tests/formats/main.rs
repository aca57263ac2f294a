//! Tests of reading and decoding, through the public API. They share one binary to keep builds short.

mod chunking;
mod debezium;
mod files;
mod framing;
mod json;
mod logs;
mod paths;
mod support;
mod tables;
mod times;
