//! A pipeline file after every check: names resolved to numbers, conditions compiled, modules configured.

use std::path::PathBuf;
use std::sync::Arc;

use corrflow_connectors::{Layout, TimeParser};
use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{Emit, Operator};
use corrflow_dataflows::{Column, Duration, Roles};

/// The slots, in a source's [`Layout`], of one field or of the parts of a composite one.
pub(crate) type Slots = Vec<usize>;

pub(crate) struct Plan {
    pub name: String,
    pub tick: Duration,
    pub checkpoint_interval: Option<Duration>,
    pub sources: Vec<Source>,
    pub scopes: Vec<Scope>,
}

pub(crate) struct Source {
    pub name: String,
    /// One partition each.
    pub files: Vec<PathBuf>,
    /// Holds only the fields that the plan reads.
    pub layout: Layout,
    pub time: Slots,
    pub arrival: Option<Slots>,
    pub time_parser: TimeParser,
    pub event_id: Option<Slots>,
    /// `None` is `"unbounded"`.
    pub max_skew: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub max_future: Duration,
    pub dedup_window: Duration,
}

pub(crate) struct Scope {
    pub name: String,
    /// A configured module; `Arc::new(module)` converts to it.
    pub operator: Arc<dyn Operator>,
    pub allowed_lateness: Duration,
    pub emit: Emit,
    pub roles: Vec<Role>,
    /// One for each source, in the order in which the roles first name them.
    pub inputs: Vec<Input>,
}

pub(crate) struct Role {
    pub name: String,
    /// The names in `fields`, and the columns that hold their JSON.
    pub fields: Vec<(String, Column)>,
}

/// How a scope reads the records of one source.
pub(crate) struct Input {
    pub source: usize,
    pub entity: Slots,
    /// The roles on this source, each with its `where`.
    pub conditions: Vec<(usize, Option<Condition>)>,
    /// One for each of the scope's columns; `None` where no role on this source needs it.
    pub columns: Vec<Option<ColumnRead>>,
}

pub(crate) struct ColumnRead {
    /// Events that play none of these leave the column null.
    pub roles: Roles,
    pub value: ColumnValue,
}

pub(crate) enum ColumnValue {
    Text(Slots),
    Json(usize),
}

impl Plan {
    /// Each scope that reads `source`, and the source's place among that scope's inputs.
    pub fn readers(&self, source: usize) -> impl Iterator<Item = (usize, usize)> {
        let place = move |scope: &Scope| scope.inputs.iter().position(|input| input.source == source);
        self.scopes.iter().enumerate().filter_map(move |(index, scope)| Some((index, place(scope)?)))
    }
}

impl Source {
    pub fn deduplicates(&self) -> bool {
        self.event_id.is_some() && self.dedup_window > Duration::ZERO
    }

    /// The names of some fields, for a message.
    pub fn describe(&self, slots: &[usize]) -> String {
        slots.iter().map(|slot| format!("`{}`", self.layout.fields[*slot])).collect::<Vec<_>>().join(" with ")
    }
}
