//! Which use of a table reads it for which others, and which of them hold their rows together.
//!
//! That depends on what has run before, and so it is stored: a scope that is added to a running pipeline may need the
//! table from its start, while the others go on from where they stand.

use corrflow_dataflows::Key;
use serde::{Deserialize, Serialize};

use crate::plan::{Plan, Source};

/// There is one for each source. A source that is no table reads for itself, and has no store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UseState {
    /// The source whose partitions are read. Any other has none.
    pub reader: usize,
    /// The name under which its rows are shared and stored. `None` if its scope holds them, as earlier releases did.
    pub store: Option<Key>,
}

impl UseState {
    pub fn alone(source: usize) -> Self {
        Self { reader: source, store: None }
    }

    /// In a new run, each table is read by its first use, and the uses of one form share their rows.
    pub fn of_new_run(plan: &Plan) -> Vec<Self> {
        let of_source = |(index, source): (usize, &Source)| match &source.table_use {
            Some(table) => Self { reader: table.first, store: Some(Self::store_name(&table.form, 0)) },
            None => Self::alone(index),
        };
        plan.sources.iter().enumerate().map(of_source).collect()
    }

    /// Several stores can have one form, if they began at different times. They differ in their `number`.
    pub fn store_name(form: &str, number: usize) -> Key {
        format!("{form}.{number}").into()
    }
}
