//! What a run keeps: checkpoints, the commit log, and the state that does not fit in memory.

pub(crate) mod checkpoint;
