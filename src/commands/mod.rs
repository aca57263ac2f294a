//! The commands. `cli` lists them and picks one; `common` and `flags` hold what they share.

mod bench;
pub(crate) mod cli;
mod common;
mod console;
mod dlq;
mod explain;
mod feedback;
mod flags;
mod init;
mod recanonicalize;
mod replay;
mod resume;
mod rules;
mod run;
mod scan;
mod schema;
mod status;
mod topics;
mod validate;
