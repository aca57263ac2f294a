//! The command line, the console and the tools.

pub(crate) mod bench;
pub(crate) mod cli;
pub(crate) mod console;
pub(crate) mod dlq;
pub(crate) mod explain;
pub(crate) mod feedback;
pub(crate) mod init;
pub(crate) mod recanonicalize;
pub(crate) mod rules;
pub(crate) mod schema;
