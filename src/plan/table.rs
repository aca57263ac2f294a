//! One context's use of a reference table.
//!
//! Each use is a source of the plan, named `SCOPE.CONTEXT`, with counts and `dlq` records of its own. But the uses of a
//! table have one layout, so one of them can read it for the others.

use corrflow_dataflows::Duration;

use super::ScopeIndex;

#[derive(Clone)]
pub(crate) struct TableUse {
    pub scope: ScopeIndex,
    /// Its place among that scope's inputs.
    pub place: u8,
    pub ttl: Option<Duration>,
    /// A hash of the table, the columns that are kept of it and the `ttl`. Uses of one form can share their rows.
    pub form: String,
    /// The positions among the sources of the table's first use, and of the first use of this form.
    pub first: usize,
    pub first_alike: usize,
    /// Whether `first` is this very use.
    pub is_first: bool,
}
