//! What a live run remembers of a table's files. It is stored in checkpoints; the rows are the scope's to keep.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TableState {
    /// The digests of the files as they were when they last took effect.
    pub digests: Option<Vec<FileDigest>>,
    /// Hashes of the rows that are in a `dlq` output, so that they go there once and not at every edit.
    pub set_aside: BTreeSet<u64>,
}

/// Tells a file that was only appended to from one that was edited.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileDigest {
    pub name: String,
    pub records: usize,
    pub hash: u64,
}
