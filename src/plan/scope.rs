//! A scope, and what it reads from each of its sources.

use std::sync::Arc;

use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{Emit, Operator, SideInputs};
use corrflow_dataflows::{Column, ColumnUses, Duration, Key, Roles};
use serde::{Deserialize, Serialize};

use super::{Alternative, Rule, Slots, Step, Subject};

/// Identifies a scope from one plan to the next, wherever it stands in the pipeline file. It is the scope's name.
///
/// Whatever can outlive a plan refers to scopes by this: checkpoints, and the console's cache and page cursors.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct ScopeId(Key);

impl ScopeId {
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

/// A scope's position in [`Plan::scopes`](super::Plan::scopes), and in the lists that run parallel to it. It changes
/// when scopes are added, removed or reordered, so it means nothing without its plan.
pub(crate) type ScopeIndex = usize;

/// Up to this many scopes, what is written for people has lines for each. Beyond it, most scopes are summed up.
pub(crate) const FEW_SCOPES: usize = 20;
/// Up to this many scopes, each has its file and its metrics whether it finds anything or not.
pub(crate) const MANY_SCOPES: usize = 100;

pub(crate) struct Scope {
    pub name: String,
    /// Its title, severity and so on, if it has any.
    pub rule: Option<Arc<Rule>>,
    /// A disabled scope stays in the plan and keeps its state, but takes no event and starts no correlation.
    pub is_enabled: bool,
    /// False if only other scopes and insights get its correlations.
    pub has_output: bool,
    /// Whether it comes from another file than the pipeline's own.
    pub is_included: bool,
    /// Where its correlations go on Kafka, if not to `correlation.NAME`.
    #[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only Kafka needs it"))]
    pub topic: Option<String>,
    /// A hash of all that its stored state depends on.
    pub fingerprint: String,
    /// Its entity class, which is empty if it names none.
    pub class: String,
    /// The configured module, with its type erased.
    pub operator: Arc<dyn Operator>,
    pub allowed_lateness: Duration,
    pub emit: Emit,
    pub roles: Vec<Role>,
    /// The text of its `having`. Only messages read it.
    pub having: Option<String>,
    /// One for each source, in the order in which the roles first name them; then one for each context.
    pub inputs: Vec<Input>,
    pub sides: SideInputs,
    pub max_broadcast_bytes: u64,
    pub priority: u32,
    pub state_budget: Option<u64>,
    /// The steps of overload that it is spared.
    pub never: Vec<Step>,
    /// How many scopes' correlations lie between it and the raw events.
    pub depth: u32,
}

pub(crate) struct Role {
    pub name: String,
    /// That of its own table. Its alternatives can have others.
    pub source: usize,
    /// The names in `fields`, and the columns that hold their JSON.
    pub fields: Vec<(String, Column)>,
    /// Whether it has an `entity_key`. Only messages read it.
    pub has_own_key: bool,
    /// Its `max`, or 0 for an absent step. Only messages read it.
    pub most: Option<i64>,
}

/// How a scope reads the records of one source.
pub(crate) struct Input {
    pub source: usize,
    pub usage: Usage,
    /// Whether a record replaces the earlier one with its id.
    pub revises: bool,
    /// A canonical topic has a copy of each event for each entity class. The scope takes the copies of this class.
    pub class: String,
    pub subject: Subject,
    /// Whether an event without an entity is taken too, with the empty text for one.
    pub takes_unnamed: bool,
    /// The roles on this source, each with its `where`. A role is listed once for each of its alternatives here.
    pub conditions: Vec<(usize, Option<Condition>)>,
    /// The roles whose `where` reads context. Only the worker that owns the entity has that, so it decides them.
    pub deferred: Vec<(usize, Condition)>,
    /// One for each of the scope's columns; `None` where no role on this source needs it.
    pub columns: Vec<Option<ColumnRead>>,
}

/// The selection of a Sigma rule's condition that picks the records of its log source.
pub(crate) const LOG_SOURCE: &str = "logsource";

/// The slot by which a deferred condition refers to context. No record has it.
pub(crate) const CONTEXT_SLOT: usize = usize::MAX;

/// What a scope does with a source's records.
#[derive(Clone)]
pub(crate) enum Usage {
    Events,
    Broadcast,
    /// They are rows to look up. Those of a table go `everywhere`, to every worker, and the others to their entity's
    /// worker. A record that satisfies `removed` removes its row.
    Rows {
        everywhere: bool,
        removed: Option<Condition>,
    },
}

impl Usage {
    pub fn is_everywhere(&self) -> bool {
        matches!(self, Self::Broadcast | Self::Rows { everywhere: true, .. })
    }

    pub fn is_rows(&self) -> bool {
        matches!(self, Self::Rows { .. })
    }
}

pub(crate) struct ColumnRead {
    /// Events that play none of these leave the column null.
    pub roles: Roles,
    pub value: ColumnValue,
    pub uses: ColumnUses,
}

#[derive(Clone, PartialEq)]
pub(crate) enum ColumnValue {
    Text(Slots),
    Json(usize),
    /// That of the first alternative that the record fits. None of them is a further choice.
    Either(Vec<(Alternative, ColumnValue)>),
}

impl Scope {
    pub fn id(&self) -> ScopeId {
        ScopeId::new(&self.name)
    }

    /// The sources of a role's alternatives, besides its own, each with its place among the inputs.
    pub fn other_sources(&self, role: usize) -> impl Iterator<Item = (u8, usize)> {
        let is_other = move |input: &Input| {
            input.source != self.roles[role].source
                && !input.usage.is_rows()
                && input.conditions.iter().any(|(other, _)| *other == role)
        };
        (0..).zip(&self.inputs).filter(move |(_, input)| is_other(input)).map(|(place, input)| (place, input.source))
    }

    /// The paths below `counts` and `values` that its correlations have, such as `values.total`.
    pub fn figure_paths(&self) -> Vec<String> {
        let values = self.operator.declaration().values.into_iter().map(|value| format!("values.{value}"));
        self.roles.iter().map(|role| format!("counts.{}", role.name)).chain(values).collect()
    }

    /// How far behind its watermark and its settled watermark those of its readers stay. An alert on a burst must not
    /// wait for late events, so its readers confirm their results as soon as it does. So do those of a scope that has no
    /// output, which is only a step on the way to their alerts.
    pub fn lags_of_readers(&self) -> [Duration; 2] {
        let is_prompt = self.operator.declaration().finds_bursts() || !self.has_output && self.emit != Emit::Final;
        [if is_prompt { Duration::ZERO } else { self.allowed_lateness }, self.allowed_lateness]
    }

    /// How far before its window a correlation can depend on events.
    pub fn looks_back(&self) -> Duration {
        let declaration = self.operator.declaration();
        // An earlier event can open the same session or burst, or a match that displaces this one.
        let is_chained = declaration.windows.is_unbounded() || declaration.follows_pattern();
        let context = self.sides.lookups.iter().filter(|lookup| lookup.matches.is_none()).map(|lookup| lookup.ttl);
        let own = [declaration.history, declaration.remembers(), declaration.windows.width().filter(|_| is_chained)];
        context.chain(own).flatten().max().unwrap_or_default()
    }

    /// The longest time from an event until a correlation that depends on it is due. Sessions and bursts last longer.
    pub fn reach(&self) -> Duration {
        let width = self.operator.declaration().windows.width().unwrap_or_default();
        Duration::from_micros(width.micros() + self.looks_back().micros())
    }
}
