//! The commands. `cli` lists them and picks one; `common` and `flags` hold what they share.

mod bench;
pub(crate) mod cli;
mod common;
pub(crate) mod console;
pub(crate) mod dlq;
pub(crate) mod explain;
pub(crate) mod feedback;
mod flags;
pub(crate) mod init;
pub(crate) mod recanonicalize;
mod replay;
mod resume;
pub(crate) mod rules;
mod run;
pub(crate) mod schema;
mod status;
mod topics;
mod validate;
