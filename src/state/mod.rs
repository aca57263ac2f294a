//! What a run keeps so that it can go on after a crash: checkpoints and, for a live run, the commit log.

pub(crate) mod checkpoint;
pub(crate) mod commit_log;
