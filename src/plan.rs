//! A pipeline file after every check: names resolved to numbers, conditions compiled, modules configured.

use std::path::PathBuf;
use std::sync::Arc;

use corrflow_connectors::{Layout, TimeParser};
use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{Emit, Operator};
use corrflow_dataflows::{Column, Duration, Roles, Time};

use crate::pipeline::Patterns;

/// The slots, in a source's [`Layout`], of one field or of the parts of a composite one.
pub(crate) type Slots = Vec<usize>;

pub(crate) struct Plan {
    pub name: String,
    pub tick: Duration,
    pub checkpoint_interval: Option<Duration>,
    pub kafka: Option<Kafka>,
    /// Of all that output depends on, the tick aside.
    pub fingerprint: String,
    pub sources: Vec<Source>,
    pub scopes: Vec<Scope>,
}

/// What a pipeline is loaded for. It decides which of a source's `path`, `topic` and `canonical` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Validate,
    Replay,
    Run(Stage),
}

/// The part of a pipeline that one deployment runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Stage {
    /// Correlate straight from the sources, and write their canonical topics too
    All,
    /// Only write the canonical topics
    Ingest,
    /// Only correlate, reading the canonical topic of each source that has one
    Correlate,
}

#[derive(Clone)]
pub(crate) enum Setting {
    Plain(String),
    /// The name of an environment variable.
    Env(String),
}

pub(crate) struct Kafka {
    pub brokers: Setting,
    pub domain: String,
    /// Of the topics that corrflow creates.
    pub partitions: u32,
    pub replication: Option<u16>,
    pub settings: Vec<(String, Setting)>,
}

/// Where a topic is first read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Earliest,
    Latest,
    At(Time),
}

/// What a source's stored state depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct SourceFingerprints {
    /// What its cursors point into.
    pub log: String,
    /// What its remembered ids mean.
    pub ids: String,
}

/// The events of a source on their way to or from `canonical.<domain>.<type>`.
pub(crate) struct Canonical {
    pub topic: String,
    /// Whether this run reads the topic in place of the source.
    pub is_read: bool,
    /// If this run writes the topic: each entity class and its key.
    pub written: Vec<(String, Slots)>,
}

pub(crate) struct Source {
    pub name: String,
    /// One partition each. None if this run reads a topic.
    pub files: Vec<PathBuf>,
    /// Where more files may appear.
    pub patterns: Patterns,
    /// The topic that this run reads, raw or canonical.
    pub topic: Option<String>,
    pub start: Start,
    pub canonical: Option<Canonical>,
    pub fingerprints: SourceFingerprints,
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
    pub fingerprint: String,
    /// Its entity class.
    pub class: String,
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
    /// Whether its events, and its watermark, come from another deployment through a canonical topic.
    pub fn is_relayed(&self) -> bool {
        self.canonical.as_ref().is_some_and(|canonical| canonical.is_read)
    }

    /// The entity classes under which this run writes its events to a canonical topic.
    pub fn published(&self) -> &[(String, Slots)] {
        self.canonical.as_ref().map_or(&[], |canonical| &canonical.written)
    }

    pub fn deduplicates(&self) -> bool {
        self.event_id.is_some() && self.dedup_window > Duration::ZERO
    }

    /// The names of some fields, for a message.
    pub fn describe(&self, slots: &[usize]) -> String {
        slots.iter().map(|slot| format!("`{}`", self.layout.fields[*slot])).collect::<Vec<_>>().join(" with ")
    }
}
